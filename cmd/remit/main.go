// Remit decides the actions that agents take for someone else, and tests that
// such a gate holds. Run "remit help" for its commands.
package main

import (
	"os"

	"github.com/remit/remit/internal/cli"
)

func main() { os.Exit(cli.Main()) }
