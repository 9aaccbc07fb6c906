package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"time"

	"github.com/remit/remit/internal/engine"
	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/reason"
)

// writeTimeout is how long a client may take to read one reply or event.
const writeTimeout = 2 * time.Minute

var errClientGone = errors.New("the client has gone")

// An exchange is an allowed call on its way to the agent and back.
type exchange struct {
	*Proxy
	call   *call
	w      http.ResponseWriter
	public string
	// owned has the tasks and contexts that are known to be the call's lineage's.
	owned map[string]bool
	// status is set once the agent has said how the call ends.
	status    engine.Status
	streaming bool
}

func (x *exchange) run(ctx context.Context) {
	x.owned = map[string]bool{}
	// Of two first messages with one context id, only the one that claims it goes ahead.
	if err := x.own(ctx, update{Context: x.call.context}); err != nil {
		x.finish(ctx, x.call, engine.StatusUnpaid)
		x.report(err)
		return
	}
	code, reply, err := x.relay(ctx)
	switch {
	case err == nil:
	case ctx.Err() != nil || errors.Is(err, errClientGone):
		x.finish(ctx, x.call, cmp.Or(x.status, engine.StatusCancelled))
		return
	default:
		x.finish(ctx, x.call, cmp.Or(x.status, engine.StatusLost))
		x.report(err)
		return
	}
	x.finish(ctx, x.call, cmp.Or(x.status, engine.StatusLost))
	if !x.streaming {
		x.w.WriteHeader(code)
		_ = x.write(reply) // the outcome is the agent's, whether or not the client stayed for it
	}
}

// relay passes a stream on as it comes. Any other reply it returns.
func (x *exchange) relay(ctx context.Context) (code int, reply []byte, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	heard := func() {}
	if patience := x.options.Timeout; patience > 0 {
		silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the agent was silent for %s", patience)) })
		defer silence.Stop()
		heard = func() { silence.Reset(patience) }
	}
	response, err := x.send(ctx, x.call)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	x.passHeaders(response.Header)
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if code = response.StatusCode; code == http.StatusOK && kind == "text/event-stream" && x.call.op.streams {
		return code, nil, x.relayStream(ctx, response, heard)
	}
	if reply, err = readAtMost(response.Body, limit.MessageBytes); err != nil {
		return 0, nil, err
	}
	// Nothing that the agent sends is served from the gate's origin as a page.
	if x.w.Header().Set("Content-Type", "text/plain; charset=utf-8"); isJSON(response.Header) {
		x.w.Header().Set("Content-Type", kind)
	}
	switch {
	case code >= http.StatusBadRequest:
		x.status = engine.StatusError
	case code >= http.StatusMultipleChoices:
		err = fmt.Errorf("the agent answered %d, and the gate follows no redirect", code)
	default:
		if reply, err = x.inspect(ctx, reply); err == nil {
			x.status = cmp.Or(x.status, engine.StatusOK)
		}
	}
	return code, reply, err
}

func (x *exchange) passHeaders(from http.Header) {
	header := x.w.Header()
	copyHeaders(header, from, extensionsHeader, "Retry-After")
	if x.options.ForwardAuthorization {
		copyHeaders(header, from, "WWW-Authenticate")
	}
	if slices.Contains(extensionsIn(x.call.header), ExtensionURI) && !slices.Contains(extensionsIn(header), ExtensionURI) {
		header.Add(extensionsHeader, ExtensionURI)
	}
	header.Set("Cache-Control", "no-store")
}

func (x *exchange) relayStream(ctx context.Context, response *http.Response, heard func()) error {
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no")
	x.streaming = true
	if err := x.write(nil); err != nil {
		return err
	}
	return readEvents(response.Body, func(e event) (err error) {
		heard()
		if e.data != nil {
			if e.data, err = x.inspect(ctx, e.data); err != nil {
				return err
			}
		}
		return x.write(e.encode())
	})
}

func (x *exchange) write(data []byte) error {
	control := http.NewResponseController(x.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if _, err := x.w.Write(data); err != nil || control.Flush() != nil {
		return errClientGone
	}
	return nil
}

// report tells the client that it gets no more of the agent's reply. Only the
// operator learns the cause, unless that is a refusal.
func (x *exchange) report(err error) {
	x.log.Warn("the agent's reply was not relayed", "id", x.call.decision.ID, "error", err)
	f, message := failAgent, "remit could not relay the agent's reply; the gate's log says why"
	if why := reason.Of(err); why != "" {
		f, message = failureOf(why), fmt.Sprintf("remit stopped this call (%s): %v", why, err)
	}
	if x.streaming {
		_ = x.write(event{failed: true, data: x.call.errorBody(f, message, nil)}.encode())
	} else {
		x.call.fail(x.w, f, message, nil)
	}
}
