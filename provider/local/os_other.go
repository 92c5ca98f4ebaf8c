//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd || windows)

package local

import (
	"errors"
	"io"
)

// Local models are unsupported on other systems. This stub lets package provider compile there.

func tryLock(string) (io.Closer, error) { return nil, errors.ErrUnsupported }
