package perf

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestPercentilesAreAtMostOnePercentTooHigh(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h histogram
		samples := rapid.SliceOfN(rapid.Int64Min(0), 1, 300).Draw(t, "samples")
		for _, sample := range samples {
			h.record(time.Duration(sample))
		}
		slices.Sort(samples)
		summary := h.summary()
		for share, got := range map[float64]time.Duration{0.5: summary.Median, 0.9: summary.P90, 0.99: summary.P99, 0.999: summary.P999, 1: summary.Longest} {
			exact := time.Duration(samples[int(math.Ceil(share*float64(len(samples))))-1])
			if got < exact || got-exact > exact/100 || got > summary.Longest {
				t.Fatalf("share %v is %d, want %d", share, got, exact)
			}
		}
	})
}

func TestNoSamplesGiveNoLatency(t *testing.T) {
	if summary := new(histogram).summary(); summary != nil {
		t.Errorf("got %+v", summary)
	}
}
