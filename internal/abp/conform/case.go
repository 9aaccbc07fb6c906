package conform

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/remit/remit/internal/abp/schema"
	"github.com/remit/remit/internal/abp/wire"
)

// A Case is one input, and what the corpus expects of it.
type Case struct {
	ID, Surface, Class string
	Input, Expected    wire.Object
	tamper             wire.Object
}

var classes = strings.Fields(`valid boundary_near exact_bound maximum_plus_one
	invalid_encoding invalid_duplicate invalid_type invalid_constraint invalid_cardinality unknown_member
	tamper_meaningful_byte digest_mismatch signature_invalid revision_above_max revision_below_min
	required_field_unsupported required_field_not_covered
	extension_unknown_critical extension_unknown_optional_roundtrip extension_criticality_conflict
	extension_schema_unavailable extension_deprecated_retained
	bound_widening_operational bound_widening_protected forbidden_portable_value compatibility_range_rejected binding_stale
	federation_state_unmappable federation_terminal_conflict audience_mismatch terminal_equivocation`)

// The corpus's own documents are described in the protocol's schema dialect.
var (
	indexSchema = compiled(func() wire.Object {
		return closed(wire.Object{
			"format":            wire.Object{"const": formatPrefix + "corpus-index"},
			"protocol_revision": integer(1),
			"total_cases":       integer(0),
			"corpus_digest":     typed("string"),
			"registry_digest":   typed("string"),
			"applicability":     typed("object"),
			"files":             listOf(closed(wire.Object{"path": typed("string"), "sha256_base64url": typed("string"), "cases": integer(0)})),

			"public_key_fingerprints": listOf(typed("string")),
			"bool_extra":              typed("boolean"),
			"float_extra":             typed("number"),
			"null_extra":              typed("null"),
		}, "bool_extra", "float_extra", "null_extra")
	})
	caseFileSchema = compiled(func() wire.Object {
		return closed(wire.Object{
			"format": wire.Object{"const": formatPrefix + "cases"},
			"cases": listOf(closed(wire.Object{
				"id":       wire.Object{"type": "string", "minLength": int64(1)},
				"surface":  wire.Object{"enum": wire.ArrayOf(wire.Names(surfaces))},
				"class":    wire.Object{"enum": wire.ArrayOf(classes)},
				"input":    typed("object"),
				"expected": typed("object"),
				"tamper": closed(wire.Object{
					"base_case":  typed("string"),
					"byte_index": integer(0),
					"xor":        wire.Object{"type": "integer", "minimum": int64(1), "maximum": int64(255)},
					"target":     wire.Object{"enum": wire.Array{"input.text", "input.entry", "input.base64url"}},
				}, "target"),
			}, "tamper")),
		})
	})
)

func typed(name string) wire.Object        { return wire.Object{"type": name} }
func integer(least int64) wire.Object      { return wire.Object{"type": "integer", "minimum": least} }
func listOf(items wire.Object) wire.Object { return wire.Object{"type": "array", "items": items} }

