//go:build !linux

package driver

import "runtime"

// getPeakMemory returns the total bytes that the Go runtime has obtained from the system.
func getPeakMemory() (uint64, error) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Sys, nil
}
