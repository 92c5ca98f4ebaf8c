package driver

import (
	"fmt"
	"os"
	"strings"
)

// getPeakMemory returns the peak resident set size in bytes. Getrusage is unsuitable,
// since its value starts at that of the parent process.
func getPeakMemory() (uint64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes uint64
	if _, err := fmt.Sscan(rest, &kilobytes); err != nil {
		return 0, fmt.Errorf("read VmHWM in /proc/self/status: %w", err)
	}
	return kilobytes << 10, nil
}
