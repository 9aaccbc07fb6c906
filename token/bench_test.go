package token

import (
	"crypto/ed25519"
	"slices"
	"testing"
	"time"
)

// BenchmarkCall times all of this package's part in one call on a four-token
// chain. Each call is paired with one bare crypto/ed25519 verification, and the
// metric "verifications" is the ratio of their medians, which load moves little.
func BenchmarkCall(b *testing.B) {
	chain := chainOf(4)
	tokens, proof := chain.Strings(), must(chain.Prove(private(4), comment))
	key, signature := public(0), ed25519.Sign(private(0), comment.Args)

	for _, c := range []struct {
		name   string
		forget []string
	}{{"known chain", nil}, {"new leaf", tokens[3:]}, {"new chain", tokens}} {
		b.Run(c.name, func(b *testing.B) {
			var verifier Verifier
			var calls, baselines []time.Duration
			b.ReportAllocs()
			for b.Loop() {
				start := time.Now()
				verified := must(verifier.Chain(tokens, anchors, noon))
				must(verified.VerifyProof(proof, comment))
				if _, _, err := verified.Lineage(); err != nil || verified.Allows(comment.Tool, comment.Args) != nil {
					b.Fatal("the call is refused")
				}
				middle := time.Now()
				if !ed25519.Verify(key, comment.Args, signature) {
					b.Fatal("the baseline does not verify")
				}
				calls, baselines = append(calls, middle.Sub(start)), append(baselines, time.Since(middle))
				for _, compact := range c.forget {
					verifier.known.tokens.Remove(compact)
				}
			}
			b.ReportMetric(median(calls), "ns/op")
			b.ReportMetric(median(calls)/median(baselines), "verifications")
		})
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}
