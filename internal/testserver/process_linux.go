package testserver

import (
	"os"
	"os/exec"
	"syscall"
)

const nobodyID = 65534

// dropPrivileges returns a function that makes a command run in dir as a user other than
// root, since PostgreSQL refuses to run as root. It makes that user the owner of dir.
func dropPrivileges(dir string) (func(*exec.Cmd) *exec.Cmd, error) {
	if os.Geteuid() != 0 {
		return func(cmd *exec.Cmd) *exec.Cmd { return cmd }, nil
	}
	return func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Dir = dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobodyID, Gid: nobodyID}}
		return cmd
	}, os.Chown(dir, nobodyID, nobodyID)
}

// SignalOnParentExit makes cmd receive signal if this process dies, as it does when a test times out.
func SignalOnParentExit(cmd *exec.Cmd, signal os.Signal) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = signal.(syscall.Signal)
}
