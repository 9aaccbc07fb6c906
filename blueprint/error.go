package blueprint

import (
	"errors"

	"github.com/remit/remit/internal/abp/wire"
)

// An Error is the protocol's denial. It holds nothing of the input, so it is safe to log.
type Error struct {
	// Code is one of the protocol's, such as "digest_mismatch" or "ceiling:depth".
	// The set is closed for all of 1.x.
	Code string
	// Subject is the path to the fault, as member names (string) and indices
	// (int). It stops at any name that the protocol does not define.
	Subject []any
}

func (e *Error) Error() string {
	return "blueprint: " + (&wire.Error{Code: wire.Code(e.Code), Where: e.Subject}).Error()
}

// public turns a denial into an *Error, and leaves behind its hints, which may quote the input.
func public(err error) error {
	if denial, ok := errors.AsType[*wire.Error](err); ok {
		return &Error{Code: string(denial.Code), Subject: denial.Subject}
	}
	return err
}
