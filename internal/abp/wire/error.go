// Package wire is the byte layer of the Agent Blueprint Protocol: bounded JSON,
// its canonical form, base64url, tagged digests and typed denials.
//
// A JSON value is nil, bool, string, int64, float64, Array or Object. The
// protocol tells 1 from 1.0, and prescribes which of two faults is reported,
// which is why this package has its own decoder.
package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Path leads into a JSON value by member names and array indices.
type Path []any

// String writes the path as tool_bindings[2].attested_at.
func (p Path) String() string {
	var text strings.Builder
	for _, step := range p {
		if name, ok := step.(string); ok {
			text.WriteString("." + name)
		} else {
			fmt.Fprintf(&text, "[%v]", step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// An Error is a denial.
type Error struct {
	Code Code
	// Subject is the protocol's subject. It holds only names that the protocol defines.
	Subject Path
	// Where and Hint are for the author of the document. They may hold its
	// member names, so they never enter a protocol result.
	Where Path
	Hint  string
}

func (e *Error) Error() string {
	text := string(e.Code)
	if len(e.Where) > 0 {
		text += " at " + e.Where.String()
	}
	if e.Hint != "" {
		return text + ": " + e.Hint
	}
	return text + ": " + e.Code.Meaning()
}

// At returns a denial with the given subject.
func (c Code) At(subject ...any) *Error { return &Error{Code: c, Subject: subject, Where: subject} }

// Hintf says what the author should change.
func (e *Error) Hintf(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// Under moves a denial, if there is one, below members that the protocol defines.
func Under(err error, parents ...any) error {
	return amend(err, func(e *Error) {
		e.Subject, e.Where = slices.Concat(parents, e.Subject), slices.Concat(parents, e.Where)
	})
}

// Inside moves a denial below members that the author named. The subject can't
// pass through those, so it starts again.
func Inside(err error, parents ...any) error {
	return amend(err, func(e *Error) { e.Subject, e.Where = nil, slices.Concat(parents, e.Where) })
}

// CodeOf returns the code of a denial, or "" for any other error.
func CodeOf(err error) Code {
	if denial, ok := errors.AsType[*Error](err); ok {
		return denial.Code
	}
	return ""
}

func amend(err error, change func(*Error)) error {
	denial, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	amended := *denial
	change(&amended)
	return &amended
}
