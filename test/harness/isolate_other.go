//go:build !linux

package harness

import "testing"

// Isolate skips the test, because only Linux has network namespaces.
func Isolate(t *testing.T, _ func() string, _ func(prepared string)) {
	t.Skip("needs a network namespace")
}
