package host

import (
	"os"
	"os/exec"
	"syscall"
)

// inheritFiles passes in and out to cmd, and returns their handles in the child process.
func inheritFiles(cmd *exec.Cmd, in, out *os.File) (uintptr, uintptr) {
	handles := []syscall.Handle{syscall.Handle(in.Fd()), syscall.Handle(out.Fd())}
	for _, h := range handles {
		// Start reports a handle that cannot be inherited.
		_ = syscall.SetHandleInformation(h, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{AdditionalInheritedHandles: handles}
	return in.Fd(), out.Fd()
}
