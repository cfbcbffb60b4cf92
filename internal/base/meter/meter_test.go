package meter_test

import (
	"math"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/meter"
)

func TestRateFollowsTheEventsAndEnds(t *testing.T) {
	var counter meter.Counter
	now := time.UnixMilli(1_000_123)
	for step := range 2000 {
		now = now.Add(10 * time.Millisecond)
		if counter.Add(now, 3); step >= 500 && math.Abs(counter.Read(now).Rate-300) > 2 {
			t.Fatalf("step %d: %+v, want 300 a second", step, counter.Read(now))
		}
	}
	if got := counter.Read(now.Add(5 * time.Second)); got != (meter.Reading{Total: 6000}) {
		t.Fatalf("5 s after the last event: %+v", got)
	}
	now = now.Add(time.Minute)
	if counter.Set(now, 1000); counter.Read(now).Total != 1000 || counter.Read(now).Rate >= 0 {
		t.Fatalf("a falling level: %+v", counter.Read(now))
	}
}
