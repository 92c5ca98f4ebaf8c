//go:build unix

package modelserver

import (
	"os/exec"
	"syscall"
)

// startProcessGroup starts cmd in a new process group, with a shell that removes
// tempDirectory and kills the group when its input ends: when killGroup is
// called, or this program exits. A parent-death signal would miss the process in
// which Ollama runs the model. The group also does not receive a Ctrl-C that the program handles.
func startProcessGroup(cmd *exec.Cmd, tempDirectory string) (killGroup func(), err error) {
	supervisor := exec.Command("/bin/sh", "-c", `read _; /bin/rm -rf "$1"; kill -s KILL 0`, "sh", tempDirectory)
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := supervisor.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := supervisor.Start(); err != nil {
		return nil, err
	}
	killGroup = func() {
		input.Close()
		_ = supervisor.Wait() // it always exits by its own SIGKILL, which the whole group has then been sent
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: supervisor.Process.Pid}
	if err := cmd.Start(); err != nil {
		killGroup()
		return nil, err
	}
	return killGroup, nil
}
