package store_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/store"
)

func wantPruned(t *testing.T, s *store.Store, rows int64, suspended string) store.Pruned {
	t.Helper()
	status, err := s.Status(t.Context())
	must(t, err)
	equal(t, "suspension in the status", status.Suspended, suspended)
	pruned, err := s.Prune(t.Context())
	must(t, err)
	equal(t, "suspension", pruned.Suspended, suspended)
	equal(t, "rows removed", pruned.Rows, rows)
	return pruned
}

func wantNow(t *testing.T, s *store.Store, want time.Time) {
	t.Helper()
	var now time.Time
	must(t, s.Update(t.Context(), store.Access{}, func(tx *store.Tx) error {
		now = tx.Now()
		return nil
	}))
	if !now.Equal(want) {
		t.Fatalf("a transaction's time is %v, want %v", now, want)
	}
}

func testPrune(t *testing.T, at *site) {
	s, other, expiry := at.open(), at.open(), epoch.Add(time.Minute)
	const many = 2500 // more than a batch
	together(t, many/100, func(i int) error {
		var rows []store.Key
		for j := range 100 {
			rows = append(rows, counters.Key(fmt.Sprint(i, j)).Key)
		}
		return s.Update(t.Context(), writing(rows...), func(tx *store.Tx) error {
			for _, key := range rows {
				store.Row[int]{Key: key}.Put(tx, 1, expiry)
			}
			return nil
		})
	})
	put(t, s, notes.Key("for ever"), "", expiry)
	put(t, s, notes.Key("for ever"), "", never)
	put(t, s, notes.Key("later"), "", epoch.Add(day))
	wantNow(t, other, epoch)

	at.advance(time.Minute)
	wantPruned(t, s, 0, "")
	at.advance(10 * time.Minute)
	wantPruned(t, s, many, "")
	equal(t, "expired rows", len(all(t, counters.Scan(t.Context(), s))), 0)
	equal(t, "live rows", len(all(t, notes.Scan(t.Context(), s))), 2)
	gone := counters.Key("0 0")
	must(t, s.Update(t.Context(), writing(gone.Key), func(tx *store.Tx) error {
		if _, found := gone.Get(tx); found {
			return fmt.Errorf("a transaction saw a pruned row")
		}
		return nil
	}))

	// A clock that steps back reopens nothing, in any process.
	at.advance(-11 * time.Minute)
	wantNow(t, s, expiry.Add(time.Second))
	wantNow(t, other, expiry.Add(time.Second))
	wantPruned(t, s, 0, store.ClockBehind)
	at.advance(2 * time.Minute)
	wantPruned(t, s, 0, "")
}

func testClockCorrected(t *testing.T, at *site) {
	s := at.open()
	put(t, s, notes.Key("budget"), "", epoch.Add(30*day))
	put(t, s, notes.Key("proof"), "", epoch.Add(time.Minute))

	at.advance(365 * day)
	put(t, s, notes.Key("proof from the future"), "", at.now().Add(time.Minute))
	for range 5 {
		wantPruned(t, s, 0, store.ClockJump)
		at.advance(4 * time.Hour)
	}
	at.advance(-365 * day)
	wantNow(t, s, at.now())
	// The twenty hours that passed meanwhile are a step in their own right.
	wantPruned(t, s, 0, store.ClockJump)
	at.advance(-19*time.Hour - 30*time.Minute)
	wantPruned(t, s, 1, "")
	wantNow(t, s, at.now())
}

func testLongStop(t *testing.T, at *site) {
	s := at.open()
	wantPruned(t, s, 0, "")
	for _, stop := range []time.Duration{2 * time.Hour, 30 * day} {
		put(t, s, notes.Key("proof"), "", at.now().Add(time.Minute))
		at.advance(stop)
		until := wantPruned(t, s, 0, store.ClockJump).Until
		equal(t, "length of the suspension", until.Sub(at.now()), min(stop, day))
		for at.advance(time.Hour); at.now().Before(until); at.advance(time.Hour) {
			wantPruned(t, s, 0, store.ClockJump)
		}
		wantPruned(t, s, 1, "")
	}

	// A gate that runs for a moment each week still prunes, a run or two behind.
	for week := range 5 {
		put(t, s, notes.Key(fmt.Sprint(week)), "", at.now().Add(time.Minute))
		at.advance(7 * day)
		wantPruned(t, s, int64(min(week, 1)), store.ClockJump)
	}
}

func testTrustClock(t *testing.T, at *site) {
	s := at.open()
	trust := func(wantRewound bool) {
		t.Helper()
		rewound, err := s.TrustClock(t.Context())
		must(t, err)
		equal(t, "rewound", rewound, wantRewound)
		restored, paused := load(t, s, store.RestoredRow)
		equal(t, "paused", paused && restored.Rewound, wantRewound)
	}
	wantPruned(t, s, 0, "")
	at.advance(365 * day)
	put(t, s, notes.Key("proof"), "", at.now().Add(-time.Minute))
	wantPruned(t, s, 0, store.ClockJump)
	trust(false)
	wantPruned(t, s, 1, "")

	// The operator was wrong, and the watermark is a year ahead.
	at.advance(-365 * day)
	wantPruned(t, s, 0, store.ClockBehind)
	trust(true)
	wantPruned(t, s, 0, "")
	wantNow(t, s, epoch)
}

func TestOnlyAWitnessedJumpIsAWarning(t *testing.T) {
	var log strings.Builder
	at := &site{t: t, location: newFile(t)}
	options := store.Options{Clock: at.now, Log: slog.New(slog.NewTextHandler(&log, nil))}
	running := openWith(t, at.location, options)
	wantPruned(t, running, 0, "")
	at.advance(3 * day)

	restarted := openWith(t, at.location, options)
	wantPruned(t, restarted, 0, store.ClockJump)
	equal(t, "the log after a restart", log.String(), "")
	wantPruned(t, running, 0, store.ClockJump)
	wantPruned(t, running, 0, store.ClockJump)
	equal(t, "warnings", strings.Count(log.String(), "level=WARN"), 1)

	_, err := running.TrustClock(t.Context())
	must(t, err)
	wantPruned(t, restarted, 0, "")
	wantPruned(t, running, 0, "")
	equal(t, "all-clears", strings.Count(log.String(), "resumed"), 1)
}
