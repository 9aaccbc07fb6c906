package engine

import (
	"context"

	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/internal/quote"
	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/reason"
)

func (c *call) declareTasks(access *store.Access) { declareTasks(access, c.seen.Server, c.seen.Tasks) }

func declareTasks(access *store.Access, server string, tasks []string) {
	for _, task := range tasks {
		access.Write = append(access.Write, state.Tasks.Key(server, task).Key)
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

// HasOwner reports whether any lineage owns a server's task. The answer may be
// stale at once: only Authorize and OwnTasks say who may use it.
func (e *Engine) HasOwner(ctx context.Context, server, task string) (bool, error) {
	_, owned, err := state.Tasks.Key(server, task).Load(ctx, e.state.Store)
	return owned, err
}

// OwnTasks gives tasks to the lineage of a forwarded call that is still running.
// If any is another lineage's, it refuses and gives none.
func (e *Engine) OwnTasks(ctx context.Context, decision Decision, tasks []string) error {
	if !decision.Forward() {
		return ErrUnknownDecision
	}
	t := decision.ticket
	var access store.Access
	declareTasks(&access, t.server, tasks)
	return e.state.Update(ctx, access, func(tx *store.Tx) error {
		for _, task := range tasks {
			row := state.Tasks.Key(t.server, task)
			if owner, owned := row.Get(tx); owned && owner != t.lineage {
				return reason.TaskNotOwned.Errorf("the task or context was not made for %s under %s",
					quote.Name(t.lineage.Principal), quote.Name(t.lineage.Request))
			}
			row.Put(tx, t.lineage, tx.Now().Add(limit.TaskAge))
		}
		return nil
	})
}
