package token

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/reason"
	"github.com/remit/remit/scope"
)

func TestVerifierChain(t *testing.T) {
	chain, other := chainOf(3), chainOf(3)
	good := chain.Strings()
	forged := resign(good[0], tokenType, private(9), "iss", `"`+issuer+`"`) // the same digest, under another signature
	garbage := signed(private(9), tokenType, []byte("not JSON"))
	for _, c := range []struct {
		name    string
		tokens  []string
		anchors []Anchor
		after   time.Duration
		want    reason.Reason
		text    string
		shown   int
	}{
		{"good", good, anchors, 0, "", "", 3},
		{"a prefix", good[:2], anchors, 0, "", "", 2},
		{"one key for two issuers", good, []Anchor{{"urn:b", public(0)}, {issuer, public(9)}, anchors[0]}, 0, "", "", 3},
		{"the verifier is 6 s behind", good, anchors, -6 * time.Second, "", "", 3},
		{"the verifier is 31 s behind", good, anchors, -31 * time.Second, reason.TokenExpired, "future", 3},
		{"the last instant", good, anchors, time.Hour - 1, "", "", 3},
		{"expired", good, anchors, time.Hour, reason.TokenExpired, "(hop 0, planner)", 3},
		{"no anchors", good, nil, 0, reason.IssuerUntrusted, "", 0},
		{"a rotated key", good, []Anchor{{issuer, public(9)}}, 0, reason.IssuerUntrusted, "", 0},
		{"another issuer's key", good, []Anchor{{"urn:private", public(0)}}, 0, reason.IssuerUntrusted, "", 0},
		{"a forged root", []string{forged, good[1], good[2]}, anchors, 0, reason.IssuerUntrusted, "", 0},
		{"no root", good[1:], []Anchor{{chain[1].issuer, public(1)}}, 0, reason.ChainInvalid, "not a root", 0},
		{"spliced", []string{good[0], good[1], other[2].compact}, anchors, 0, reason.ChainInvalid, "another parent (hop 2", 2},
		{"a hop left out", []string{good[0], good[2]}, anchors, 0, reason.ChainInvalid, "not signed", 1},
		{"widened", withClaim(chain, "authorization_details", details(claimsAt(0).Scope)), anchors, 0, reason.ScopeWidened, "(hop 2", 3},
		{"over budget", withClaim(chain, "remit", `{"budget":{"calls":21}}`), anchors, 0, reason.ScopeWidened, "(hop 2", 3},
		{"too long", slices.Repeat(good, 4), anchors, 0, reason.LimitExceeded, "12 tokens", 0},
		{"a root's signature comes first", []string{garbage}, anchors, 0, reason.IssuerUntrusted, "", 0},
		{"a child's signature comes first", []string{good[0], garbage}, anchors, 0, reason.ChainInvalid, "not signed", 1},
	} {
		var cold, warm Verifier
		must(warm.Chain(good, anchors, noon))
		must(warm.Chain(other.Strings(), anchors, noon))
		for _, v := range []*Verifier{&cold, &cold, &warm} {
			shown, err := v.Chain(c.tokens, c.anchors, noon.Add(c.after))
			expect(t, c.name, err, c.want, c.text)
			if !slices.Equal(shown.Strings(), c.tokens[:c.shown]) || strings.Contains(fmt.Sprint(err), "private") {
				t.Errorf("%s: got %d tokens and %v, want %d", c.name, len(shown), err, c.shown)
			}
		}
		if (cold.known.bytes > 0) != (c.want == "") {
			t.Errorf("%s: the cache holds %d bytes", c.name, cold.known.bytes)
		}
	}
}

func TestNoSingleByteChangeIsAllowed(t *testing.T) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	chain := chainOf(2)
	parts := append(chain.Strings(), must(chain.Prove(private(2), comment)))
	var verifier Verifier // knows the true tokens, which must not help a changed one
	allowed := func(part int, text string) bool {
		changed := slices.Clone(parts)
		changed[part] = text
		_, _, err := verifier.Verify(changed[:2], changed[2], comment, Trust{Anchors: anchors})
		return err == nil
	}
	random := rand.New(rand.NewPCG(21, 210))
	for part, text := range parts {
		if !allowed(part, text) {
			t.Fatal("the unchanged presentation is refused")
		}
		for i := range len(text) {
			substitutes := []byte{alphabet[random.IntN(len(alphabet))], byte(random.IntN(256))}
			if i == len(text)-1 || text[i+1] == '.' { // where base64 has bits to spare
				substitutes = []byte(alphabet + "=+/\n")
			}
			changes := []string{text[:i] + text[i+1:], text[:i+1] + "\n" + text[i+1:]}
			for _, b := range substitutes {
				changes = append(changes, text[:i]+string([]byte{b})+text[i+1:])
			}
			for _, changed := range changes {
				if changed != text && allowed(part, changed) {
					t.Fatalf("part %d is allowed with a change at byte %d:\n%q\n%q", part, i, text, changed)
				}
			}
		}
	}
}

