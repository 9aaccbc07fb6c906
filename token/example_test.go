package token_test

import (
	"crypto/ed25519"
	"fmt"
	"log"

	"github.com/remit/remit/reason"
	"github.com/remit/remit/scope"
	"github.com/remit/remit/token"
)

func filesUnder(root string) scope.Scope {
	s, err := scope.Parse(fmt.Appendf(nil, `{"read_file": {"path": {"constraint_type": "path_containment", "root": %q}}}`, root))
	if err != nil {
		log.Fatal(err)
	}
	return s
}

func Example() {
	issuer, issuerKey, _ := ed25519.GenerateKey(nil)
	planner, plannerKey, _ := ed25519.GenerateKey(nil)
	reader, readerKey, _ := ed25519.GenerateKey(nil)

	// The issuer lets the planner read /srv, on behalf of U-21.
	chain, err := token.Issue("https://issuer.example", issuerKey, token.Claims{
		Holder: planner, Scope: filesUnder("/srv"), Principal: "U-21", Request: "REQ-21",
	})
	if err != nil {
		log.Fatal(err)
	}
	// The planner hands a part of that to a sub-agent.
	chain, err = chain.Delegate(plannerKey, token.Claims{Holder: reader, Scope: filesUnder("/srv/docs"), Agent: "reader"})
	if err != nil {
		log.Fatal(err)
	}

	var verifier token.Verifier
	trust := token.Trust{Anchors: []token.Anchor{{Issuer: "https://issuer.example", Key: issuer}}}
	for _, args := range []string{`{"path": "/srv/docs/a.md"}`, `{"path": "/srv/keys"}`} {
		// The sub-agent signs each call, and sends the proof with the chain.
		call := token.Call{Tool: "read_file", Args: []byte(args)}
		proof, err := chain.Prove(readerKey, call)
		if err != nil {
			log.Fatal(err)
		}
		// The tool's side checks both.
		verified, _, err := verifier.Verify(chain.Strings(), proof, call, trust)
		if err != nil {
			fmt.Println("refused:", err)
			continue
		}
		if principal, request, err := verified.Lineage(); err == nil {
			fmt.Println("allowed for", principal, "in", request)
		}
	}
	// Output:
	// allowed for U-21 in REQ-21
	// refused: read_file: path "/srv/keys" is not under "/srv/docs" (hop 1, reader)
}

func ExampleChain_Delegate() {
	_, issuerKey, _ := ed25519.GenerateKey(nil)
	planner, plannerKey, _ := ed25519.GenerateKey(nil)
	reader, _, _ := ed25519.GenerateKey(nil)
	chain, err := token.Issue("https://issuer.example", issuerKey, token.Claims{Holder: planner, Scope: filesUnder("/srv/docs")})
	if err != nil {
		log.Fatal(err)
	}

	_, err = chain.Delegate(plannerKey, token.Claims{Holder: reader, Scope: filesUnder("/srv")})
	fmt.Println(reason.Of(err))
	fmt.Println(err)
	// Output:
	// scope_widened
	// read_file: path under "/srv" does not narrow the parent's under "/srv/docs" (hop 1)
}
