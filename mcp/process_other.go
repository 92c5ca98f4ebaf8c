//go:build !unix

package mcp

import (
	"os"
)

// inheritedVariables are the environment variables that a subprocess inherits from this program.
var inheritedVariables = []string{
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATH", "PATHEXT", "PROCESSOR_ARCHITECTURE",
	"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
}

// redirectStdout returns the original standard output, and sets os.Stdout to standard error.
func redirectStdout() (out *os.File, restore func(), err error) {
	out, os.Stdout = os.Stdout, os.Stderr
	return out, func() { os.Stdout = out }, nil
}
