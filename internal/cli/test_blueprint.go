package cli

import "github.com/remit/remit/internal/harness/blueprintsuite"

func init() { builtinSuites = append(builtinSuites, blueprintsuite.Suite) }
