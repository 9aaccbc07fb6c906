package adapter

import (
	"errors"
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		`  python3   adapter.py `:            {"python3", "adapter.py"},
		`"C:\Program Files\node.exe" a\b.js`: {`C:\Program Files\node.exe`, `a\b.js`},
		`sh -c 'echo "$HOME"' ""`:            {"sh", "-c", `echo "$HOME"`, ""},
		`run --name="a b"c`:                  {"run", "--name=a bc"},
	} {
		if got, err := split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("split(%s) = %q, %v", line, got, err)
		}
	}
	for _, line := range []string{"", "  ", `go "version`, "no-such-adapter-program"} {
		if words, err := Command(line); err == nil {
			t.Errorf("Command(%q) = %q", line, words)
		}
	}
}

// FuzzReply holds that a line is a named breakdown, or the decision of the call that is waiting.
func FuzzReply(f *testing.F) {
	for _, line := range []string{`{"id":"a","status":"ok","decision":"allow"}`, `{"id":"a","status":"ok"}`, `{"id":"b"}`, `null`, `[`} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		reply, err := new(process).decode(line, "a")
		if err == nil {
			err = reply.answers(Message{Call: &Call{}})
		}
		_, named := errors.AsType[*Breakdown](err)
		if !named && (err != nil || reply.ID != "a" || reply.Status != Unsupported && reply.Decision == "") {
			t.Errorf("%+v, %v", reply, err)
		}
	})
}
