package conform

import (
	"crypto/ed25519"
	"time"

	"github.com/remit/remit/internal/abp"
	"github.com/remit/remit/internal/abp/wire"
)

// An input turns the members of a case into arguments. It keeps the first
// fault, after which its results mean nothing. A member of the wrong type is a
// fault, and is never read as its default.
type input struct {
	corpus *Corpus
	err    error
}

func (in *input) note(err error) {
	if in.err == nil {
		in.err = err
	}
}

func required[T any](in *input, object wire.Object, name string) T {
	value, ok := object[name].(T)
	if !ok {
		in.note(wire.InvalidType.At(name))
	}
	return value
}

// omissible reads a member that may be absent, but not null.
func omissible[T any](in *input, object wire.Object, name string) (value T) {
	if wire.Has(object, name) {
		value = required[T](in, object, name)
	}
	return value
}

// nullable reads a member that may be absent or null.
func nullable[T any](in *input, object wire.Object, name string) (value T) {
	if object[name] != nil {
		value = required[T](in, object, name)
	}
	return value
}

// list reads an omissible array whose items are all of one type.
func list[T any](in *input, object wire.Object, name string) (items []T) {
	for _, item := range omissible[wire.Array](in, object, name) {
		items = append(items, required[T](in, wire.Object{name: item}, name))
	}
	return items
}

// source reads the first of the byte sources that the case has.
func (in *input) source(object wire.Object) []byte {
	switch {
	case object["non_binary"] == true:
	case wire.Is[string](object["text"]):
		return []byte(object["text"].(string))
	case wire.Is[string](object["base64url"]):
		data, err := wire.ParseBase64(object["base64url"].(string))
		in.note(err)
		return data
	case wire.Is[string](object["raw_file"]):
		if data, ok := in.corpus.sidecar(object); ok {
			return data
		}
	}
	in.note(wire.InvalidType.At())
	return nil
}

func (in *input) limits(object wire.Object) wire.Limits {
	limits, err := wire.NewLimits(object["bounds"])
	in.note(err)
	return limits
}

func (in *input) keys(object wire.Object, name string) abp.Keys {
	keys := abp.Keys{}
	for _, entry := range list[wire.Object](in, object, name) {
		id := required[string](in, entry, "key_id")
		key, err := wire.ParseBase64(required[string](in, entry, "key"))
		if err != nil || len(key) != ed25519.PublicKeySize {
			in.note(wire.InvalidType.At(name))
		}
		keys[id] = append(keys[id], key)
	}
	return keys
}

func (in *input) support(parent wire.Object) abp.Support {
	object, support := nullable[wire.Object](in, parent, "support"), abp.DefaultSupport()
	if wire.Has(object, "revisions") {
		support.Revisions = list[int64](in, object, "revisions")
	}
	support.CoreFields = list[string](in, object, "core_fields")
	support.Schemas = omissible[wire.Object](in, object, "schemas")
	support.Registry = in.corpus.registry
	entries := omissible[wire.Object](in, object, "registry")
	for _, namespace := range wire.Names(entries) {
		entry, ok := entries[namespace].(wire.Object)
		nullable[int64](in, entry, "promoted_at_revision") // only its type matters
		registry, err := support.Registry.With(namespace, abp.Registration{
			Owner:        omissible[string](in, entry, "owner"),
			Criticality:  omissible[string](in, entry, "criticality"),
			State:        omissible[string](in, entry, "state"),
			SchemaDigest: nullable[string](in, entry, "schema_digest"),
			A2AURI:       nullable[string](in, entry, "a2a_uri"),
		})
		if !ok || err != nil {
			in.note(wire.InvalidType.At("registry"))
			break
		}
		support.Registry = registry
	}
	return support
}

// bounds reads a source of bounds, which is nil if it is absent.
func (in *input) bounds(object wire.Object, name string) abp.Bounds {
	if !wire.Has(object, name) {
		return nil
	}
	bounds, err := abp.NewBounds(object[name])
	if code := wire.CodeOf(err); code == wire.BoundUnknown || code == wire.InvalidType {
		err = wire.InvalidType.At(name) // a case's bound map has only the thirteen names
	}
	in.note(err)
	return bounds
}

func (in *input) acknowledges(object wire.Object) bool {
	return nullable[string](in, object, "protected_clamp") == "acknowledge"
}

func (in *input) observations(object wire.Object) abp.Observations {
	seen := abp.Observations{Descriptors: map[string]string{}}
	if object["now"] != nil {
		seen.Now = new(in.time(object, "now"))
	}
	if object["max_attestation_age_ms"] != nil {
		if seen.MaxAgeMS = new(required[int64](in, object, "max_attestation_age_ms")); *seen.MaxAgeMS < 0 {
			in.note(wire.InvalidType.At("max_attestation_age_ms"))
		}
	}
	for operation, digest := range omissible[wire.Object](in, object, "observed") {
		seen.Descriptors[operation] = required[string](in, wire.Object{"observed": digest}, "observed")
	}
	return seen
}

func (in *input) time(object wire.Object, name string) time.Time {
	t, ok := wire.ParseTime(required[string](in, object, name))
	if !ok {
		in.note(wire.InvalidType.At(name))
	}
	return t
}

func (in *input) receiver(context wire.Object) abp.Receiver {
	receiver := abp.Receiver{Keys: in.keys(context, "keys"), Pins: map[string]string{}}
	for _, name := range []string{"issuer", "subject", "audience", "created_after", "created_before"} {
		if context[name] != nil {
			receiver.Pins[name] = required[string](in, context, name)
		}
	}
	if sets := nullable[wire.Object](in, context, "issuer_key_sets"); sets != nil {
		receiver.IssuerKeys = map[string]abp.Keys{}
		for issuer := range sets {
			receiver.IssuerKeys[issuer] = in.keys(sets, issuer)
		}
	}
	for _, prior := range list[wire.Object](in, context, "prior_receipts") {
		receipt := abp.Receipt{
			TaskIdentity:  required[string](in, prior, "task_identity"),
			TerminalState: required[string](in, prior, "terminal_state"),
			Commitment:    required[string](in, prior, "commitment"),
		}
		if wire.CheckDigest(receipt.Commitment) != nil {
			in.note(wire.InvalidType.At("prior_receipts"))
		}
		receiver.Prior = append(receiver.Prior, receipt)
	}
	return receiver
}
