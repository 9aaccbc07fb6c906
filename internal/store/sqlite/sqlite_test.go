package sqlite

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/remit/remit/internal/store/driver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t *testing.T, path string, steps []string) *Store {
	t.Helper()
	s, err := open(t.Context(), path, nil, steps)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// put is a transaction that writes one row.
type put string

func (p put) Keys() (read, write []string) { return nil, []string{string(p)} }

func (p put) Run(driver.Snapshot) (driver.Effects, error) {
	return driver.Effects{Rows: []driver.Row{{Key: string(p), Value: []byte("1")}}}, nil
}

func TestMigration(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	old := openAt(t, path, migrations)
	must(t, old.Update(t.Context(), put("a")))

	// This step would fail if it ran twice.
	const step = `ALTER TABLE state ADD COLUMN twice BLOB; UPDATE state SET value = unhex(hex(value) || hex(value))`
	if _, err := open(t.Context(), path, nil, slices.Concat(migrations, []string{step, `not SQL`})); err == nil {
		t.Fatal("a broken migration succeeded")
	}
	must(t, old.Update(t.Context(), put("b"))) // The broken migration changed nothing.

	steps := slices.Concat(migrations, []string{step})
	var racers sync.WaitGroup
	for range 5 {
		racers.Go(func() {
			if s, err := open(t.Context(), path, nil, steps); err != nil || s.Close() != nil {
				t.Errorf("a racing migration: %v", err)
			}
		})
	}
	racers.Wait()
	rows, err := openAt(t, path, steps).Rows(t.Context(), "a", "z", 10)
	if err != nil || len(rows) != 2 || string(rows[0].Value) != "11" {
		t.Errorf("got rows %v and error %v, want two, migrated once", rows, err)
	}

	_, statusErr := old.Status(t.Context())
	_, openErr := Open(t.Context(), path, nil)
	for _, err := range []error{old.Update(t.Context(), put("c")), statusErr, openErr} {
		if !errors.Is(err, driver.ErrNewerSchema) {
			t.Errorf("the older version got %v, want %v", err, driver.ErrNewerSchema)
		}
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	database, text := filepath.Join(t.TempDir(), "other.db"), filepath.Join(t.TempDir(), "remit.yaml")
	db, err := sql.Open("sqlite", database)
	must(t, err)
	_, err = db.Exec(`CREATE TABLE customers (name TEXT)`)
	must(t, errors.Join(err, db.Close(), os.WriteFile(text, []byte("version: 1\n"), 0o600)))
	for _, path := range []string{database, text} {
		before, err := os.ReadFile(path)
		must(t, err)
		if _, err := Open(t.Context(), path, nil); !errors.Is(err, errForeign) {
			t.Errorf("got %v, want %v", err, errForeign)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s was changed", path)
		}
	}
}

func TestCommitsAreSynced(t *testing.T) {
	s := openAt(t, filepath.Join(t.TempDir(), "store.db"), migrations)
	var mode string
	var synchronous int
	must(t, s.writer.scan(`SELECT * FROM pragma_journal_mode, pragma_synchronous`, &mode, &synchronous))
	if full := 2; mode != "wal" || synchronous != full {
		t.Errorf("journal_mode is %s and synchronous is %d", mode, synchronous)
	}
}
