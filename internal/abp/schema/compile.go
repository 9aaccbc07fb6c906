// Package schema is the protocol's bounded subset of JSON Schema 2020-12.
package schema

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/abp/wire"
)

// Dialect names the only dialect.
const Dialect = "https://json-schema.org/draft/2020-12/schema"

const (
	maxComplexity = 512
	depthWeight   = 4
)

// A Schema is a compiled schema, or a part of one.
type Schema struct {
	never    bool        // the schema false
	keywords wire.Object // as written, for those that need no compiling
	ref      *Schema
	shared   bool // some reference leads here
	types    []string
	required []string
	// enum and constant hold canonical forms.
	enum              map[string]bool
	constant          string
	properties        map[string]*Schema
	items, additional *Schema
	oneOf             []*Schema
}

type compiler struct {
	byPointer   map[string]*Schema
	cost, depth int
}

// Compile checks a schema document: its keywords and complexity, then its references.
//
// Complexity counts each subschema, keyword and branch of oneOf, each JSON value
// in a keyword that holds no schemas, and four for each step of the longest
// pointer to a subschema.
func Compile(document any) (*Schema, error) {
	if !isSchema(document) {
		return nil, wire.SchemaInvalidShape.At()
	}
	c := compiler{byPointer: map[string]*Schema{}}
	root, err := c.compile(document, "", 0)
	if err != nil {
		return nil, err
	}
	return root, c.link(root)
}

func isSchema(v any) bool { return wire.Is[bool](v) || wire.Is[wire.Object](v) }

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (c *compiler) compile(v any, pointer string, depth int) (*Schema, error) {
	if !isSchema(v) {
		return nil, wire.SchemaKeywordValueInvalid.At()
	}
	s := &Schema{never: v == false, keywords: wire.Get[wire.Object](v)}
	c.byPointer[pointer] = s
	c.depth = max(c.depth, depth)
	c.cost += 1 + len(s.keywords) + len(wire.Get[wire.Array](v, "oneOf"))
	for _, data := range wire.Without(s.keywords, "$defs", "properties", "items", "additionalProperties", "oneOf") {
		c.cost += countValues(data)
	}
	if c.cost+depthWeight*c.depth > maxComplexity {
		return nil, wire.SchemaComplexityExceeded.At()
	}
	for _, keyword := range wire.Names(s.keywords) {
		if err := c.keyword(s, keyword, pointer+"/"+keyword, depth+1); err != nil {
			return nil, wire.Inside(err, keyword)
		}
	}
	return s, nil
}

func countValues(v any) int {
	count := 1
	for _, item := range wire.Get[wire.Array](v) {
		count += countValues(item)
	}
	for _, member := range wire.Get[wire.Object](v) {
		count += countValues(member)
	}
	return count
}

func (c *compiler) keyword(s *Schema, keyword, pointer string, depth int) (err error) {
	value, valid := s.keywords[keyword], true
	switch keyword {
	case "$ref":
		var reference string
		if reference, valid = value.(string); valid && !strings.HasPrefix(reference, "#") {
			return wire.SchemaKeywordNotAllowed.At().Hintf("a reference stays in its document, and starts with #")
		}
	case "$defs":
		_, err = c.named(value, pointer, depth)
	case "properties":
		s.properties, err = c.named(value, pointer, depth)
	case "items":
		s.items, err = c.compile(value, pointer, depth)
	case "additionalProperties":
		s.additional, err = c.compile(value, pointer, depth)
	case "oneOf":
		s.oneOf, err = c.branches(value, pointer, depth)
	case "type":
		s.types, valid = typeNames(value)
	case "required":
		s.required, valid = distinctStrings(value)
	case "enum":
		s.enum, valid = map[string]bool{}, wire.Is[wire.Array](value)
		for _, item := range wire.Get[wire.Array](value) {
			s.enum[string(wire.Canonical(item))] = true
		}
	case "const":
		s.constant = string(wire.Canonical(value))
	case "minimum", "maximum":
		_, valid = wire.Number(value)
	case "minLength", "maxLength", "minItems", "maxItems":
		count, _ := wire.Number(value)
		valid = isInteger(value) && count >= 0
	default:
		return wire.SchemaKeywordNotAllowed.At()
	}
	if !valid {
		return wire.SchemaKeywordValueInvalid.At()
	}
	return err
}

func (c *compiler) named(v any, pointer string, depth int) (schemas map[string]*Schema, err error) {
	members, ok := v.(wire.Object)
	if !ok {
		return nil, wire.SchemaKeywordValueInvalid.At()
	}
	schemas = map[string]*Schema{}
	for _, name := range wire.Names(members) {
		if schemas[name], err = c.compile(members[name], pointer+"/"+pointerEscapes.Replace(name), depth+1); err != nil {
			return nil, wire.Inside(err, name)
		}
	}
	return schemas, nil
}

func (c *compiler) branches(v any, pointer string, depth int) (schemas []*Schema, err error) {
	items := wire.Get[wire.Array](v)
	if len(items) == 0 {
		return nil, wire.SchemaKeywordValueInvalid.At()
	}
	schemas = make([]*Schema, len(items))
	for i, item := range items {
		if schemas[i], err = c.compile(item, pointer+"/"+strconv.Itoa(i), depth+1); err != nil {
			return nil, wire.Inside(err, i)
		}
	}
	return schemas, nil
}

func distinctStrings(v any) ([]string, bool) {
	names, ok := wire.Strings(v)
	return names, ok && len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names)
}

func typeNames(v any) ([]string, bool) {
	if wire.Is[string](v) {
		v = wire.Array{v}
	}
	names, ok := distinctStrings(v)
	return names, ok && len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return types[name] == nil })
}

// link resolves every reference, used or not, and refuses a cycle that validation could enter.
func (c *compiler) link(root *Schema) error {
	for _, s := range c.byPointer {
		reference, ok := s.keywords["$ref"].(string)
		if !ok {
			continue
		}
		pointer, err := url.PathUnescape(reference[len("#"):])
		if s.ref = c.byPointer[pointer]; err != nil || s.ref == nil {
			return wire.SchemaRefUnresolvable.At()
		}
		s.ref.shared = true
	}
	if root.cyclic(map[*Schema]bool{}) {
		return wire.SchemaRefCycle.At()
	}
	return nil
}

// cyclic searches depth first. A schema that is in finished, and false there, is on the current path.
func (s *Schema) cyclic(finished map[*Schema]bool) bool {
	if done, seen := finished[s]; s == nil || seen {
		return seen && !done
	}
	finished[s] = false
	applied := slices.AppendSeq(append([]*Schema{s.ref, s.items, s.additional}, s.oneOf...), maps.Values(s.properties))
	finished[s] = !slices.ContainsFunc(applied, func(next *Schema) bool { return next.cyclic(finished) })
	return !finished[s]
}
