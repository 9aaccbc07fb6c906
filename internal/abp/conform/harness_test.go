package conform

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

const adapterFlag = "adapter-under-test"

// TestMain lets the test binary be an adapter with one fault.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == adapterFlag {
		os.Exit(misbehave(os.Args[2]))
	}
	os.Exit(m.Run())
}

// misbehave gives the right answers for the tiny corpus, but for the named fault.
func misbehave(fault string) (exit int) {
	c, _ := Load(tiny(nil, nil))
	var requests, responses bytes.Buffer
	_ = writeLine(&requests, c.handshake())
	for _, k := range c.Cases {
		_ = writeLine(&requests, map[string]any{"id": k.ID, "surface": k.Surface, "input": k.Input})
	}
	_ = c.Serve(&requests, &responses)
	all := responses.String()
	lines := strings.SplitAfter(all, "\n")
	output := map[string]string{
		"none": all, "fails at the end": all, "never ends": all,
		"other version": strings.Replace(all, `"version":1`, `"version":2`, 1),
		"banner":        "starting\n" + all,
		"repeats":       lines[0] + lines[1] + lines[1],
		"stops short":   lines[0] + lines[1],
		"only greets":   lines[0],
		"swaps":         lines[0] + lines[2] + lines[1],
		"adds":          all + `{"id":"done","result":{}}` + "\n",
		"extra member":  strings.Replace(all, `{"id":"b"`, `{"agree":true,"id":"b"`, 1),
		"unterminated":  strings.TrimSuffix(all, "\n"),
		"long line":     lines[0] + strings.Repeat(" ", maxBytes-len(lines[1])) + lines[1] + lines[2] + lines[3],
		"too long":      lines[0] + strings.Repeat(" ", maxBytes-len(lines[1])+1) + lines[1],
		"wrong":         strings.Replace(all, `"value":3`, `"value":4`, 1),
	}[fault]
	_, _ = io.WriteString(os.Stdout, output)
	if fault == "never ends" || fault == "silent" {
		time.Sleep(time.Hour)
	}
	if fault == "fails at the end" {
		return 1
	}
	return 0
}

func TestDrive(t *testing.T) {
	c := load(t, tiny(nil, nil))
	for fault, want := range map[string]Outcome{
		"none": 0, "long line": 0, "other version": HandshakeMismatch, "repeats": DuplicateID, "stops short": MissingResponse,
		"adds": ExtraResponse, "swaps": ReorderedResponse, "banner": MalformedLine, "extra member": MalformedLine,
		"unterminated": MalformedLine, "too long": OversizedLine, "silent": ResponseTimeout, "never ends": ResponseTimeout,
		"says nothing": EarlyExit, "only greets": EarlyExit, "fails at the end": EarlyExit, "wrong": Disagreement,
	} {
		patience := time.Minute
		if want == ResponseTimeout {
			patience = 300 * time.Millisecond
		}
		var got Outcome
		results, err := c.Drive(t.Context(), []string{os.Args[0], adapterFlag, fault}, io.Discard, patience)
		if failure, ok := errors.AsType[*Failure](err); ok {
			got = failure.Outcome
		} else if len(results.Disagreements) > 0 {
			got = Disagreement
		}
		if got != want {
			t.Errorf("%s: got exit %d (%v), want %d", fault, got, err, want)
		}
	}
}

// The execution protocol judges agreement before clean termination.
func TestDisagreementOutranksAHang(t *testing.T) {
	c := load(t, tiny(nil, nil))
	a := &adapter{lines: make(chan line, len(c.Cases)+1), patience: time.Minute}
	for _, k := range c.Cases {
		a.lines <- line{message: map[string]any{"id": k.ID, "result": map[string]any{}}}
	}
	a.lines <- line{err: ResponseTimeout.errorf("it hangs")}
	if results, err := c.collect(t.Context(), a); err != nil || len(results.Disagreements) != len(c.Cases) {
		t.Errorf("got %v, %v", results, err)
	}
}

func TestServeRefuses(t *testing.T) {
	c := load(t, tiny(nil, nil))
	var hello strings.Builder
	_ = writeLine(&hello, c.handshake())
	const request = `{"id":"in no corpus","surface":"json.decode","input":{"text":"[7]"}}` + "\n"
	for requests, answered := range map[string]bool{
		hello.String() + request: true,
		request + request:        false,
		hello.String() + strings.Replace(request, "{", `{"expected":{},`, 1): false,
	} {
		var responses strings.Builder
		err := c.Serve(strings.NewReader(requests), &responses)
		if (err == nil) != answered || strings.Contains(responses.String(), `"value":[7]`) != answered {
			t.Errorf("%s: got %s, %v", requests, &responses, err)
		}
	}
}
