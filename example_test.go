package remit_test

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/remit/remit"
	"github.com/remit/remit/scope"
	"github.com/remit/remit/token"
)

const policy = `version: 1
audience: https://gate.example.test
issuers:
  - iss: https://issuer.example.test
    key: ed25519:%s
principals:
  U-21:
    tools:
      add_comment: {record: [R-210, R-212], text: "*"}
`

func Example() {
	issuer, issuerKey, _ := ed25519.GenerateKey(nil)
	agent, agentKey, _ := ed25519.GenerateKey(nil)

	// The operator writes a policy, and opens a gate on it.
	dir := must(os.MkdirTemp("", "remit"))
	defer os.RemoveAll(dir)
	policyFile := filepath.Join(dir, "remit.yaml")
	if err := os.WriteFile(policyFile, fmt.Appendf(nil, policy, base64.RawURLEncoding.EncodeToString(issuer)), 0o600); err != nil {
		log.Panic(err)
	}
	ctx := context.Background()
	gate := must(remit.Open(ctx, policyFile))
	defer gate.Close()

	// The issuer lets an agent comment for U-21, on any record.
	chain := must(token.Issue("https://issuer.example.test", issuerKey, token.Claims{
		Holder: agent, Principal: "U-21", Request: "REQ-21", Audience: []string{"https://gate.example.test"},
		Scope: must(scope.Parse([]byte(`{"add_comment": {}}`))),
	}))

	// The agent signs each call. The gate holds it to what U-21 may do.
	for _, record := range []string{"R-210", "R-211"} {
		args := fmt.Appendf(nil, `{"record": %q, "text": "hi"}`, record)
		proof := must(chain.Prove(agentKey, token.Call{Tool: "add_comment", Args: args}))

		decision := gate.Authorize(ctx, remit.Request{Chain: chain.Strings(), Proof: proof, Tool: "add_comment", Args: args})
		if !decision.Allowed() {
			fmt.Println(record, decision.Outcome, decision.Reason)
			continue
		}
		fmt.Println(record, "commented for", decision.Principal)
		if err := gate.Settle(ctx, decision.ID, remit.Succeeded); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// R-210 commented for U-21
	// R-211 deny principal_not_permitted
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
