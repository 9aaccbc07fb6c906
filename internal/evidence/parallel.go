package evidence

import (
	"iter"
	"runtime"
	"sync"
)

// inParallel applies work to each item on all cores, and yields the items in
// their order. Only a few are in flight, and none once it has returned.
func inParallel[T any](items iter.Seq[T], work func(T)) iter.Seq[T] {
	return func(yield func(T) bool) {
		started := make(chan chan T, runtime.GOMAXPROCS(0))
		stop := make(chan struct{})
		var running sync.WaitGroup
		defer running.Wait()
		defer close(stop)
		running.Go(func() {
			defer close(started)
			for item := range items {
				done := make(chan T, 1)
				select {
				case started <- done:
				case <-stop:
					return
				}
				running.Go(func() {
					work(item)
					done <- item
				})
			}
		})
		for done := range started {
			if !yield(<-done) {
				return
			}
		}
	}
}
