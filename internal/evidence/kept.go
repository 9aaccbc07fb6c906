package evidence

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/scope"
)

// A keptScope judges the arguments that a log keeps of a call to one tool. The
// log leaves out unconstrained arguments, and strips URLs of their secrets.
type keptScope struct {
	// whole requires only the arguments that are kept.
	whole scope.Scope
	// stripped also lacks each constraint that might refuse a URL for having been stripped.
	stripped scope.Scope
	err      error
}

func (c *chain) keptScope(tool string) *keptScope {
	kept, ok := c.kept.Load(tool)
	if !ok {
		claims := c.parsed().claims
		leaf := claims[len(claims)-1].Scope
		whole, wholeErr := relax(leaf, tool, func([]byte) bool { return false })
		stripped, strippedErr := relax(leaf, tool, seesSecrets)
		kept, _ = c.kept.LoadOrStore(tool, &keptScope{whole, stripped, cmp.Or(wholeErr, strippedErr)})
	}
	return kept.(*keptScope)
}

// allows is unsure of a call that is in scope only if a URL had the right secrets.
func (k *keptScope) allows(tool string, args []byte) (unsure bool, err error) {
	if k.err != nil {
		return false, k.err
	}
	if err = k.whole.Allows(tool, args); err != nil && bytes.Contains(args, []byte("://")) {
		return true, k.stripped.Allows(tool, args)
	}
	return false, err
}

// seesSecrets reports whether a constraint's answer may turn on a URL's query,
// fragment or user information. If it names no such part and excludes nothing, it can't.
func seesSecrets(constraint []byte) bool {
	return bytes.ContainsAny(constraint, "?#@") ||
		bytes.Contains(constraint, []byte(`"not_one_of"`)) || bytes.Contains(constraint, []byte(`"path_containment"`))
}

// relax returns the scope of one tool in which wildcards, and the constraints that drop picks, allow any value or none.
func relax(s scope.Scope, tool string, drop func(constraint []byte) bool) (scope.Scope, error) {
	const wildcard, optionalWildcard = `{"constraint_type":"wildcard"}`, `{"constraint_type":"wildcard","optional":true}`
	text, err := s.MarshalJSON()
	var tools map[string]map[string]jsontext.Value
	if err = cmp.Or(err, json.Unmarshal(text, &tools)); err != nil {
		return scope.Scope{}, err
	}
	arguments := tools[tool]
	for name, constraint := range arguments {
		if name != "*" && (string(constraint) == wildcard || drop(constraint)) {
			arguments[name] = jsontext.Value(optionalWildcard)
		}
	}
	if text, err = json.Marshal(map[string]any{tool: arguments}); err != nil {
		return scope.Scope{}, err
	}
	return scope.Parse(text)
}
