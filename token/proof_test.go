package token

import (
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/reason"
)

func TestVerifyProof(t *testing.T) {
	chain := chainOf(2)
	proof := must(chain.Prove(private(2), comment))
	for _, c := range []struct {
		name string
		edit func(*Call)
		want reason.Reason
	}{
		{"as signed", func(*Call) {}, ""},
		{"respelt", func(c *Call) { c.Args = []byte(`{ "text":"h\u0069", "record":"R-210" }`) }, ""},
		{"other arguments", func(c *Call) { c.Args = []byte(`{"record":"R-212","text":"hi"}`) }, reason.ProofInvalid},
		{"no arguments", func(c *Call) { c.Args = nil }, reason.ProofInvalid},
		{"broken arguments", func(c *Call) { c.Args = []byte(`{`) }, reason.RequestMalformed},
		{"another tool", func(c *Call) { c.Tool = "delete" }, reason.ProofInvalid},
		{"a nonce", func(c *Call) { c.Nonce = "n" }, reason.ProofInvalid},
		{"the verifier is 6 s behind", func(c *Call) { c.Time = noon.Add(-6 * time.Second) }, ""},
		{"the verifier is 31 s behind", func(c *Call) { c.Time = noon.Add(-31 * time.Second) }, reason.ProofExpired},
	} {
		call := comment
		c.edit(&call)
		_, err := chain.VerifyProof(proof, call)
		expect(t, c.name, err, c.want, "")
	}

	_, err := chain.Prove(private(1), comment)
	expect(t, "signing with an ancestor's key", err, reason.ProofInvalid, "not the chain's last holder")
	for name, bad := range map[string]string{
		"none":       "",
		"a thief's":  resign(proof, proofType, private(9), "jti", `"x"`),
		"a long id":  resign(proof, proofType, private(2), "jti", `"`+strings.Repeat("x", 257)+`"`),
		"a far time": resign(proof, proofType, private(2), "iat", `9223372036854775807`),
	} {
		_, err := chain.VerifyProof(bad, comment)
		expect(t, name, err, reason.ProofInvalid, "")
	}
}

// A record of used proofs that is kept until Expires must leave no gap.
func TestProofIsRefusedFromTheInstantItExpires(t *testing.T) {
	chain, call := chainOf(1), comment
	proof := must(chain.Prove(private(1), call))
	expires := must(chain.VerifyProof(proof, call)).Expires
	for offset, want := range map[time.Duration]reason.Reason{-1: "", 0: reason.ProofExpired} {
		call.Time = expires.Add(offset)
		_, err := chain.VerifyProof(proof, call)
		expect(t, call.Time.String(), err, want, "")
	}
}

func TestInadmissibleNumberOutranksAMismatch(t *testing.T) {
	chain := chainOf(1)
	exact := Call{Tool: "get", Args: []byte(`{"id":1735117604123456789}`), Time: noon}
	rounded := Call{Tool: "get", Args: []byte(`{"id":1735117604123456800}`), Time: noon}
	proof := must(chain.Prove(private(1), rounded))
	must(chain.VerifyProof(proof, rounded))

	_, err := chain.Prove(private(1), exact)
	expect(t, "signing", err, reason.NumberInadmissible, "get: id ")
	_, err = chain.VerifyProof(proof, exact)
	expect(t, "in the call", err, reason.NumberInadmissible, "get: id ")
	_, err = chain.VerifyProof(resign(proof, proofType, private(1), "hta", string(exact.Args)), rounded)
	expect(t, "in the proof", err, reason.NumberInadmissible, "get: id ")
}

func TestLargeAndDeepArguments(t *testing.T) {
	chain := chainOf(1)
	for _, args := range []string{
		`{"text":"` + strings.Repeat("<", 5<<20) + `"}`,
		`{"a":` + strings.Repeat("[", 127) + strings.Repeat("]", 127) + `}`,
	} {
		call := Call{Tool: "t", Args: []byte(args), Nonce: "n", Time: noon}
		_, err := chain.VerifyProof(must(chain.Prove(private(1), call)), call)
		expect(t, args, err, "", "")
	}
}

func TestAudience(t *testing.T) {
	for _, c := range []struct {
		root, proof, verifier string
		want                  reason.Reason
	}{
		{``, "", "urn:a", ""},
		{`["urn:b","urn:a"]`, "urn:a", "urn:a", ""},
		{`"urn:b"`, "urn:a", "urn:a", reason.AudienceMismatch},
		{``, "urn:b", "urn:a", reason.AudienceMismatch},
		{`"urn:a"`, "", "", reason.AudienceMismatch},
		{`""`, "", "", reason.AudienceMismatch},
		{``, "urn:a", "", reason.AudienceMismatch},
	} {
		// The leaf has no audience of its own, which lifts nothing.
		chain := must(must(Parse(withClaim(chainOf(1), "aud", c.root))).Delegate(private(1), claimsAt(1)))
		call := comment
		call.Audience = c.proof
		proof := must(chain.Prove(private(2), call))
		call.Audience = c.verifier
		_, err := chain.VerifyProof(proof, call)
		expect(t, c.root+" "+c.proof+" at "+c.verifier, err, c.want, "")

		call.Audience = "urn:private"
		_, err = chain.VerifyProof(resign(proof, proofType, private(9), "jti", `"x"`), call)
		if reason.Of(err) != reason.ProofInvalid || strings.Contains(err.Error(), "private") {
			t.Errorf("a thief is told %v", err)
		}
	}
	for _, malformed := range []string{`null`, `[]`, `[null]`, `1`} {
		_, err := Parse(withClaim(chainOf(1), "aud", malformed))
		expect(t, malformed, err, reason.ChainInvalid, "aud must be")
	}
}

func FuzzProofClaims(f *testing.F) {
	chain := chainOf(1)
	f.Add(payloadOf(must(chain.Prove(private(1), comment)), proofType), comment.Args)
	f.Fuzz(func(t *testing.T, claims, args []byte) {
		proof, err := chain.VerifyProof(signed(private(1), proofType, claims), Call{Tool: comment.Tool, Args: args, Time: noon})
		if err != nil && reason.Of(err) == "" || err == nil && (proof.ID == "" || !proof.Expires.After(noon)) {
			t.Errorf("got %+v, %v", proof, err)
		}
	})
}
