// Package schemas holds the JSON Schemas of the files that people write, for editors.
package schemas

import _ "embed"

// Policy is the schema of remit.yaml.
//
//go:embed policy.schema.json
var Policy string

// Scope is the schema of a scope file.
//
//go:embed scope.schema.json
var Scope string
