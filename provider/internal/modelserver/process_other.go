//go:build !(unix || windows)

package modelserver

import (
	"errors"
	"os/exec"
)

func startProcessGroup(*exec.Cmd, string) (func(), error) { return nil, errors.ErrUnsupported }
