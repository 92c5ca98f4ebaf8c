//go:build unix

package mcp

import (
	"os"

	"golang.org/x/sys/unix"
)

// inheritedVariables are the environment variables that a subprocess inherits from this program.
var inheritedVariables = []string{"HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"}

// redirectStdout returns the original standard output, and redirects descriptor 1 to standard
// error. That also redirects C code, child processes and copies of os.Stdout.
func redirectStdout() (out *os.File, restore func(), err error) {
	fd, err := unix.FcntlInt(1, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, nil, err
	}
	out = os.NewFile(uintptr(fd), "stdout")
	if err := unix.Dup2(2, 1); err != nil {
		out.Close()
		return nil, nil, err
	}
	return out, func() {
		_ = unix.Dup2(fd, 1) // cannot fail: both descriptors are open
		out.Close()
	}, nil
}
