package cli

import "github.com/remit/remit/internal/harness/proxysuite"

func init() { builtinSuites = append(builtinSuites, proxysuite.Suite) }
