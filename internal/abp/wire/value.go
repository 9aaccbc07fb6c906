package wire

import (
	"maps"
	"slices"
	"time"
)

// The two containers of a JSON value.
type (
	// Object is a JSON object.
	Object = map[string]any
	// Array is a JSON array.
	Array = []any
)

// Names returns a map's keys in code-point order, which makes "the first fault" well defined.
func Names[V any](members map[string]V) []string { return slices.Sorted(maps.Keys(members)) }

// Get returns the value at path if it is a T, and the zero T if it is not or is absent.
func Get[T any](v any, path ...string) T {
	for _, name := range path {
		object, _ := v.(Object)
		v = object[name]
	}
	value, _ := v.(T)
	return value
}

// Is reports whether v is a T.
func Is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

// Has reports whether object has the member, even as null.
func Has(object Object, name string) bool {
	_, ok := object[name]
	return ok
}

// Without returns a shallow copy of object that lacks the named members.
func Without(object Object, names ...string) Object {
	rest := make(Object, len(object))
	for name, value := range object {
		if !slices.Contains(names, name) {
			rest[name] = value
		}
	}
	return rest
}

// Strings returns v's items, if v is an array of strings.
func Strings(v any) ([]string, bool) {
	items, ok := v.(Array)
	texts := make([]string, len(items))
	for i := 0; ok && i < len(items); i++ {
		texts[i], ok = items[i].(string)
	}
	return texts, ok
}

// ArrayOf returns items as a JSON array, which is never nil.
func ArrayOf[T any](items []T) Array {
	array := make(Array, len(items))
	for i, item := range items {
		array[i] = item
	}
	return array
}

// Number returns v's value, if v is a number. Every decoded integer is an exact double.
func Number(v any) (float64, bool) {
	if integer, ok := v.(int64); ok {
		return float64(integer), true
	}
	float, ok := v.(float64)
	return float, ok
}

const timeLayout = "2006-01-02T15:04:05Z"

// ParseTime reads the protocol's one form of timestamp: UTC, in whole seconds.
func ParseTime(text string) (time.Time, bool) {
	t, err := time.Parse(timeLayout, text)
	return t, err == nil && FormatTime(t) == text
}

// FormatTime writes what ParseTime reads.
func FormatTime(t time.Time) string { return t.UTC().Format(timeLayout) }
