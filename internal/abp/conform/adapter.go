package conform

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/remit/remit/internal/abp/wire"
)

func (c *Corpus) handshake() wire.Object {
	return wire.Object{"protocol": formatPrefix + "execution", "version": 1, "corpus_digest": c.Digest, "registry_digest": c.RegistryDigest}
}

// Serve is the adapter's side of the execution protocol. It answers requests until they end.
func (c *Corpus) Serve(requests io.Reader, responses io.Writer) error {
	lines := newLineReader(requests)
	hello, err := lines.next()
	if err != nil {
		return fmt.Errorf("reading the handshake: %w", err)
	}
	// Our own view goes out even on a mismatch, so that the harness can name the fault.
	if err := writeLine(responses, c.handshake()); err != nil {
		return err
	}
	if !wire.Equal(hello, c.handshake()) {
		return HandshakeMismatch.errorf("the harness must open with %s", wire.Canonical(c.handshake()))
	}
	for {
		request, err := lines.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		id, hasID := request["id"].(string)
		surface, hasSurface := request["surface"].(string)
		members, hasInput := request["input"].(wire.Object)
		if !hasID || !hasSurface || !hasInput || len(request) != 3 {
			return MalformedLine.errorf("a request has exactly id, surface and input")
		}
		if err := writeLine(responses, wire.Object{"id": id, "result": c.Execute(surface, members)}); err != nil {
			return err
		}
	}
}

func writeLine(w io.Writer, message wire.Object) error {
	_, err := w.Write(append(wire.Canonical(message), '\n'))
	return err
}

// A lineReader reads one JSON object from each line.
type lineReader struct{ *bufio.Scanner }

func newLineReader(r io.Reader) lineReader {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, maxBytes)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n'); end >= 0 {
			return end + 1, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			return 0, nil, MalformedLine.errorf("the last line has no line break")
		}
		return 0, nil, nil
	})
	return lineReader{scanner}
}

// next returns io.EOF after the last line.
func (r lineReader) next() (wire.Object, error) {
	if !r.Scan() {
		if errors.Is(r.Err(), bufio.ErrTooLong) {
			return nil, OversizedLine.errorf("a line is longer than %d bytes", maxBytes)
		}
		return nil, cmp.Or(r.Err(), io.EOF)
	}
	v, _ := wire.Decode(r.Bytes(), roomy)
	message, ok := v.(wire.Object)
	if !ok {
		return nil, MalformedLine.errorf("a line is not one JSON object")
	}
	return message, nil
}
