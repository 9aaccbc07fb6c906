package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/abp/wire"
)

func validate(document, instance string) error {
	d, err := wire.Decode([]byte(document), wire.Maximum)
	if err != nil {
		return err
	}
	s, err := Compile(d)
	if err != nil {
		return err
	}
	v, err := wire.Decode([]byte(instance), wire.Maximum)
	if err != nil {
		return err
	}
	return s.Validate(v)
}

var keywordCases = []struct {
	document, good, bad string
	code                wire.Code
}{
	{`{"type":["integer","null"]}`, `null`, `1.5`, wire.InvalidType},
	{`{"type":"number","minimum":1.5,"maximum":2}`, `2`, `1`, wire.InvalidConstraint},
	{`{"maximum":2}`, `"3"`, `2.5`, wire.InvalidConstraint},
	{`{"enum":[{"a":1,"b":2}]}`, `{"b":2.0,"a":1}`, `{"a":1}`, wire.InvalidConstraint},
	{`{"const":null}`, `null`, `false`, wire.InvalidConstraint},
	{`{"minLength":1,"maxLength":1}`, `"😀"`, `""`, wire.InvalidConstraint},
	{`{"minItems":1,"items":{"type":"string"}}`, `["a"]`, `[]`, wire.InvalidCardinality},
	{`{"items":false}`, `[]`, `[1]`, wire.InvalidConstraint},
	{`{"required":["a"],"properties":{"b":false}}`, `{"a":null}`, `{"b":1}`, wire.MissingRequiredField},
	{`{"properties":{"b":{"type":"string"}},"additionalProperties":false}`, `{"b":""}`, `{"a":1,"b":1}`, wire.InvalidType},
	{`{"additionalProperties":false}`, `{}`, `{"a":1}`, wire.UnknownMember},
	{`{"additionalProperties":{"type":"null"}}`, `{"a":null}`, `{"a":1}`, wire.InvalidType},
	{`{"oneOf":[{"type":"integer"},{"minimum":0}]}`, `-1`, `1`, wire.InvalidCardinality},
	{`{"$defs":{"a/b c":{"minimum":1}},"$ref":"#/$defs/a~1b%20c","type":"string"}`, `""`, `0`, wire.InvalidConstraint},
}

func TestKeywords(t *testing.T) {
	for _, c := range keywordCases {
		if err := validate(c.document, c.good); err != nil {
			t.Errorf("%s refuses %s: %v", c.document, c.good, err)
		}
		if err := validate(c.document, c.bad); wire.CodeOf(err) != c.code {
			t.Errorf("%s on %s: got %v, want %s", c.document, c.bad, err, c.code)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	branches := func(n int) string { return `{"oneOf":[{"const":null}` + strings.Repeat(",false", n-1) + `]}` }
	for document, want := range map[string]wire.Code{
		`[]`:                                   wire.SchemaInvalidShape,
		`{"items":{"pattern":"a"}}`:            wire.SchemaKeywordNotAllowed,
		`{"$schema":"` + Dialect + `"}`:        wire.SchemaKeywordNotAllowed,
		`{"type":"text"}`:                      wire.SchemaKeywordValueInvalid,
		`{"required":["a","a"]}`:               wire.SchemaKeywordValueInvalid,
		`{"minItems":-1}`:                      wire.SchemaKeywordValueInvalid,
		`{"oneOf":[]}`:                         wire.SchemaKeywordValueInvalid,
		`{"properties":{"a":1}}`:               wire.SchemaKeywordValueInvalid,
		`{"$ref":"other.json#"}`:               wire.SchemaRefUnresolvable,
		`{"const":{},"$ref":"#/const"}`:        wire.SchemaRefUnresolvable,
		`{"items":{"$ref":"#"}}`:               wire.SchemaRefCycle,
		`{"$defs":{"a":{"$ref":"#/$defs/a"}}}`: wire.SchemaRefCycle,
		branches(252):                          "",
		branches(253):                          wire.SchemaComplexityExceeded,
	} {
		if err := validate(document, `null`); wire.CodeOf(err) != want {
			t.Errorf("%.60s: got %v, want %q", document, err, want)
		}
	}
}

// Without its memory of verdicts, this would take 2^50 steps.
func TestSharedSchemasAreAppliedOnce(t *testing.T) {
	definitions := `"d50":true`
	for i := range 50 {
		definitions += fmt.Sprintf(`,"d%d":{"oneOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	if err := validate(`{"$ref":"#/$defs/d0","$defs":{`+definitions+`}}`, `1`); wire.CodeOf(err) != wire.InvalidCardinality {
		t.Errorf("got %v", err)
	}
}

func FuzzValidate(f *testing.F) {
	for _, c := range keywordCases {
		f.Add(c.document, c.bad)
	}
	f.Fuzz(func(t *testing.T, document, instance string) {
		if err := validate(document, instance); err != nil && wire.CodeOf(err).Meaning() == "" {
			t.Errorf("undeclared error %v", err)
		}
	})
}
