//go:build unix

package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit/remit/internal/store"
)

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// TestFullDisk runs itself in a process whose files the kernel will not let grow.
func TestFullDisk(t *testing.T) {
	location, total := os.Getenv(childStore), counters.Key("total")
	if location == "" {
		if output, err := child(t, t.Name(), newFile(t)).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	s := openWith(t, location, store.Options{})
	var roomy syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 400 << 10, Max: roomy.Max}))

	acknowledged := 0
	for increment(t, s, total) == nil {
		if acknowledged++; acknowledged > 1000 {
			t.Fatal("the disk never filled")
		}
	}
	newToken := func() error {
		return s.Update(t.Context(), writing(total.Key), func(tx *store.Tx) error {
			n, _ := total.Get(tx)
			total.Put(tx, n+1, never)
			tx.Append(store.Entry{Body: []byte(strconv.Itoa(n + 1)), Tokens: []store.Token{{Digest: "new", Compact: "token"}}})
			return nil
		})
	}
	err := newToken()
	wantError(t, err, store.ErrUnavailable)
	if !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("%q does not name the cause", err)
	}
	backup := newFile(t)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 8 << 10, Max: roomy.Max}))
	wantError(t, s.Backup(t.Context(), backup), store.ErrUnavailable)
	left, err := os.ReadDir(filepath.Dir(backup))
	must(t, err)
	equal(t, "files left by a failed backup", len(left), 0)

	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	must(t, newToken())
	equal(t, "commits", wantCountedLog(t, s, total), acknowledged+1)
	_, found, err := s.Token(t.Context(), "new")
	must(t, err)
	equal(t, "the token of a failed commit was stored by the next", found, true)
}

func TestFilesArePrivateWhateverTheirNames(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?c=d#e%41")
	s := openWith(t, filepath.Join(dir, "x?mode=memory#%.db"), store.Options{})
	must(t, increment(t, s, counters.Key("total")))
	must(t, s.Backup(t.Context(), filepath.Join(dir, "backup?#%")))
	for name, want := range map[string]os.FileMode{
		".": 0o700, "x?mode=memory#%.db": 0o600, "x?mode=memory#%.db-wal": 0o600, "x?mode=memory#%.db-shm": 0o600, "backup?#%": 0o600,
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		equal(t, name, info.Mode().Perm(), want)
	}
}

func TestAReplacedFileRefuses(t *testing.T) {
	path := newFile(t)
	s := openWith(t, path, store.Options{})
	must(t, increment(t, s, counters.Key("total")))
	must(t, errors.Join(os.Rename(path, path+".old"), os.WriteFile(path, nil, 0o600)))
	wantError(t, increment(t, s, counters.Key("total")), store.ErrUnavailable)
	wantError(t, s.Ping(t.Context()), store.ErrUnavailable)
}
