package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// A stage is as much of testing.TB as the project's fixtures use, so that the
// benchmark sets up gates and PostgreSQL exactly as the tests do.
type stage struct {
	testing.TB
	ctx      context.Context
	cancel   context.CancelCauseFunc
	progress io.Writer
	cleanups []func()
}

// perform runs work and then its cleanups. It returns the first failure, in any goroutine.
func perform(ctx context.Context, progress io.Writer, work func(testing.TB)) error {
	s := &stage{progress: progress}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	defer s.cancel(nil)
	var running sync.WaitGroup
	running.Go(func() { work(s) })
	running.Wait()
	for _, cleanup := range slices.Backward(s.cleanups) {
		running.Go(cleanup)
		running.Wait()
	}
	return context.Cause(s.ctx)
}

func (s *stage) Helper()                  {}
func (s *stage) Context() context.Context { return s.ctx }
func (s *stage) Cleanup(cleanup func())   { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) Logf(format string, args ...any) { fmt.Fprintf(s.progress, format+"\n", args...) }

func (s *stage) Fatal(args ...any) {
	s.cancel(errors.New(fmt.Sprint(args...)))
	runtime.Goexit()
}

func (s *stage) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

// Skipf fails: the benchmark looks for an optional program before it asks a fixture for it.
func (s *stage) Skipf(format string, args ...any) { s.Fatalf(format, args...) }

func (s *stage) TempDir() string {
	dir := try(os.MkdirTemp("", "remit-bench-")).or(s)
	s.Cleanup(func() { must(s, os.RemoveAll(dir)) })
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An attempt is a value or an error: try(os.Open(name)).or(t) gives the one or fails with the other.
type attempt[V any] struct {
	value V
	err   error
}

func try[V any](value V, err error) attempt[V] { return attempt[V]{value, err} }

func (a attempt[V]) or(t testing.TB) V {
	t.Helper()
	must(t, a.err)
	return a.value
}
