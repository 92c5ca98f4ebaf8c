//go:build !linux

package testserver

import (
	"os"
	"os/exec"
)

// dropPrivileges changes nothing: only Linux containers run tests as root.
func dropPrivileges(string) (func(*exec.Cmd) *exec.Cmd, error) {
	return func(cmd *exec.Cmd) *exec.Cmd { return cmd }, nil
}

// SignalOnParentExit does nothing: only Linux can signal a process when its parent dies.
func SignalOnParentExit(*exec.Cmd, os.Signal) {}
