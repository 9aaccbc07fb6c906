package store

import (
	"context"
	"time"
)

// Status describes a store for its operator.
type Status struct {
	// Kind is "memory", "sqlite" or "postgres".
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	Schema int    `json:"schema"`
	// Entries have their places in the log. Waiting ones are committed, but have none yet.
	Entries int64 `json:"entries"`
	Waiting int64 `json:"waiting"`
	// Clock is the store's clock, and Watermark the earliest time that a transaction can see.
	Clock     time.Time `json:"clock"`
	Watermark time.Time `json:"watermark,omitzero"`
	// Suspended and Until are what [Store.Prune] would report now.
	Suspended string    `json:"suspended,omitempty"`
	Until     time.Time `json:"until,omitzero"`
	// Restored is set from a restore until the gate is resumed.
	Restored *Restored `json:"restored,omitempty"`
}

// Status describes the store, and changes nothing.
func (s *Store) Status(ctx context.Context) (Status, error) {
	found, err := s.driver.Status(ctx)
	if err != nil {
		return Status{}, err
	}
	record, _, err := clockRow.Load(ctx, s)
	if err != nil {
		return Status{}, err
	}
	pruning := record.observe(found.Clock).suspension(found.Clock, found.Watermark)
	status := Status{
		Kind: s.kind, ID: found.ID, Schema: found.Schema, Entries: found.Placed, Waiting: found.Waiting,
		Clock: found.Clock.UTC(), Watermark: floorOf(found.Watermark), Suspended: pruning.Suspended, Until: pruning.Until.UTC(),
	}
	restored, paused, err := RestoredRow.Load(ctx, s)
	if paused {
		status.Restored = &restored
	}
	return status, err
}
