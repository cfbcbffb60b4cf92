//go:build race

package allocations_test

import "math"

// The race detector has sync.Pool drop a quarter of its buffers, and rounds last through more timers.
func (cost) inThisBuild() cost { return cost{0.6, math.Inf(1)} }

// It also has a map's lookup copy a key of bytes, which allocates from 33 bytes on.
const queueName = "orders"
