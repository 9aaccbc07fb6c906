package setup

import (
	"os"
	"syscall"
)

var passedOn = []os.Signal{os.Interrupt, syscall.SIGTERM}

// passOn has nothing to do, because Windows tells every process on the console.
func passOn(*os.Process, os.Signal) {}
