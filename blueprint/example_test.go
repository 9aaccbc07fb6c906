package blueprint_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/remit/remit/blueprint"
)

// A producer seals and signs a blueprint. A host verifies it, and notices an edit.
func Example() {
	public, private, _ := ed25519.GenerateKey(nil)
	agent := blueprint.Blueprint{
		ID: "example.support/triage", Release: 1, Revision: 1,
		Producer:       blueprint.Producer{Identity: "example.support", CreatedAt: time.Now(), Toolchain: "go"},
		Outputs:        []blueprint.Port{{Name: "summary", Schema: []byte(`{"type":"string"}`), Classification: "internal"}},
		OutputContract: blueprint.OutputContract{Port: "summary", Classification: "internal"},
		Triggers:       []string{"manual"},
		Classification: "internal",
		Ceilings: blueprint.Ceilings{
			MaxAttempts: 3, MaxConcurrency: 1, MaxDepth: 2, MaxDescendants: 4, MaxElapsedMS: 60_000, MaxFanOut: 2,
			MaxTokens: 50_000, MaxCost: blueprint.Cost{Millionths: 250_000, Currency: "USD"},
		},
	}
	sealed, err := agent.Seal()
	if err != nil {
		log.Fatal(err)
	}
	signed, err := blueprint.Sign(sealed, blueprint.Signer{KeyID: "release", Key: private}, time.Now())
	if err != nil {
		log.Fatal(err)
	}

	keys := blueprint.Keys{"release": {public}}
	signatures, err := blueprint.Verify(signed, keys)
	fmt.Println(signatures[0].KeyID, err)

	edited := bytes.Replace(signed, []byte(`"max_depth":2`), []byte(`"max_depth":9`), 1)
	_, err = blueprint.Verify(edited, keys)
	if denial, ok := errors.AsType[*blueprint.Error](err); ok {
		fmt.Println(denial.Code, denial.Subject)
	}
	// Output:
	// release <nil>
	// digest_mismatch [content_digest]
}
