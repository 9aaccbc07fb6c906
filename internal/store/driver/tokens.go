package driver

import "sync"

const maxKnownTokens = 1 << 15

// KnownTokens remembers some of the tokens that are already stored. Tokens are
// never removed, so the knowledge can't go stale. The zero value is ready.
type KnownTokens struct {
	mu      sync.Mutex
	digests map[string]struct{}
}

// Missing returns, once each, the entries' tokens that may need storing.
func (k *KnownTokens) Missing(entries []Entry) (missing []Token) {
	k.mu.Lock()
	defer k.mu.Unlock()
	seen := map[string]bool{}
	for _, entry := range entries {
		for _, token := range entry.Tokens {
			if _, known := k.digests[token.Digest]; !known && !seen[token.Digest] {
				seen[token.Digest] = true
				missing = append(missing, token)
			}
		}
	}
	return missing
}

// Add records tokens whose commit succeeded.
func (k *KnownTokens) Add(tokens []Token) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.digests == nil || len(k.digests) > maxKnownTokens {
		k.digests = map[string]struct{}{}
	}
	for _, token := range tokens {
		k.digests[token.Digest] = struct{}{}
	}
}

// Forget is for a database that may have been replaced.
func (k *KnownTokens) Forget() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.digests = nil
}
