//go:build unix

package setup

import (
	"os"

	"golang.org/x/sys/unix"
)

var passedOn = []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2}

// passOn leaves out a signal that the terminal has sent to the agent already:
// many programs take a second Ctrl-C as the order to quit without cleaning up.
func passOn(agent *os.Process, received os.Signal) {
	if received == unix.SIGINT || received == unix.SIGQUIT {
		foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
		if group, _ := unix.Getpgid(agent.Pid); err == nil && foreground == group {
			return
		}
	}
	_ = agent.Signal(received) // it may have just ended
}
