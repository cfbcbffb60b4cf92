// Package fuzzing holds what the fuzz targets and the property tests of parsers share. .ci/fuzz runs the targets.
package fuzzing

import (
	"runtime"
	"testing"
)

// A few bytes may stand for a record of some hundred, in a slice that grows by doubling.
const bytesPerByte, slack = 2 << 10, 256 << 10

// Bounded fails the test if parse allocates out of proportion to the size of its input.
func Bounded(t testing.TB, size int, parse func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	parse()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(slack+bytesPerByte*size) {
		t.Fatalf("%d bytes of input allocate %d", size, allocated)
	}
}
