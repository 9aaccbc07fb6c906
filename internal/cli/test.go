package cli

import "github.com/remit/remit/internal/harness"

// builtinSuites are the suites that exercise remit itself. Each is added by its own test_NAME.go.
var builtinSuites []harness.Suite
