package buffer

import (
	"testing"
	"time"
)

func TestAPeakOutlastsASmallSizeAndThenFades(t *testing.T) {
	var peak Peak
	now := time.Unix(1, 0)
	peak.Note(now, 1000)
	if peak.Note(now, 10); peak.Size(now) != 750 {
		t.Errorf("after one small size it is %d", peak.Size(now))
	}
	for range 20 {
		peak.Note(now, 10)
	}
	if peak.Size(now) != 10 {
		t.Errorf("after many it is %d", peak.Size(now))
	}
}

func TestAPauseEndsAPeak(t *testing.T) {
	var peak Peak
	now := time.Unix(1, 0)
	peak.Note(now, 1000)
	if now = now.Add(2 * peakLife); peak.Size(now) != 0 {
		t.Errorf("after a pause it is %d", peak.Size(now))
	}
	if peak.Note(now, 10); peak.Size(now) != 10 {
		t.Errorf("a small size brings it back to %d", peak.Size(now))
	}
}
