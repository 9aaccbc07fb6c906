package engine

import (
	"context"

	"github.com/remit/remit/internal/quote"
	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/reason"
)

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
	t.declareTasks(&access, tasks)
	return e.state.Update(ctx, access, func(tx *store.Tx) error {
		for _, task := range tasks {
			if owner, owned := state.Tasks.Key(t.server, task).Get(tx); owned && owner != t.lineage {
				return reason.TaskNotOwned.Errorf("the task or context was not made for %s under %s",
					quote.Name(t.lineage.Principal), quote.Name(t.lineage.Request))
			}
		}
		t.claimTasks(tx, tasks)
		return nil
	})
}
