package abp

import (
	"crypto"
	"slices"
	"time"

	"github.com/remit/remit/internal/abp/wire"
)

// A Kind is a kind of artifact: Blueprint or Deployment.
type Kind struct {
	Name         string // also the purpose of its signatures
	DigestMember string
	domain       wire.Domain
	grammar      rule
}

var (
	coreFields   = array(text, 0, 0).unique(wire.InvalidCardinality)
	signatures   = array(rule{check: checkSignatureEntry}, 0, 16)
	attestations = array(rule{check: func(any) error { return wire.AttestationMalformed.At() }}, 0, 16)
)

// KindOf tells a deployment from a blueprint, even one that is not yet valid.
func KindOf(artifact any) *Kind {
	has := func(name string) bool { return wire.Has(wire.Get[wire.Object](artifact), name) }
	byDigest := has(Deployment.DigestMember) && !has(Blueprint.DigestMember)
	if byDigest || !has("blueprint_id") && (has("blueprint_release") || has("tool_bindings")) {
		return Deployment
	}
	return Blueprint
}

// Digest computes an artifact's identity from the members that it covers.
func (k *Kind) Digest(artifact wire.Object) string {
	return k.domain.Digest(wire.Without(artifact, k.uncovered()...))
}

func (k *Kind) uncovered() []string { return []string{k.DigestMember, "signatures", "attestations"} }

// Decode reads interchange bytes, and applies Check.
func (k *Kind) Decode(data []byte, limits wire.Limits, support Support) (wire.Object, error) {
	v, err := wire.DecodeCanonical(data, limits)
	if err != nil {
		return nil, err
	}
	return k.Check(v, support)
}

// Check judges an artifact on its own: structure, portability, then its digest.
// Support only says which critical extensions are authored content.
func (k *Kind) Check(v any, support Support) (wire.Object, error) {
	if err := k.checkStructure(v); err != nil {
		return nil, err
	}
	artifact := v.(wire.Object)
	if err := scanArtifact(artifact, support.authored(artifact)); err != nil {
		return nil, err
	}
	if err := k.checkDigest(artifact); err != nil {
		return nil, err
	}
	return artifact, nil
}

func (k *Kind) checkStructure(v any) error {
	if err := k.grammar.validate(v); err != nil {
		return err
	}
	if err := k.checkCoreFields(v, func(string) bool { return true }); err != nil {
		return err
	}
	var signers []string
	for i, signature := range Signatures(v) {
		if signature.Purpose != k.Name {
			return wire.InvalidConstraint.At("signatures", i).Hintf("the signature's purpose is not %s", k.Name)
		}
		if slices.Contains(signers, signature.KeyID) {
			return wire.InvalidConstraint.At("signatures", i).Hintf("an earlier signature has the same key id")
		}
		signers = append(signers, signature.KeyID)
	}
	return nil
}

func (k *Kind) checkCoreFields(artifact any, honored func(name string) bool) error {
	required, _ := wire.Strings(wire.Get[any](artifact, "required_core_fields"))
	for _, name := range required {
		switch known := k.grammar.defines(name); {
		case known && slices.Contains(k.uncovered(), name):
			return wire.RequiredCoreFieldNotDigestCovered.At("required_core_fields")
		case !known:
			return wire.RequiredCoreFieldUnsupported.At("required_core_fields").Hintf("an entry is not the name of a member of a %s", k.Name)
		case !honored(name):
			return wire.RequiredCoreFieldUnsupported.At("required_core_fields").Hintf("the host does not honor %s", name)
		}
	}
	return nil
}

func (k *Kind) checkDigest(artifact wire.Object) error {
	declared, present := artifact[k.DigestMember]
	if !present {
		return wire.MissingRequiredField.At(k.DigestMember)
	}
	if err := digest.validate(declared); err != nil {
		return wire.Under(err, k.DigestMember)
	}
	if declared != k.Digest(artifact) {
		return wire.DigestMismatch.At(k.DigestMember)
	}
	return nil
}

// VerifySignatures verifies every signature of an artifact that has passed Check.
func (k *Kind) VerifySignatures(artifact wire.Object, keys Keys) ([]Signature, error) {
	signatures := Signatures(artifact)
	for i, signature := range signatures {
		if err := signature.Verify(keys); err != nil {
			return nil, wire.Under(err, "signatures", i)
		}
		if signature.ContentDigest != artifact[k.DigestMember] {
			return nil, wire.DigestMismatch.At("signatures", i).Hintf("the signature was made for other content")
		}
	}
	return signatures, nil
}

// Unsigned is the denial for an artifact that needs a signature and has none.
func Unsigned() error {
	return wire.SignatureNotVerified.At("signatures").Hintf("there is no signature")
}

// Seal gives a document its digest, and returns its canonical bytes. Signatures
// that were made for other content are dropped, and their key ids returned.
func Seal(document any, support Support) (sealed []byte, dropped []string, err error) {
	if err := anyObject.validate(document); err != nil {
		return nil, nil, err
	}
	// In canonical form 1.0 is 1, and that is what a verifier will read.
	if document, err = wire.Decode(wire.Canonical(document), wire.Maximum); err != nil {
		return nil, nil, err
	}
	artifact, kind := document.(wire.Object), KindOf(document)
	sealedAs := wire.Get[string](artifact, kind.DigestMember)
	artifact[kind.DigestMember] = kind.Digest(artifact)
	if _, err := kind.Check(artifact, support); err != nil {
		return nil, nil, err
	}
	if err := checkAssertionKinds(artifact); err != nil && sealedAs != artifact[kind.DigestMember] {
		return nil, nil, err
	}
	dropSignatures(artifact, func(s Signature) bool {
		stale := s.ContentDigest != artifact[kind.DigestMember]
		if stale {
			dropped = append(dropped, s.KeyID)
		}
		return stale
	})
	sealed, err = wire.Encode(artifact, wire.Maximum)
	return sealed, dropped, err
}

// Sign adds a signature to sealed bytes, in place of any with the same key id.
func Sign(sealed []byte, support Support, keyID string, signer crypto.Signer, at time.Time) ([]byte, error) {
	kind, artifact, err := DecodeEither(sealed, support)
	if err != nil {
		return nil, err
	}
	entry, err := newSignatureEntry(kind.Name, kind.Digest(artifact), keyID, signer, at)
	if err != nil {
		return nil, err
	}
	dropSignatures(artifact, func(s Signature) bool { return s.KeyID == keyID })
	artifact["signatures"] = append(wire.Get[wire.Array](artifact, "signatures"), entry)
	if _, err := kind.Check(artifact, support); err != nil {
		return nil, err
	}
	return wire.Encode(artifact, wire.Maximum)
}

// DecodeEither decodes a blueprint or a deployment, whichever data holds.
func DecodeEither(data []byte, support Support) (*Kind, wire.Object, error) {
	v, err := wire.DecodeCanonical(data, wire.Maximum)
	if err != nil {
		return nil, nil, err
	}
	artifact, err := KindOf(v).Check(v, support)
	return KindOf(v), artifact, err
}

func dropSignatures(artifact wire.Object, drop func(Signature) bool) {
	var kept wire.Array
	for _, signature := range Signatures(artifact) {
		if !drop(signature) {
			kept = append(kept, signature.entry)
		}
	}
	if kept != nil {
		artifact["signatures"] = kept
	} else if len(wire.Get[wire.Array](artifact, "signatures")) > 0 {
		delete(artifact, "signatures")
	}
}
