// Package admin is what operators do to a gate. Each action commits with its
// log entry, and holds from the next call to any gate that shares the store.
package admin

import (
	"context"
	"errors"
	"log/slog"

	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/engine"
	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/internal/store"
)

// An Admin acts on one store under one version of its policy.
type Admin struct {
	policy *config.Policy
	state  *state.State
	store  *store.Store
	log    *slog.Logger
}

// Open opens the store that a policy file names.
func Open(ctx context.Context, policyFile string, log *slog.Logger) (*Admin, error) {
	policy, err := config.LoadPolicy(policyFile)
	if err != nil {
		return nil, err
	}
	if policy.Location == "memory" {
		return nil, errors.New("the policy's store is memory, which only the running gate can reach; remove `store: memory` to keep state in SQLite")
	}
	opened, err := state.Open(ctx, policy, store.Options{Log: log})
	if err != nil {
		return nil, err
	}
	return &Admin{policy: policy, state: opened, store: opened.Store, log: log}, nil
}

// Of returns an Admin of a running gate, under its present policy. It is cheap,
// and is not to be closed.
func Of(e *engine.Engine, log *slog.Logger) *Admin {
	return &Admin{policy: e.Config(), state: e.State(), store: e.State().Store, log: log}
}

// Close closes the store.
func (a *Admin) Close() error { return a.state.Close() }
