package meter

import (
	"math"
	"testing"
	"time"
)

func TestShareFollowsTheRecentTime(t *testing.T) {
	var share Share
	now := time.Unix(1_000_000, 0)
	for _, percent := range []time.Duration{0, 25, 100, 60} {
		for range 600 {
			share.Set(now, true)
			share.Set(now.Add(percent*time.Millisecond), false)
			now = now.Add(100 * time.Millisecond)
		}
		if got := share.Read(now); math.Abs(100*got-float64(percent)) > 1 {
			t.Errorf("after a minute at %d%%: %v", percent, got)
		}
	}
}
