// Package memory is the store's driver for one process that needs nothing to last.
package memory

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit/remit/internal/store/driver"
)

// Store holds every row, and the latest entries of the log.
type Store struct {
	id    string
	clock func() time.Time

	mu        sync.Mutex
	closed    bool
	values    map[string][]byte
	expiries  map[string]driver.Instant
	watermark driver.Instant
	log       log
}

// New returns an empty store. A nil clock is the system's.
func New(clock func() time.Time) *Store {
	if clock == nil {
		clock = time.Now
	}
	return &Store{
		id: rand.Text(), clock: clock,
		values: map[string][]byte{}, expiries: map[string]driver.Instant{},
		log: log{byID: map[string]int64{}, tokens: map[string]*heldToken{}, tiles: driver.Tiles{}},
	}
}

// enter takes the lock, unless it returns an error.
func (s *Store) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return driver.ErrClosed
	}
	return nil
}

// Close implements [driver.Driver].
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

// Status implements [driver.Driver].
func (s *Store) Status(ctx context.Context) (driver.Status, error) {
	if err := s.enter(ctx); err != nil {
		return driver.Status{}, err
	}
	defer s.mu.Unlock()
	return driver.Status{
		ID: s.id, Schema: 1, Clock: s.clock(), Watermark: s.watermark,
		Placed: s.log.latest().Size, Waiting: int64(len(s.log.waiting)),
	}, nil
}

// Update implements [driver.Driver].
func (s *Store) Update(ctx context.Context, txn driver.Txn) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	effects, err := txn.Run(driver.Snapshot{Clock: s.clock(), Watermark: s.watermark, Values: s.values})
	if err != nil {
		return err
	}
	if err := s.log.append(effects.Entries); err != nil {
		return err
	}
	for _, row := range effects.Rows {
		if row.Value == nil {
			delete(s.values, row.Key)
		} else {
			s.values[row.Key] = row.Value
		}
		if row.Expires == 0 {
			delete(s.expiries, row.Key)
		} else {
			s.expiries[row.Key] = row.Expires
		}
	}
	return nil
}

// Rows implements [driver.Driver].
func (s *Store) Rows(ctx context.Context, from, to string, limit int) ([]driver.Row, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	var rows []driver.Row
	if to == from+"\x00" { // The range holds one key.
		if value, found := s.values[from]; found {
			rows = append(rows, driver.Row{Key: from, Value: value})
		}
		return rows, nil
	}
	for key, value := range s.values {
		if from <= key && key < to {
			rows = append(rows, driver.Row{Key: key, Value: value})
		}
	}
	slices.SortFunc(rows, func(a, b driver.Row) int { return strings.Compare(a.Key, b.Key) })
	return rows[:min(len(rows), limit)], nil
}

// Sweep implements [driver.Driver], in one batch.
func (s *Store) Sweep(ctx context.Context, before driver.Instant, _ string) (removed int, next string, err error) {
	if err := s.enter(ctx); err != nil {
		return 0, "", err
	}
	defer s.mu.Unlock()
	for key, expires := range s.expiries {
		if expires < before {
			delete(s.values, key)
			delete(s.expiries, key)
			s.watermark = max(s.watermark, expires)
			removed++
		}
	}
	return removed, "", nil
}

// Rewind implements [driver.Driver].
func (s *Store) Rewind(ctx context.Context, to driver.Instant) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	s.watermark = min(s.watermark, to)
	return nil
}
