package meter

import (
	"math"
	"time"
)

// memory is in milliseconds. What happened that long ago counts about a third as much as the present.
const memory = 2 * window

// Share is the part of the recent time for which a condition has held. It starts at 0.
type Share struct {
	// share is as of the last change.
	share     float32
	holds     bool
	changedAt int64
}

// Set says whether the condition holds from now on.
func (s *Share) Set(now time.Time, holds bool) {
	if holds != s.holds {
		*s = Share{float32(s.Read(now)), holds, now.UnixMilli()}
	}
}

// Read returns a number from 0 to 1.
func (s Share) Read(now time.Time) float64 {
	past := math.Exp(-float64(max(now.UnixMilli()-s.changedAt, 0)) / memory)
	if s.holds {
		return 1 - past*(1-float64(s.share))
	}
	return past * float64(s.share)
}
