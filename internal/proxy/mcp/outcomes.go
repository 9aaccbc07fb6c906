package mcp

import (
	"context"
	"sync"
	"time"

	"github.com/remit/remit/internal/engine"
)

// outcomeDelay is how long outcomes gather before they are recorded. The next
// decision then has no commit to wait behind, and the outcomes share one.
const outcomeDelay = 5 * time.Millisecond

// outcomes are the ends of forwarded calls, on their way to the evidence.
type outcomes struct {
	// owed counts the forwarded calls whose outcome is not yet recorded.
	owed sync.WaitGroup

	mu      sync.Mutex
	waiting []func()
}

func (o *outcomes) later(record func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.waiting = append(o.waiting, record); len(o.waiting) == 1 {
		time.AfterFunc(outcomeDelay, o.flush)
	}
}

func (o *outcomes) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, record := range o.waiting {
		go record()
	}
	o.waiting = nil
}

// settle gives the last outcomes time to be recorded.
func (o *outcomes) settle() {
	const patience = 10 * time.Second
	settled := make(chan struct{})
	go func() {
		o.owed.Wait()
		close(settled)
	}()
	await(context.Background(), settled, patience)
}

// record notes the outcome of an exchange that has been taken. It waits for the
// store only if a retry may follow at once, which must find its continuation.
func (s *session) record(x *exchange, result engine.Result) {
	if x.decision == nil {
		return
	}
	record := func() {
		defer s.outcomes.owed.Done()
		s.finish(*x.decision, result)
	}
	if result.Status == engine.StatusInputRequired {
		record()
	} else {
		s.outcomes.later(record)
	}
}

func (s *session) finish(decision engine.Decision, result engine.Result) {
	if err := s.Engine.Finish(context.Background(), decision, result); err != nil {
		s.warn("a call's outcome was not recorded", "id", decision.ID, "error", err)
	}
}

func outcome(m *message) engine.Result {
	switch result := m.child("result"); {
	case result.raw == nil || result.get("isError").Kind() == 't':
		return engine.Result{Status: engine.StatusError}
	case result.text("resultType") == "input_required":
		return engine.Result{Status: engine.StatusInputRequired, Continuation: result.text("requestState")}
	}
	return engine.Result{Status: engine.StatusOK}
}
