package store

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/store/driver"
)

// Key names a row. Keys are comparable.
type Key struct{ encoded string }

// table returns the name of the key's table. Errors name no more of a key,
// whose parts are users' text.
func (k Key) table() string {
	name, _, _ := strings.Cut(k.encoded, endOfPart)
	return name
}

// Table is a named set of rows whose values are the JSON form of V.
type Table[V any] string

// Row is the place of one value, which may be absent.
type Row[V any] struct{ Key }

// Key returns the row with these parts, which may be any text. Different parts
// name different rows.
func (t Table[V]) Key(parts ...string) Row[V] {
	var buffer [256]byte
	key := append(appendPart(buffer[:0], string(t)), endOfPart...)
	for _, part := range parts {
		key = append(appendPart(key, part), endOfPart...)
	}
	return Row[V]{Key{string(key)}}
}

// A part ends with byte 0, and byte 1 escapes. So keys sort by their parts, and
// the keys with some leading parts form one range.
const (
	endOfPart  = "\x00"
	escape     = 1
	digestMark = 3
	// longPart is the length beyond which a digest stands for a part: an index can't hold more.
	longPart = 128
)

func appendPart(key []byte, part string) []byte {
	if len(part) > longPart {
		digest := sha256.Sum256([]byte(part))
		return base64.RawURLEncoding.AppendEncode(append(key, escape, digestMark), digest[:])
	}
	if isPlain(part) {
		return append(key, part...)
	}
	for _, b := range []byte(part) {
		if b <= escape {
			key = append(key, escape, b+1)
		} else {
			key = append(key, b)
		}
	}
	return key
}

func isPlain(part string) bool {
	return len(part) <= longPart && strings.IndexByte(part, 0) < 0 && strings.IndexByte(part, escape) < 0
}

// indexable returns the form in which text is stored for lookup.
func indexable(text string) string {
	if isPlain(text) {
		return text
	}
	return string(appendPart(nil, text))
}

// Get returns the row's value, as the transaction has left it so far.
func (r Row[V]) Get(tx *Tx) (V, bool) {
	value, found, err := r.decode(tx.get(r.Key))
	tx.fail(err)
	return value, found
}

// Put sets the row's value. Pruning may remove it after expires; the zero time keeps it for ever.
func (r Row[V]) Put(tx *Tx, value V, expires time.Time) {
	// Invalid UTF-8 in a value becomes U+FFFD. It must not make a revocation fail.
	data, err := json.Marshal(&value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		tx.fail(fmt.Errorf("store: encoding a row of table %q: %w", r.table(), err))
		return
	}
	tx.put(driver.Row{Key: r.encoded, Value: data, Expires: driver.At(expires)})
}

// Delete removes the row, if it is there.
func (r Row[V]) Delete(tx *Tx) { tx.put(driver.Row{Key: r.encoded}) }

// Load reads the row outside any transaction.
func (r Row[V]) Load(ctx context.Context, s *Store) (V, bool, error) {
	rows, err := s.driver.Rows(ctx, r.encoded, successor(r.encoded), 1)
	if err != nil || len(rows) == 0 {
		return *new(V), false, err
	}
	return r.decode(rows[0].Value)
}

func (r Row[V]) decode(data []byte) (V, bool, error) {
	if data == nil {
		return *new(V), false, nil
	}
	var value V
	if err := json.Unmarshal(data, &value); err != nil {
		return *new(V), false, fmt.Errorf("store: a row of table %q is damaged: %w", r.table(), err)
	}
	return value, true, nil
}

// Scan streams the values of the rows whose leading parts are these, in the
// order of their keys. It is not a snapshot. It ends at the first error.
func (t Table[V]) Scan(ctx context.Context, s *Store, prefix ...string) iter.Seq2[V, error] {
	first := t.Key(prefix...)
	end := strings.TrimSuffix(first.encoded, endOfPart) + "\x01"
	return func(yield func(V, error) bool) {
		from := first.encoded
		rows := stream(func() ([]driver.Row, error) {
			page, err := s.driver.Rows(ctx, from, end, pageSize)
			if len(page) > 0 {
				from = successor(page[len(page)-1].Key)
			}
			return page, err
		})
		for row, err := range rows {
			var value V
			if err == nil {
				value, _, err = first.decode(row.Value)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}

// successor returns the least string that is greater than key.
func successor(key string) string { return key + "\x00" }
