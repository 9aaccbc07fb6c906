package engine_test

import (
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/remit/remit/internal/gatetest"
)

// BenchmarkKnownChain reports the cost of a call on a known four-token chain,
// before storage, in Ed25519 verifications timed in turn with it.
func BenchmarkKnownChain(b *testing.B) {
	site, gate := open(b, granted)
	agent := site.Root(comments, calls(100)).Delegate("").Delegate("").Delegate(`add_comment: {record: R-210, text: "*"}`)
	request := agent.Call("add_comment", inScope)
	public, message := gatetest.Public(agent.Key).Public(), []byte(inScope)
	signature := ed25519.Sign(agent.Key, message)

	var deciding, verifying time.Duration
	for b.Loop() {
		start := time.Now()
		must(b, gate.Examine(b.Context(), request))
		middle := time.Now()
		if !ed25519.Verify(public, message, signature) {
			b.Fatal("the yardstick does not verify")
		}
		deciding, verifying = deciding+middle.Sub(start), verifying+time.Since(middle)
	}
	b.ReportMetric(float64(deciding.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(deciding)/float64(verifying), "verifications/op")
}
