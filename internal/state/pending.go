package state

import (
	"context"
	"maps"
	"time"

	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/quorum"
	"github.com/remit/remit/internal/sig"
	"github.com/remit/remit/internal/store"
)

var (
	// PendingCalls has the calls that wait for approvers, by leaf, tool and arguments.
	PendingCalls = store.Table[Pending]("pending")
	// queues has the expiry of each of a principal's pending calls, by its id.
	queues = store.Table[map[string]time.Time]("pending_queue")
	// Motions has the motions that were carried, by digest.
	Motions = store.Table[struct{}]("motion")
)

// A Pending is a call that is held for approval. It reserves nothing.
type Pending struct {
	quorum.Call
	evidence.Lineage
	// Holders are the keys in its chain, none of which may approve.
	Holders []sig.Key `json:"holders"`
	Since   time.Time `json:"since"`
	Expires time.Time `json:"expires"`
	// Approvers is set once it is approved. Its retry must then come before Expires.
	Approvers []sig.Key `json:"approvers,omitempty"`
}

// Row returns where the call is kept.
func (p Pending) Row() store.Row[Pending] { return PendingCalls.Key(p.Leaf, p.Tool, p.ArgsDigest) }

// Rows returns the rows that Put and Delete write.
func (p Pending) Rows() []store.Key { return []store.Key{p.Row().Key, queues.Key(p.Principal).Key} }

// Queued returns the expiry of each of the principal's calls that still waits, by id.
func (p Pending) Queued(tx *store.Tx) map[string]time.Time {
	stored, _ := queues.Key(p.Principal).Get(tx)
	live := map[string]time.Time{}
	maps.Copy(live, stored)
	maps.DeleteFunc(live, func(_ string, expires time.Time) bool { return !tx.Now().Before(expires) })
	return live
}

// Put stores the call until it expires.
func (p Pending) Put(tx *store.Tx) {
	queued := p.Queued(tx)
	queued[p.Pending] = p.Expires
	queues.Key(p.Principal).Put(tx, queued, Forever)
	p.Row().Put(tx, p, p.Expires)
}

// Delete forgets the call, with its arguments.
func (p Pending) Delete(tx *store.Tx) {
	queued := p.Queued(tx)
	delete(queued, p.Pending)
	queues.Key(p.Principal).Put(tx, queued, Forever)
	p.Row().Delete(tx)
}

// CallWaits reports whether a call under this leaf is pending, or may still be retried free of charge.
func (s *State) CallWaits(ctx context.Context, leaf string, now time.Time) (bool, error) {
	for pending, err := range PendingCalls.Scan(ctx, s.Store, leaf) {
		if err != nil || now.Before(pending.Expires) {
			return err == nil, err
		}
	}
	for retry, err := range Continuations.Scan(ctx, s.Store, leaf) {
		if err != nil || now.Before(retry.Expires) {
			return err == nil, err
		}
	}
	return false, nil
}
