package schema

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/remit/remit/internal/abp/wire"
)

var types = map[string]func(any) bool{
	"null":    func(v any) bool { return v == nil },
	"boolean": wire.Is[bool],
	"string":  wire.Is[string],
	"integer": isInteger,
	"number":  func(v any) bool { return wire.Is[int64](v) || wire.Is[float64](v) },
	"array":   wire.Is[wire.Array],
	"object":  wire.Is[wire.Object],
}

// isInteger goes by value, as JSON Schema does: 1.0 is an integer here, though not in a core member.
func isInteger(v any) bool {
	number, ok := wire.Number(v)
	return ok && number == math.Trunc(number)
}

// Validate returns the first fault of instance, in the protocol's order of keywords.
func (s *Schema) Validate(instance any) error { return s.validate(&place{value: instance}) }

// A place is a position in the instance. It remembers what each shared schema
// said of it, because references can reach one schema by exponentially many routes.
type place struct {
	value    any
	verdicts map[*Schema]error
	children map[any]*place
}

func (p *place) child(step, value any) *place {
	if p.children == nil {
		p.children = map[any]*place{}
	}
	if p.children[step] == nil {
		p.children[step] = &place{value: value}
	}
	return p.children[step]
}

func (s *Schema) validate(p *place) error {
	if s == nil {
		return nil
	}
	if !s.shared {
		return s.apply(p)
	}
	verdict, known := p.verdicts[s]
	if !known {
		verdict = s.apply(p)
		if p.verdicts == nil {
			p.verdicts = map[*Schema]error{}
		}
		p.verdicts[s] = verdict
	}
	return verdict
}

func (s *Schema) apply(p *place) error {
	if s.never {
		return wire.InvalidConstraint.At()
	}
	if err := s.ref.validate(p); err != nil {
		return err
	}
	if s.types != nil && !slices.ContainsFunc(s.types, func(name string) bool { return types[name](p.value) }) {
		return wire.InvalidType.At()
	}
	if !s.admits(p.value) {
		return wire.InvalidConstraint.At()
	}
	if err := s.descend(p); err != nil {
		return err
	}
	matches := 0
	for _, branch := range s.oneOf {
		if branch.validate(p) == nil {
			matches++
		}
	}
	if s.oneOf != nil && matches != 1 {
		return wire.InvalidCardinality.At().Hintf("%d branches of oneOf match, and exactly one must", matches)
	}
	return nil
}

// admits applies the keywords that constrain a value as a whole.
func (s *Schema) admits(v any) bool {
	if s.enum != nil || s.constant != "" {
		form := string(wire.Canonical(v))
		if s.enum != nil && !s.enum[form] || s.constant != "" && s.constant != form {
			return false
		}
	}
	if text, ok := v.(string); ok {
		return s.within(float64(utf8.RuneCountInString(text)), "minLength", "maxLength")
	}
	number, ok := wire.Number(v)
	return !ok || s.within(number, "minimum", "maximum")
}

func (s *Schema) within(measure float64, least, most string) bool {
	low, hasLow := wire.Number(s.keywords[least])
	high, hasHigh := wire.Number(s.keywords[most])
	return (!hasLow || measure >= low) && (!hasHigh || measure <= high)
}

func (s *Schema) descend(p *place) error {
	switch v := p.value.(type) {
	case wire.Object:
		return s.members(p, v)
	case wire.Array:
		if !s.within(float64(len(v)), "minItems", "maxItems") {
			return wire.InvalidCardinality.At()
		}
		for i := 0; s.items != nil && i < len(v); i++ {
			if err := s.items.validate(p.child(i, v[i])); err != nil {
				return wire.Inside(err, i)
			}
		}
	}
	return nil
}

func (s *Schema) members(p *place, object wire.Object) error {
	for _, name := range s.required {
		if !wire.Has(object, name) {
			return wire.Inside(wire.MissingRequiredField.At(), name)
		}
	}
	names := wire.Names(object)
	for _, name := range names {
		if property := s.properties[name]; property != nil {
			if err := property.validate(p.child(name, object[name])); err != nil {
				return wire.Inside(err, name)
			}
		}
	}
	for _, name := range names {
		if s.additional == nil || s.properties[name] != nil {
			continue
		}
		if s.additional.never {
			return wire.Inside(wire.UnknownMember.At().Hintf("the schema allows no such member"), name)
		}
		if err := s.additional.validate(p.child(name, object[name])); err != nil {
			return wire.Inside(err, name)
		}
	}
	return nil
}
