//go:build unix

// Package processgroup signals a child process together with the processes that it
// starts, since killing only a launcher such as npx or go leaves those running.
package processgroup

import (
	"os"
	"os/exec"
	"syscall"
)

// Isolate makes cmd start in a new process group.
func Isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// Terminate sends SIGTERM to the group of p. It fails only if the group has exited.
func Terminate(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGTERM) }

// Kill sends SIGKILL to the group of p. It fails only if the group has exited.
func Kill(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGKILL) }
