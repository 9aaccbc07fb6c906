package storetest

import (
	"os"
	"syscall"
	"testing"
)

const crashSignal = syscall.SIGQUIT

// nobody is the kernel's unprivileged user and group.
const nobody = 65534

// account is who runs the server, which refuses to run as root. Its zero value is the current user.
type account struct{ credential *syscall.Credential }

func serverAccount(testing.TB) account {
	if os.Geteuid() != 0 {
		return account{}
	}
	return account{&syscall.Credential{Uid: nobody, Gid: nobody}}
}

func (a account) own(paths ...string) error {
	if a.credential == nil {
		return nil
	}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			return err
		}
	}
	return nil
}

// attributes also ends the server if the test's process is killed.
func (a account) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: a.credential, Pdeathsig: crashSignal}
}
