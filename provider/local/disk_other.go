//go:build !(darwin || dragonfly || freebsd || linux || windows)

package local

import "errors"

func getFreeSpace(string) (int64, error) { return 0, errors.ErrUnsupported }
