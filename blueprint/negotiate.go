package blueprint

import (
	"cmp"
	"encoding/json"

	"github.com/remit/remit/internal/abp"
	"github.com/remit/remit/internal/abp/wire"
)

// Support is what a host understands. The zero Support is revision 1 and the
// protocol's own registry, and accepts no critical extension or required field.
type Support struct {
	// Revisions are the protocol revisions that the host accepts.
	Revisions []int64
	// CoreFields are the members that the host honors when an artifact requires them.
	CoreFields []string
	Extensions []Extension
}

// An Extension is a host's entry in the registry. Of a namespace that the
// protocol registers, a host can set the state and supply the schema, and no more.
type Extension struct {
	// Namespace looks like "com.example.vendor/record".
	Namespace string
	Critical  bool
	// State is "reserved", "active", "deprecated" or "retired". By default it
	// is that of the protocol's entry if there is one, and otherwise "active".
	State string
	// Schema is the bounded JSON Schema of the extension's body. A critical extension needs one.
	Schema json.RawMessage
}

func (s Support) internal() (abp.Support, error) {
	support := abp.DefaultSupport()
	support.CoreFields = s.CoreFields
	if s.Revisions != nil {
		support.Revisions = s.Revisions
	}
	for _, extension := range s.Extensions {
		var schema any
		var err error
		if extension.Schema != nil {
			schema, err = wire.Decode(extension.Schema, wire.Maximum)
		}
		if err = cmp.Or(err, support.Register(extension.Namespace, extension.Critical, extension.State, schema)); err != nil {
			return support, err
		}
	}
	return support, nil
}

// A Negotiation says how a host reads an artifact's extensions. Each list is sorted.
type Negotiation struct {
	Revision int64
	// Critical extensions have passed their pinned schemas.
	Critical []string
	// Retained extensions are optional and registered.
	Retained []string
	// Quarantined extensions are optional and unknown. They must be kept, and never acted on.
	Quarantined []string
	// Notices are warnings, such as "extension_deprecated".
	Notices []string
}

// Negotiate checks that a host can honor an artifact's revision, required fields
// and extensions. It checks nothing else, not even the digest.
func Negotiate(artifact []byte, support Support) (*Negotiation, error) {
	host, err := support.internal()
	if err != nil {
		return nil, public(err)
	}
	v, err := wire.DecodeCanonical(artifact, wire.Maximum)
	if err != nil {
		return nil, public(err)
	}
	outcome, err := abp.Negotiate(v, host)
	return (*Negotiation)(outcome), public(err)
}
