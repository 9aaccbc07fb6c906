package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/reason"
)

const (
	// overtakeAfter is how long a message that a running call may depend on
	// waits in order behind a decision that is stuck.
	overtakeAfter = 250 * time.Millisecond
	// drainPatience is how long requests in flight have once the client has closed its output.
	drainPatience = 10 * time.Second
	// lastWords is how long the proxy stays to tell a client that the server has gone.
	lastWords = time.Second
)

// ServeStdio relays between the server and one client on the stdio transport.
// It returns nil once the client has closed in, or ctx has ended, and an error
// if the server went first. By then the server has ended, and every outcome is
// recorded. A read of in may still be waiting.
func (p *Proxy) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	if err := p.Validate(); err != nil {
		return err
	}
	defer p.warnings.flush()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c := &stdioClient{out: lineWriter{w: out}, gone: stop, room: semaphore.NewWeighted(int64(2 * p.maxMessage()))}
	c.session = p.newSession(c, newCatalog())
	var err error
	if c.link, err = p.Upstream.dial(c.session); err != nil {
		return err
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		c.serve(ctx, in)
	}()
	select {
	case <-ctx.Done():
	case <-drained:
	case <-c.session.done:
		await(ctx, drained, lastWords)
	}
	if closed(c.session.done) && ctx.Err() == nil {
		// A server may exit once it has answered a client that has nothing more to say.
		if cause := c.session.cause; !closed(drained) || !errors.Is(cause, errExited) {
			err = cause
		}
	}
	// A client that has stopped reading must not keep the server alive.
	stop()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		c.session.close(errStopped)
	}()
	await(context.Background(), answered, lastWords)
	c.link.close()
	settle(c.session.recording)
	return err
}

// A stdioClient feeds a session from a client's lines, in their order.
type stdioClient struct {
	session *session
	link    link
	out     lineWriter
	gone    func()
	// owed counts the requests whose answers have yet to be written.
	owed sync.WaitGroup

	// queue holds the messages behind a decision, and room bounds their bytes.
	queue chan *queued
	room  *semaphore.Weighted
	last  *queued
}

type queued struct {
	*exchange
	since time.Time
	done  chan struct{}
}

func (c *stdioClient) send(data []byte, _ bool) {
	if data != nil && c.out.write(data) != nil {
		c.gone()
	}
}

// An owedSink takes a request's answer, which the proxy stays to write.
type owedSink struct{ *stdioClient }

func (o owedSink) send(data []byte, final bool) {
	if o.stdioClient.send(data, final); final {
		o.owed.Done()
	}
}

type nowhere struct{}

func (nowhere) send([]byte, bool) {}

// serve returns when the client's input has ended and been answered.
func (c *stdioClient) serve(ctx context.Context, in io.Reader) {
	c.queue = make(chan *queued, limit.RequestsInFlight)
	var worker sync.WaitGroup
	worker.Go(func() {
		for q := range c.queue {
			c.forward(ctx, q.exchange)
			c.room.Release(int64(len(q.raw)))
			close(q.done)
		}
	})
	if err := readLines(in, c.session.maxMessage(), func(next line) { c.receive(ctx, next) }); err != nil {
		c.session.warn("cannot read from the client", "error", err)
	}
	close(c.queue)
	worker.Wait()
	settle(&c.owed)
}

func (c *stdioClient) receive(ctx context.Context, next line) {
	if ctx.Err() != nil {
		return
	}
	m, objection := parseFromClient(next.data)
	if next.tooLong {
		objection = reason.LimitExceeded.Errorf("the message is over the limit of %d bytes (see --max-message)", c.session.maxMessage())
	} else if objection == nil && bytes.IndexByte(next.data, '\r') >= 0 {
		objection = reason.MessageAmbiguous.Errorf("the message holds a carriage return, which some servers read as its end")
	}
	x := &exchange{message: m, link: c.link, sink: c}
	if m.method != "" && !m.has("id") && m.has("jsonrpc") {
		x.sink = nowhere{} // JSON-RPC never answers a notification, even to refuse it
	} else if m.isRequest() && !m.patient() {
		c.owed.Add(1)
		x.sink = owedSink{c}
	}
	if !c.session.accept(ctx, x, objection) {
		return
	}
	if !x.gated() && c.mayGoNow(ctx, x) {
		c.forward(ctx, x)
	} else if c.room.Acquire(ctx, int64(len(x.raw))) == nil {
		c.last = &queued{x, time.Now(), make(chan struct{})}
		c.queue <- c.last
	}
}

// mayGoNow reports whether an ungated message need not join the queue. The
// queue may be waiting for the server, and the server for this very message.
func (c *stdioClient) mayGoNow(ctx context.Context, x *exchange) bool {
	if c.last == nil || closed(c.last.done) {
		c.last = nil
		return true
	}
	switch x.method {
	case "", "ping", "notifications/progress":
	case "notifications/cancelled":
		if target := c.session.cancelled(x.message); target != nil && !await(ctx, target.passed, overtakeAfter) {
			return false
		}
	default:
		return false
	}
	await(ctx, c.last.done, overtakeAfter-time.Since(c.last.since))
	return true
}

func (c *stdioClient) forward(ctx context.Context, x *exchange) {
	if data := c.session.admit(ctx, x); data != nil {
		c.session.transmit(x, data)
	}
}
