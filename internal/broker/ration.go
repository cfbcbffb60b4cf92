package broker

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

const (
	stepsPerIteration = 1024
	// rationPause is about what those take, and as long again for other clients.
	rationPause = 10 * time.Millisecond
)

// A ration spreads steps over iterations, where one event may call for any number of them.
type ration struct {
	loop *loop.Loop
	// taken counts the steps of the iteration that began then.
	began     time.Time
	taken     int
	postponed []func()
	timer     *loop.Timer
}

func (r *ration) left() int {
	if now := r.loop.Now(); !now.Equal(r.began) {
		r.began, r.taken = now, 0
	}
	return stepsPerIteration - r.taken
}

// allow takes some steps, if this iteration has any left.
func (r *ration) allow(steps int) bool {
	if r.left() <= 0 {
		return false
	}
	r.taken += steps
	return true
}

// postpone has work go on in a later iteration.
func (r *ration) postpone(work func()) {
	if r.timer == nil {
		r.timer = r.loop.NewTimer(r.resume)
	}
	r.postponed = append(r.postponed, work)
	r.timer.Start(rationPause)
}

func (r *ration) resume() {
	for len(r.postponed) > 0 && r.left() > 0 {
		work := r.postponed[0]
		r.postponed[0], r.postponed = nil, r.postponed[1:]
		work()
	}
	if len(r.postponed) > 0 {
		r.timer.Start(rationPause)
	}
}
