package engine

import (
	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/reason"
)

func (c *call) declareBudgets(access *store.Access) {
	for hop, claims := range c.hops {
		if claims.Budget.Calls != nil {
			access.Write = append(access.Write, state.Budgets.Key(c.chain[hop].Digest()).Key)
		}
	}
	if c.seen.Retry != nil {
		access.Write = append(access.Write, c.continuation(*c.seen.Retry).Key)
	}
}

// budgetsCover charges the call to every token that has a budget, so that
// siblings share their parent's and leaving one out escapes nothing.
func (c *call) budgetsCover(tx *store.Tx) error {
	if c.isFreeRetry(tx) {
		return nil
	}
	for hop, claims := range c.hops {
		if claims.Budget.Calls == nil {
			continue
		}
		digest := c.chain[hop].Digest()
		row := state.Budgets.Key(digest)
		use, _ := row.Get(tx)
		if use.Calls >= *claims.Budget.Calls {
			return atHop(hop, reason.BudgetExceeded.Errorf("the budget of %d calls at hop %d is used up", *claims.Budget.Calls, hop))
		}
		use.Token, use.Calls = digest, use.Calls+1
		c.onSpend(func(tx *store.Tx) {
			row.Put(tx, use, claims.Expires)
			c.charges = append(c.charges, evidence.Charge{Token: digest, Calls: 1})
		})
	}
	return nil
}

// isFreeRetry uses up the continuation that an input_required result left for this very call.
func (c *call) isFreeRetry(tx *store.Tx) bool {
	if c.seen.Retry == nil {
		return false
	}
	row := c.continuation(*c.seen.Retry)
	continuation, found := row.Get(tx)
	if !found || !tx.Now().Before(continuation.Expires) {
		return false
	}
	c.continues = &continuation
	c.onAllow(row.Delete)
	return true
}

func (c *call) continuation(requestState string) store.Row[state.Continuation] {
	return continuationRow(c.chain.Leaf().Digest(), c.request.Tool, c.argumentsDigest(), requestState)
}

func continuationRow(leaf, tool, arguments, requestState string) store.Row[state.Continuation] {
	return state.Continuations.Key(leaf, tool, arguments, requestState)
}
