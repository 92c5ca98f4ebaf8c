//go:build !windows

package host

import (
	"os"
	"os/exec"
)

// inheritFiles passes in and out to cmd, and returns their descriptors in the child process.
func inheritFiles(cmd *exec.Cmd, in, out *os.File) (uintptr, uintptr) {
	cmd.ExtraFiles = []*os.File{in, out}
	return 3, 4
}
