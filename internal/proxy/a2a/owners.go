package a2a

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/canon"
	"github.com/remit/remit/internal/quote"
	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/reason"
)

// Tasks and contexts are owned under different names, or choosing a context's
// id would be a way to claim a task.
func taskName(id string) string { return "task:" + id }

// contextName ignores case, as an agent that parses UUIDs does.
func contextName(id string) string { return "context:" + canon.Fold(id) }

// mustOwn returns what the call's lineage must own already. A message may name
// a context that nobody owns, which is claimed once the message is allowed.
func (p *Proxy) mustOwn(ctx context.Context, c *call) (names []string, err error) {
	for _, id := range c.tasks {
		names = append(names, taskName(id))
	}
	taken := c.context != ""
	if taken && c.op.sends {
		_, taken, err = state.Tasks.Key(p.Server(), contextName(c.context)).Load(ctx, p.gate.State().Store)
	}
	if taken {
		names = append(names, contextName(c.context))
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// claim gives a task or a context to the call's lineage, or refuses if another has it.
func (p *Proxy) claim(ctx context.Context, c *call, names []string) error {
	if err := p.gate.ClaimTasks(ctx, c.decision, names); err != nil {
		return err
	}
	for _, name := range names {
		owner, _, err := state.Tasks.Key(p.Server(), name).Load(ctx, p.gate.State().Store)
		if err != nil {
			return err
		}
		if owner.Principal != c.decision.Principal || owner.Request != c.decision.Request {
			return reason.TaskNotOwned.Errorf("the task or context was not made for %s under %s",
				quote.Name(c.decision.Principal), quote.Name(c.decision.Request))
		}
	}
	return nil
}
