//go:build !unix

package processgroup

import (
	"os"
	"os/exec"
)

// Isolate does nothing, because an interrupt reaches every process on the console.
func Isolate(*exec.Cmd) {}

// Terminate and Kill both kill only the process itself.
var Terminate, Kill = (*os.Process).Kill, (*os.Process).Kill
