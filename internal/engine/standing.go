package engine

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/reason"
)

// A standing is a row that can stop the call, and the hop that it is about, or -1.
type standing struct {
	row store.Row[state.Standing]
	hop int
}

// declareStandings covers every key in the chain, because a holder can always
// delegate to a fresh key of its own.
func (c *call) declareStandings(access *store.Access) {
	c.standings = append(make([]standing, 0, 2+2*len(c.chain)), standing{state.Everything.Row(), -1})
	if c.lineage.Principal != "" {
		c.standings = append(c.standings, standing{state.Principal(c.lineage.Principal).Row(), -1})
	}
	for hop, t := range c.chain {
		c.standings = append(c.standings, standing{state.Token(t.Digest()).Row(), hop}, standing{state.Key(c.holder(hop)).Row(), hop})
	}
	access.Read = append(slices.Grow(access.Read, 1+len(c.standings)), store.RestoredRow.Key)
	for _, s := range c.standings {
		access.Read = append(access.Read, s.row.Key)
	}
}

// notStopped refuses a call that is revoked or paused. Revocation, which does not pass, is named first.
func (c *call) notStopped(tx *store.Tx) (paused error) {
	for _, s := range c.standings {
		switch found, _ := s.row.Get(tx); {
		case found.Revoked != nil:
			return s.blame(reason.Revoked.Errorf("%s was revoked at %s", found.Subject, stamp(found.Revoked.At)))
		case found.Paused != nil && paused == nil:
			paused = s.blame(reason.Paused.Errorf("%s was paused at %s", found.Subject, stamp(found.Paused.At)))
		}
	}
	if restored, found := store.RestoredRow.Get(tx); found {
		return reason.Paused.Errorf("the store was put back to %s and has forgotten later proofs, spending and revocations; "+
			"an operator must review it and run `remit resume`", stamp(restored.BackedUpAt))
	}
	return paused
}

func (s standing) blame(refusal *reason.Error) error {
	if s.hop < 0 {
		return refusal
	}
	return atHop(s.hop, refusal)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
