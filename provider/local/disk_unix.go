//go:build darwin || dragonfly || freebsd || linux

package local

import "syscall"

// getFreeSpace returns the bytes that this user can write in directory.
func getFreeSpace(directory string) (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(directory, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the types differ between systems
}