func closed(properties wire.Object, optional ...string) wire.Object {
	required := wire.ArrayOf(wire.Names(wire.Without(properties, optional...)))
	return wire.Object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func compiled(document func() wire.Object) func() *schema.Schema {
	return sync.OnceValue(func() *schema.Schema {
		s, err := schema.Compile(document())
		if err != nil {
			panic(err)
		}
		return s
	})
}

func isSidecar(name string) bool { return path.Dir(name) == "raw" && path.Ext(name) == ".raw" }

// readFile checks one file of a corpus, and returns its cases, if it is a file of cases.
func readFile(name string, data []byte) (cases []Case, err error) {
	if isSidecar(name) {
		return nil, nil
	}
	dir, _, _ := strings.Cut(name, "/")
	if path.Ext(name) != ".json" || dir != "cases" && dir != "schemas" && dir != "vectors" {
		return nil, errors.New("a corpus has no place for such a file")
	}
	v, err := wire.Decode(data, roomy)
	if err != nil || dir != "cases" {
		return nil, err
	}
	if err := caseFileSchema().Validate(v); err != nil {
		return nil, err
	}
	for _, k := range wire.Get[wire.Array](v, "cases") {
		cases = append(cases, Case{
			ID: wire.Get[string](k, "id"), Surface: wire.Get[string](k, "surface"), Class: wire.Get[string](k, "class"),
			Input: wire.Get[wire.Object](k, "input"), Expected: wire.Get[wire.Object](k, "expected"), tamper: wire.Get[wire.Object](k, "tamper"),
		})
	}
	return cases, nil
}

// Case returns the case with the given id.
func (c *Corpus) Case(id string) (Case, bool) {
	i, found := slices.BinarySearchFunc(c.Cases, id, func(k Case, id string) int { return cmp.Compare(k.ID, id) })
	if !found {
		return Case{}, false
	}
	return c.Cases[i], true
}

// sidecar returns the raw file that an input names, if it also has its hash.
func (c *Corpus) sidecar(members wire.Object) ([]byte, bool) {
	name := wire.Get[string](members, "raw_file")
	data, ok := c.files[name]
	return data, ok && isSidecar(name) && fileHash(data) == members["sha256_base64url"]
}

func (c *Corpus) checkCases(wire.Object) error {
	used := map[string]bool{}
	for i, k := range c.Cases {
		if i > 0 && k.ID == c.Cases[i-1].ID {
			return wire.CorpusCaseIDDuplicate.At().Hintf("two cases have the id %s", k.ID)
		}
		if err := cmp.Or(c.checkInput(k), checkExpected(k), c.checkTamper(k)); err != nil {
			return wire.CorpusCaseInvalid.At().Hintf("%s: %v", k.ID, err)
		}
		used[wire.Get[string](k.Input, "raw_file")] = true
	}
	for _, name := range wire.Names(c.files) {
		if isSidecar(name) && !used[name] {
			return wire.CorpusCaseInvalid.At().Hintf("no case uses %s", name)
		}
	}
	return nil
}

func (c *Corpus) checkInput(k Case) error {
	if extra := wire.Without(k.Input, strings.Fields(surfaces[k.Surface].inputs)...); len(extra) > 0 {
		return fmt.Errorf("%s takes no input %q", k.Surface, wire.Names(extra)[0])
	}
	if _, bound := c.sidecar(k.Input); wire.Has(k.Input, "raw_file") && !bound {
		return errors.New("its raw file is missing, or has another hash")
	}
	return nil
}

// denialFields are what a denial has beside its code, on the surfaces where it has more.
var denialFields = map[string]string{"reconcile": "subject", "signature.verify": "strict_signature"}

func checkExpected(k Case) error {
	fields := surfaces[k.Surface].fields
	if k.Expected["verdict"] == "invalid" {
		fields = "code " + denialFields[k.Surface]
	}
	if extra := wire.Without(k.Expected, strings.Fields("verdict "+fields)...); len(extra) > 0 {
		return fmt.Errorf("it expects %q, which no such result has", wire.Names(extra)[0])
	}
	switch verdict := k.Expected["verdict"]; {
	case verdict == "valid" && len(k.Expected) > 1:
		return nil
	case verdict != "invalid":
		return errors.New("it must expect a denial, or a valid result with at least one field")
	case wire.Code(wire.Get[string](k.Expected, "code")).Meaning() == "":
		return errors.New("it expects no code of the protocol")
	case k.Surface == "reconcile" && !wire.Is[wire.Array](k.Expected["subject"]):
		return errors.New("it expects no subject")
	}
	return nil
}

// checkTamper requires a case that claims to be another with one byte changed to be just that.
func (c *Corpus) checkTamper(k Case) error {
	if k.tamper == nil {
		return nil
	}
	member := strings.TrimPrefix(cmp.Or(wire.Get[string](k.tamper, "target"), "input.text"), "input.")
	bytesOf := func(k Case) []byte {
		text := wire.Get[string](k.Input, member)
		if member != "base64url" {
			return []byte(text)
		}
		data, _ := wire.ParseBase64(text)
		return data
	}
	base, _ := c.Case(k.tamper["base_case"].(string))
	derived, at := bytesOf(base), k.tamper["byte_index"].(int64)
	if at < int64(len(derived)) {
		if derived[at] ^= byte(k.tamper["xor"].(int64)); slices.Equal(derived, bytesOf(k)) {
			return nil
		}
	}
	return errors.New("its bytes are not those of its base case with the stated change")
}
