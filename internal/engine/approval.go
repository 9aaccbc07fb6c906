package engine

import (
	"slices"

	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/internal/quorum"
	"github.com/remit/remit/internal/quote"
	"github.com/remit/remit/internal/sig"
	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/reason"
)

// findsHold describes the call for its approvers, if it needs any.
func (c *call) findsHold() error {
	if !c.mustBeApproved && !c.policy.Approvals.Holds(c.request.Tool, c.arguments()) {
		return nil
	}
	if len(c.request.Args) > limit.PendingArgumentBytes {
		return reason.LimitExceeded.Errorf("%s needs approval, and its arguments are larger than the %d bytes that approvers can be shown",
			quote.Name(c.request.Tool), limit.PendingArgumentBytes)
	}
	digest, err := quorum.ArgsDigest(c.request.Args)
	c.hold = &state.Pending{
		Call:    quorum.Call{Pending: c.id, Leaf: c.chain.Leaf().Digest(), Tool: c.request.Tool, ArgsDigest: digest, Args: c.request.Args},
		Lineage: c.lineage,
	}
	for hop := range c.hops {
		c.hold.Holders = append(c.hold.Holders, c.holder(hop))
	}
	return err
}

func (c *call) declareHold(access *store.Access) {
	if c.hold != nil {
		access.Write = append(access.Write, c.hold.Rows()...)
	}
}

// approved comes last, so that approvers are asked only about a call that would
// otherwise be allowed. It is the one check that writes when it refuses.
func (c *call) approved(tx *store.Tx) error {
	if c.hold == nil || c.continues != nil {
		return nil
	}
	rule := c.policy.Approvals
	pending, found := c.hold.Row().Get(tx)
	switch {
	case found && tx.Now().Before(pending.Expires):
		c.awaits = pending.Pending
		// An approver who has since been removed no longer counts.
		current := slices.DeleteFunc(pending.Approvers, func(key sig.Key) bool { return !slices.Contains(rule.Approvers.Keys, key) })
		if len(current) >= rule.Approvers.Threshold {
			c.onSpend(pending.Delete)
			return nil
		}
	case len(c.hold.Queued(tx)) >= *rule.MaxPending:
		return reason.TooManyPending.Errorf("%s has %d calls waiting for approval already", quote.Name(c.lineage.Principal), *rule.MaxPending)
	case !c.engine.options.Observe:
		pending, c.awaits = *c.hold, c.id
		pending.Since, pending.Expires = tx.Now().UTC(), tx.Now().Add(rule.Lifetime()).UTC()
		pending.Put(tx)
	}
	return reason.ApprovalRequired.Errorf("%s needs %d of its approvers to sign; when they have, make the same call again",
		quote.Name(c.request.Tool), rule.Approvers.Threshold)
}
