//go:build !darwin

package devcluster

import (
	"fmt"
	"os"
	"strings"
)

// processName is empty if it cannot be learned.
func processName(pid int) string {
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(name))
}
