package blueprint

import (
	"cmp"
	"crypto"
	"crypto/ed25519"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/remit/remit/internal/abp"
	"github.com/remit/remit/internal/abp/wire"
)

// DecodeBlueprint checks a blueprint's bytes, structure, portability and digest.
// It verifies no signature.
//
// Here and in Seal, Sign and Verify, extensions matter only to an artifact whose
// critical extension holds strings that look like keys or addresses: a body that
// its registered schema accepts is spared that scan.
func DecodeBlueprint(data []byte, extensions ...Extension) (*Blueprint, error) {
	return view[Blueprint](decode(abp.Blueprint, data, extensions))
}

// DecodeDeployment is DecodeBlueprint for a deployment.
func DecodeDeployment(data []byte, extensions ...Extension) (*Deployment, error) {
	return view[Deployment](decode(abp.Deployment, data, extensions))
}

func decode(kind *abp.Kind, data []byte, extensions []Extension) (wire.Object, error) {
	support, err := Support{Extensions: extensions}.internal()
	if err != nil {
		return nil, err
	}
	return kind.Decode(data, wire.Maximum, support)
}

// Seal returns the canonical bytes of a blueprint or deployment, with its digest.
// The document is JSON in any layout. Signatures made for other content are dropped.
func Seal(document []byte, extensions ...Extension) ([]byte, error) {
	support, err := Support{Extensions: extensions}.internal()
	if err != nil {
		return nil, public(err)
	}
	v, err := wire.Decode(document, wire.Maximum)
	if err != nil {
		return nil, public(err)
	}
	sealed, _, err := abp.Seal(v, support)
	return sealed, public(err)
}

// Seal returns the canonical bytes of the blueprint as it now stands, unsigned.
func (b *Blueprint) Seal(extensions ...Extension) ([]byte, error) { return sealTyped(b, extensions) }

// Seal returns the canonical bytes of the deployment as it now stands, unsigned.
func (d *Deployment) Seal(extensions ...Extension) ([]byte, error) { return sealTyped(d, extensions) }

func sealTyped(artifact any, extensions []Extension) ([]byte, error) {
	document, err := marshal(artifact)
	if err != nil {
		return nil, public(err)
	}
	return Seal(document, extensions...)
}

// A Signer signs with an Ed25519 key.
type Signer struct {
	// KeyID is a label, such as "release-2026", by which verifiers find the key.
	// One that looks like a fingerprint is not portable.
	KeyID string
	Key   crypto.Signer
}

// Sign adds a signature to a sealed blueprint or deployment, in place of any
// with the same key id. The artifact's digest does not change.
func Sign(artifact []byte, signer Signer, at time.Time, extensions ...Extension) ([]byte, error) {
	support, err := Support{Extensions: extensions}.internal()
	if err != nil {
		return nil, public(err)
	}
	signed, err := abp.Sign(artifact, support, signer.KeyID, signer.Key, at)
	return signed, public(err)
}

// Keys are the keys that a host trusts, by key id. A signature verifies if any
// key with its id made it.
type Keys map[string][]ed25519.PublicKey

// A Signature is one that has verified. Its time is the signer's word.
type Signature struct {
	KeyID     string
	CreatedAt time.Time
}

// Verify decodes a blueprint or deployment, and verifies its signatures. There
// must be at least one, and every one must be by a key in keys. Whether the
// host supports the artifact's revision and extensions is for Negotiate to say.
func Verify(artifact []byte, keys Keys, extensions ...Extension) ([]Signature, error) {
	support, err := Support{Extensions: extensions}.internal()
	if err != nil {
		return nil, public(err)
	}
	kind, decoded, err := abp.DecodeEither(artifact, support)
	if err != nil {
		return nil, public(err)
	}
	verified, err := kind.VerifySignatures(decoded, abp.Keys(keys))
	if err == nil && len(verified) == 0 {
		err = abp.Unsigned()
	}
	var signatures []Signature
	for _, signature := range verified {
		signatures = append(signatures, Signature{signature.KeyID, signature.CreatedAt})
	}
	return signatures, public(err)
}

// CheckBuilds requires a host to observe each of the deployment's builds, exactly
// and once. It may observe others as well.
func (d *Deployment) CheckBuilds(observed []Build) error {
	both, err := value(map[string][]Build{"build_identities": d.Builds, "observed": observed})
	if err != nil {
		return public(err)
	}
	return public(abp.CheckCompatibility(both, both["observed"]))
}

// view returns a valid value as a typed one.
func view[T any](v wire.Object, err error) (*T, error) {
	if err != nil {
		return nil, public(err)
	}
	var typed T
	if err := json.Unmarshal(wire.Canonical(v), &typed); err != nil {
		return nil, err
	}
	return &typed, nil
}

// value is the reverse of view.
func value(typed any) (wire.Object, error) {
	data, err := marshal(typed)
	if err != nil {
		return nil, err
	}
	v, err := wire.Decode(data, wire.Maximum)
	return wire.Get[wire.Object](v), err
}

var protocolValues = json.WithMarshalers(json.JoinMarshalers(
	json.MarshalFunc(func(t time.Time) ([]byte, error) { return wire.Canonical(wire.FormatTime(t)), nil }),
	json.MarshalFunc(func(n int64) ([]byte, error) {
		if n < -wire.MaxInteger || n > wire.MaxInteger {
			return nil, wire.IntegerMagnitude.At()
		}
		return wire.Canonical(n), nil
	}),
))

func marshal(typed any) ([]byte, error) {
	data, err := json.Marshal(typed, protocolValues)
	if err != nil {
		return nil, cmp.Or(wire.CodeOf(err), wire.InvalidType).At()
	}
	return data, nil
}
