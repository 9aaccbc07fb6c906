package scope

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is one JSON value in RFC 8785 form, so two are equal exactly when
// their texts are. It has been validated and has no white space, which lets
// its parts be sliced out rather than decoded.
type value string

func (v value) isObject() bool { return strings.HasPrefix(string(v), "{") }
func (v value) isArray() bool  { return strings.HasPrefix(string(v), "[") }

func (v value) asBool() (b, ok bool) { return v == "true", v == "true" || v == "false" }

func (v value) asNumber() (float64, bool) {
	if v == "" || v[0] != '-' && (v[0] < '0' || v[0] > '9') {
		return 0, false
	}
	number, err := strconv.ParseFloat(string(v), 64)
	return number, err == nil
}

func (v value) asString() (string, bool) {
	switch {
	case !strings.HasPrefix(string(v), `"`):
		return "", false
	case !strings.Contains(string(v), `\`):
		return string(v[1 : len(v)-1]), true
	}
	text, err := jsontext.AppendUnquote(nil, []byte(v))
	return string(text), err == nil
}

func stringValue(text string) value {
	quoted, _ := jsontext.AppendQuote(nil, []byte(text)) // fails only on invalid UTF-8, which it replaces
	return value(quoted)
}

// elements yields the elements of an array.
func (v value) elements() iter.Seq[value] {
	return func(yield func(value) bool) {
		for rest := v[1 : len(v)-1]; rest != ""; {
			var element value
			if element, rest = rest.cut(); !yield(element) {
				return
			}
		}
	}
}

// members yields the names and values of an object.
func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for rest := v[1 : len(v)-1]; rest != ""; {
			var key, member value
			key, rest = rest.cut()
			member, rest = rest.cut()
			if name, _ := key.asString(); !yield(name, member) {
				return
			}
		}
	}
}

// cut splits the inside of an array or object after its first value.
func (v value) cut() (first, rest value) {
	depth, quoted := 0, false
	for i := 0; i < len(v); i++ {
		switch c := v[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case depth == 0 && (c == ',' || c == ':'):
			return v[:i], v[i+1:]
		}
	}
	return v, ""
}

// A set holds distinct values in order.
type set []value

func newSet(array value) set {
	return slices.Clone(slices.Compact(slices.Sorted(array.elements())))
}

func (s set) has(v value, w *work) bool {
	_, found := slices.BinarySearch(s, v)
	return w.spend(len(v)) && found
}

func (s set) includes(other set, w *work) bool {
	return every(other, func(v value) bool { return s.has(v, w) })
}

func (s set) String() string {
	return "[" + join(s, ",", func(v value) string { return string(v) }) + "]"
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func join[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}