func TestCostlyChainIsRefused(t *testing.T) {
	for clauses, want := range map[int]reason.Reason{100: "", 1150: reason.LimitExceeded} {
		var ours, theirs []string
		for i := range clauses {
			const exact = `{"constraint_type":"exact","value":%d}`
			ours, theirs = append(ours, fmt.Sprintf(exact, i)), append(theirs, fmt.Sprintf(exact, clauses-1))
		}
		anyOf := func(clauses []string) scope.Scope {
			return commentsOn(`{"constraint_type":"any","constraints":[` + strings.Join(clauses, ",") + `]}`)
		}
		root := must(Parse(withClaim(chainOf(1), "authorization_details", details(anyOf(ours)))))
		child := must(root.Delegate(private(1), Claims{Holder: public(2), IssuedAt: noon}))
		_, err := new(Verifier).Chain(withClaim(child, "authorization_details", details(anyOf(theirs))), anchors, noon)
		expect(t, fmt.Sprint(clauses, " clauses"), err, want, "too much work")
	}
}

func TestCacheKeepsBusyParentsWithinItsBound(t *testing.T) {
	parent := chainOf(3)
	verifier := &Verifier{known: cache{most: 20 * parent[0].footprint()}}
	first := must(verifier.Chain(parent.Strings(), anchors, noon))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 25 {
				got, err := verifier.Chain(must(parent.Delegate(private(3), claimsAt(3))).Strings(), anchors, noon)
				if err != nil || !slices.Equal(got[:3], first) {
					t.Errorf("a new leaf's parents were read again, or refused: %v", err)
				}
			}
		})
	}
	group.Wait()
	held := 0
	for _, token := range verifier.known.tokens.Values() {
		held += token.footprint()
	}
	if held != verifier.known.bytes || held > verifier.known.most || held < verifier.known.most/2 {
		t.Errorf("the cache holds %d bytes, counts %d and may hold %d", held, verifier.known.bytes, verifier.known.most)
	}
}

func TestFootprintBoundsMemory(t *testing.T) {
	repeat := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ",")
	}
	tools := func(text string) string { return details(must(scope.Parse([]byte(text)))) }
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	root := chainOf(1)
	for name, tokens := range map[string][]string{
		"usual":     root.Strings(),
		"tools":     withClaim(root, "authorization_details", tools(`{`+repeat(4000, `"%x":{}`)+`}`)),
		"arguments": withClaim(root, "authorization_details", tools(`{`+repeat(1000, `"%x":{"":{"constraint_type":"range"}}`)+`}`)),
		"values":    withClaim(root, "authorization_details", tools(`{"t":{"x":{"constraint_type":"one_of","values":[`+repeat(9000, `%d`)+`]}}}`)),
		"audiences": withClaim(root, "aud", `[`+strings.Repeat(`"",`, 15000)+`""]`),
		"assets":    withClaim(root, "remit", `{"budget":{"spend":{`+repeat(4000, `"%x":"1"`)+`}}}`),
	} {
		kept := make([]Chain, 20)
		before := heap()
		for i := range kept {
			kept[i] = must(Parse(tokens))
		}
		if each := (heap() - before) / len(kept); each > kept[0][0].footprint() {
			t.Errorf("%s: a token holds %d bytes, and is counted as %d", name, each, kept[0][0].footprint())
		}
	}
}

// FuzzTokenClaims signs whatever it is given, since only signed claims are read.
func FuzzTokenClaims(f *testing.F) {
	chain := chainOf(2)
	f.Add(payloadOf(chain[0].compact, tokenType))
	f.Add(payloadOf(chain[1].compact, tokenType))
	f.Fuzz(func(t *testing.T, claims []byte) {
		for _, tokens := range [][]string{{signed(private(0), tokenType, claims)}, {chain[0].compact, signed(private(1), tokenType, claims)}} {
			got, err := new(Verifier).Chain(tokens, anchors, noon)
			if err != nil && reason.Of(err) == "" {
				t.Errorf("a refusal has no reason: %v", err)
			}
			if err == nil && (got[0].scope.Contains(got.Leaf().scope) != nil || got.Leaf().Claims().Expires.After(unix(got[0].expires))) {
				t.Errorf("accepted a wider token: %s", claims)
			}
		}
	})
}
