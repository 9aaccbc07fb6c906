package store_test

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/store"
)

func testBackupWhileRunning(t *testing.T, at *site) {
	s, total, path := at.open(), counters.Key("total"), newFile(t)
	put(t, s, notes.Key("pruned"), "", epoch.Add(-time.Minute))
	wantPruned(t, s, 1, "")
	put(t, s, notes.Key("expiring\x00\xff"), "", epoch.Add(time.Minute))
	countTo(t, s, total, 600)
	must(t, s.Sequence(t.Context(), sign))
	countTo(t, s, total, 300) // left waiting

	running, stop := context.WithCancel(t.Context())
	var traffic sync.WaitGroup
	traffic.Go(func() {
		for running.Err() == nil {
			if err := increment(t, s, total); err != nil {
				t.Error(err)
			}
		}
	})
	err := at.open().Backup(t.Context(), path)
	stop()
	traffic.Wait()
	must(t, err)
	written, err := os.ReadFile(path)
	must(t, err)

	for _, location := range []string{at.locate(t), newFile(t), "copied into place"} {
		if location == "copied into place" {
			location = newFile(t)
			must(t, os.WriteFile(location, written, 0o600))
		} else {
			_, err := openWith(t, location, store.Options{}).Restore(t.Context(), path)
			must(t, err)
		}
		copied := &site{t: t, location: location}
		restored := copied.open()
		equal(t, "ID", restored.ID(), s.ID())
		mark, _ := load(t, restored, store.RestoredRow)
		equal(t, "time of the backup", mark.BackedUpAt, epoch)
		compact, _, err := restored.Token(t.Context(), "d")
		must(t, err)
		equal(t, "token", compact, "token")
		must(t, increment(t, restored, total))
		if n := wantCountedLog(t, restored, total); n <= 900 {
			t.Errorf("the restored log has %d entries, want over 900", n)
		}
		copied.advance(-time.Hour)
		wantNow(t, restored, epoch.Add(-time.Minute+time.Second))
		copied.advance(time.Hour + 2*time.Minute)
		wantPruned(t, restored, 1, "")
	}

	_, paused := load(t, s, store.RestoredRow)
	equal(t, "the original is paused", paused, false)
	wantError(t, s.Backup(t.Context(), path), fs.ErrExist)
	after, err := os.ReadFile(path)
	must(t, err)
	equal(t, "the backup is unchanged", bytes.Equal(after, written), true)
	beside, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	equal(t, "files in the backup's directory", len(beside), 1)
}

func testRestoreRefusals(t *testing.T, at *site) {
	live, backup, total := newFile(t), newFile(t), counters.Key("total")
	source := openWith(t, live, store.Options{})
	countTo(t, source, total, 2000)
	must(t, source.Backup(t.Context(), backup))
	whole, err := os.ReadFile(backup)
	must(t, err)
	file := func(content []byte) string {
		path := newFile(t)
		must(t, os.WriteFile(path, content, 0o600))
		return path
	}
	const versionByte = 63 // the last of user_version in a SQLite header
	newer := bytes.Clone(whole)
	newer[versionByte]++

	s := at.open()
	wantPruned(t, s, 0, "") // A store that has only been pruned is still empty.
	for path, want := range map[string]string{
		newFile(t):                 "reading the backup",
		t.TempDir():                "not a file",
		file(nil):                  "not a remit store",
		file([]byte("version: 1")): "not a remit store",
		file(whole[:len(whole)/2]): "malformed",
		file(newer):                "upgrade remit",
		live:                       "not a backup",
	} {
		if _, err := s.Restore(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err = s.Restore(t.Context(), backup)
	must(t, err)
	_, err = s.Restore(t.Context(), backup)
	wantError(t, err, store.ErrNotEmpty)
	equal(t, "entries", wantCountedLog(t, s, total), 2000)
}
