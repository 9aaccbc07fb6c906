// Package token issues, narrows and verifies delegation chains: the Attenuating
// Authorization Tokens of the IETF draft, revision 02.
//
// An issuer grants a root token to an agent's key with [Issue]. Whoever holds
// the last token of a [Chain] can hand a part of it to another key with
// [Chain.Delegate], offline, and can sign one call with [Chain.Prove]. The
// tool's side checks the chain, the proof and the call with [Verifier.Verify],
// and needs only the issuer's public key.
//
// # Keys
//
// Keys are Ed25519, and any [crypto.Signer] for one will do. A chain is no
// secret: it is useless without the private key of its last holder. Give each
// agent a key of its own, and keep that key where no model can read it.
//
// # What is left to you
//
// This package keeps no state that a decision depends on. It can't tell that a
// proof was used before, that a budget is spent or that a token was revoked.
// The gate, package remit, does all three. Without it, remember each [Proof]'s
// ID until it expires, and refuse a chain with a [Budget] that you don't count.
//
// # Refusals
//
// A refusal is a [*reason.Error]. Its reason is stable and its message is not.
// No message reveals a verifier's anchors, nor its audience until the proof has
// verified.
//
// # Compatibility
//
// Chains from other implementations of the draft verify here. Tokens made here
// add one claim, remit, which others ignore: see [Claims]. A token that this
// release accepts stays acceptable to later ones, unless that is a security
// fault. docs/tokens.md has the wire format.
package token
