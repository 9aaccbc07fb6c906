package store_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/internal/store/storetest"
)

// childStore, in the environment, turns the test binary into a process that uses a store.
const childStore = "REMIT_TEST_CHILD_STORE"

// child prepares a process that runs only the named test, on the store at location.
func child(t *testing.T, test, location string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$", "-test.timeout=5m")
	cmd.Env = append(os.Environ(), childStore+"="+location)
	return cmd
}

// countAloud prints the value of each commit that is acknowledged, until it is killed.
func countAloud(location string) error {
	ctx, total := context.Background(), counters.Key("total")
	s, err := store.Open(ctx, location, store.Options{})
	for err == nil || errors.Is(err, store.ErrUnavailable) && s != nil {
		var n int
		err = s.Update(ctx, writing(total.Key), func(tx *store.Tx) error {
			n = count(tx, total)
			return nil
		})
		if err == nil {
			_, err = fmt.Println(n)
		}
		if err == nil && n%3 == 0 {
			err = s.Sequence(ctx, sign)
		}
	}
	return err
}

func TestMain(m *testing.M) {
	if location := os.Getenv(childStore); location != "" && os.Args[1] == "-test.run=^countAloud$" {
		fmt.Println(countAloud(location))
		os.Exit(1)
	}
	m.Run()
}

func testKilledProcesses(t *testing.T, at *site) {
	var acknowledged sync.Map
	// The first three also race to create the store.
	together(t, 3, func(i int) error {
		for life := range 3 {
			cmd := child(t, "countAloud", at.location)
			stdout, err := cmd.StdoutPipe()
			if err != nil {
				return err
			}
			if err := cmd.Start(); err != nil {
				return err
			}
			for lines, seen := bufio.NewScanner(stdout), 0; lines.Scan(); seen++ {
				n, err := strconv.Atoi(lines.Text())
				if _, twice := acknowledged.LoadOrStore(n, true); twice || err != nil {
					t.Errorf("a process printed %q, which is not a new value", lines.Text())
				}
				if seen == 5+3*i+life {
					_ = cmd.Process.Kill()
				}
			}
			_ = cmd.Wait() // It reports the kill.
		}
		return nil
	})
	total := wantCountedLog(t, at.open(), counters.Key("total"))
	for n := range acknowledged.Range {
		if n.(int) > total {
			t.Errorf("commit %d was acknowledged, but the log ends at %d", n, total)
		}
	}
}

func testRacingCreation(t *testing.T, at *site) {
	ids := make([]string, 6)
	together(t, len(ids), func(i int) error {
		s, err := store.Open(t.Context(), at.location, store.Options{})
		if err != nil {
			return err
		}
		ids[i] = s.ID()
		return errors.Join(increment(t, s, counters.Key("total")), s.Close())
	})
	s := at.open()
	for _, id := range ids {
		equal(t, "ID", id, s.ID())
	}
	equal(t, "commits", wantCountedLog(t, s, counters.Key("total")), len(ids))
}

// hold keeps a transaction open, with its locks, until release is called.
func hold(t *testing.T, s *store.Store, access store.Access) (release func()) {
	entered, released, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = s.Update(t.Context(), access, func(*store.Tx) error {
			close(entered)
			<-released
			return nil
		})
	}()
	select {
	case <-entered:
	case <-done:
		t.Fatal(err)
	}
	release = sync.OnceFunc(func() {
		close(released)
		<-done
	})
	t.Cleanup(release)
	return release
}

func testLockedStore(t *testing.T, at *site) {
	s, total := at.open(), counters.Key("total")
	release := hold(t, at.open(), writing(total.Key))
	err := increment(t, s, total)
	wantError(t, err, store.ErrUnavailable)
	if errors.Is(err, store.ErrUncertain) || !strings.Contains(err.Error(), "locked") {
		t.Errorf("got %v, want a plain refusal that names the lock", err)
	}
	release()
	must(t, increment(t, s, total))
	equal(t, "commits", wantCountedLog(t, s, total), 1)
}

func TestPostgresRestart(t *testing.T) {
	t.Parallel()
	server, total := storetest.Postgres(t), counters.Key("total")
	s := openWith(t, server.URL(), store.Options{})

	// Each caller counts until the crash. Only an uncertain commit may or may not have happened.
	outcomes := make([]struct{ acknowledged, uncertain int }, 8)
	var callers sync.WaitGroup
	for i := range outcomes {
		callers.Go(func() {
			err := increment(t, s, total)
			for ; err == nil; err = increment(t, s, total) {
				outcomes[i].acknowledged++
			}
			if errors.Is(err, store.ErrUncertain) {
				outcomes[i].uncertain++
			}
		})
	}
	eventually(t, func() error {
		if n, _ := load(t, s, total); n < 50 {
			return fmt.Errorf("only %d commits", n)
		}
		return s.Sequence(t.Context(), sign)
	})
	server.Stop()
	callers.Wait()
	wantUnavailable(t, s)
	_, err := store.Open(t.Context(), server.URL(), store.Options{})
	wantError(t, err, store.ErrUnavailable)

	server.Start()
	eventually(t, func() error { return s.Ping(t.Context()) })
	least, most := 0, 0
	for _, outcome := range outcomes {
		least, most = least+outcome.acknowledged, most+outcome.acknowledged+outcome.uncertain
	}
	if n := wantCountedLog(t, s, total); n < least || n > most {
		t.Errorf("%d commits survived, want %d to %d", n, least, most)
	}
	must(t, increment(t, s, total))
}

// freezable forwards writes unless its lock is held.
type freezable struct {
	io.Writer
	frozen *sync.RWMutex
}

func (f freezable) Write(data []byte) (int, error) {
	f.frozen.RLock()
	defer f.frozen.RUnlock()
	return f.Writer.Write(data)
}

// relay returns the URL of a relay to a server, which passes nothing while frozen is locked.
func relay(t *testing.T, location string, frozen *sync.RWMutex) string {
	target, err := url.Parse(location)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(freezable{to, frozen}, from)
		to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", target.Host); err == nil {
				go forward(server, client)
				go forward(client, server)
			}
		}
	}()
	return strings.Replace(location, target.Host, listener.Addr().String(), 1)
}

func testSilentServer(t *testing.T, at *site) {
	var frozen sync.RWMutex
	s, total := openWith(t, relay(t, at.location, &frozen), store.Options{}), counters.Key("total")
	must(t, increment(t, s, total))
	frozen.Lock()
	err := increment(t, s, total)
	frozen.Unlock()
	wantError(t, err, store.ErrUnavailable)
	eventually(t, func() error { return increment(t, s, total) })
	equal(t, "commits", wantCountedLog(t, s, total), 2)
}
