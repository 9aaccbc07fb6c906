package engine

import (
	"context"

	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/internal/quote"
	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/reason"
)

func (c *call) declareTasks(access *store.Access) {
	for _, task := range c.seen.Tasks {
		access.Write = append(access.Write, state.Tasks.Key(c.seen.Server, task).Key)
	}
}

// ownsTasks gives one answer for another's task and for none, so that ids can't be probed.
func (c *call) ownsTasks(tx *store.Tx) error {
	for _, task := range c.seen.Tasks {
		row := state.Tasks.Key(c.seen.Server, task)
		if owner, found := row.Get(tx); !found || owner != c.lineage {
			return reason.TaskNotOwned.Errorf("%s was not made for %s under %s",
				quote.String(task), quote.Name(c.lineage.Principal), quote.Name(c.lineage.Request))
		}
		c.onAllow(func(tx *store.Tx) { row.Put(tx, c.lineage, tx.Now().Add(limit.TaskAge)) })
	}
	return nil
}

// ClaimTasks gives tasks to the lineage of a forwarded call that is still
// running, such as a stream, so that they can be read and cancelled meanwhile.
func (e *Engine) ClaimTasks(ctx context.Context, decision Decision, tasks []string) error {
	if !decision.Forward() {
		return ErrUnknownDecision
	}
	var access store.Access
	decision.ticket.declareTasks(&access, tasks)
	return e.state.Update(ctx, access, func(tx *store.Tx) error {
		decision.ticket.claimTasks(tx, tasks)
		return nil
	})
}

func (t *ticket) declareTasks(access *store.Access, tasks []string) {
	for _, task := range tasks {
		access.Write = append(access.Write, state.Tasks.Key(t.server, task).Key)
	}
}

// claimTasks never moves a task to a second lineage, whatever the server says.
func (t *ticket) claimTasks(tx *store.Tx, tasks []string) {
	for _, task := range tasks {
		row := state.Tasks.Key(t.server, task)
		if _, taken := row.Get(tx); !taken {
			row.Put(tx, t.lineage, tx.Now().Add(limit.TaskAge))
		}
	}
}
