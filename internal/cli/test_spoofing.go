package cli

import "github.com/remit/remit/internal/harness/spoofingsuite"

func init() { builtinSuites = append(builtinSuites, spoofingsuite.Suite) }
