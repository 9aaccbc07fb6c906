package pin

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Change is one field that differs. Old or New is absent for a field that was added or removed.
type Change struct {
	Field string         `json:"field"`
	Old   jsontext.Value `json:"old,omitzero"`
	New   jsontext.Value `json:"new,omitzero"`
}

func (c Change) String() string {
	switch {
	case c.Old == nil:
		return fmt.Sprintf("%s: added %s", c.Field, c.New)
	case c.New == nil:
		return fmt.Sprintf("%s: removed %s", c.Field, c.Old)
	}
	return fmt.Sprintf("%s: %s → %s", c.Field, c.Old, c.New)
}

// Diff lists the fields in which two listings differ.
func Diff(pinned, seen Listing) []Change { return diff("", pinned.Descriptor, seen.Descriptor) }

func diff(field string, before, after jsontext.Value) (changes []Change) {
	if bytes.Equal(before, after) {
		return nil
	}
	var older, newer map[string]jsontext.Value
	if before.Kind() != '{' || after.Kind() != '{' || json.Unmarshal(before, &older) != nil || json.Unmarshal(after, &newer) != nil {
		return []Change{{Field: field, Old: before, New: after}}
	}
	if field != "" {
		field += "."
	}
	either := maps.Clone(older)
	maps.Copy(either, newer)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		changes = append(changes, diff(field+name, older[name], newer[name])...)
	}
	return changes
}
