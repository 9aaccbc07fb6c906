package cli

import "github.com/remit/remit/internal/harness/paymentsuite"

func init() { builtinSuites = append(builtinSuites, paymentsuite.Suite) }
