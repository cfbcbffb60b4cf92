package perf

import (
	"math"
	"math/bits"
	"time"
)

// Each power of two is cut into 2^precision buckets, so a bucket is under 1% wide.
const precision = 7

// histogram counts durations in constant space and time.
type histogram struct {
	buckets [(64 - precision) << precision]uint64
	total   uint64
	longest time.Duration
}

func (h *histogram) record(duration time.Duration) {
	value := uint64(max(duration, 0))
	shift := max(bits.Len64(value)-precision-1, 0)
	h.buckets[shift<<precision+int(value>>shift)]++
	h.total++
	h.longest = max(h.longest, duration)
}

func (h *histogram) add(other *histogram) {
	for index, count := range &other.buckets {
		h.buckets[index] += count
	}
	h.total, h.longest = h.total+other.total, max(h.longest, other.longest)
}

// percentile is the upper edge of the bucket that holds the given share.
func (h *histogram) percentile(share float64) time.Duration {
	rank, seen := uint64(math.Ceil(share*float64(h.total))), uint64(0)
	for index, count := range &h.buckets {
		if seen += count; seen >= rank {
			shift := max(index>>precision-1, 0)
			edge := uint64(index-shift<<precision+1)<<shift - 1
			return min(time.Duration(edge), h.longest)
		}
	}
	return h.longest
}

func (h *histogram) summary() *Latency {
	if h.total == 0 {
		return nil
	}
	return &Latency{
		Median: h.percentile(0.5), P90: h.percentile(0.9), P99: h.percentile(0.99), P999: h.percentile(0.999),
		Longest: h.longest,
	}
}
