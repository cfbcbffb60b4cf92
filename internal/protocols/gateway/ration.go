package gateway

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

const (
	stepsPerTurn = 1024
	// rationPause is about what those take, and as long again for other clients.
	rationPause = 10 * time.Millisecond
)

// A ration spreads steps over turns, where one event may call for any number of them.
type ration struct {
	loop *loop.Loop
	// taken counts the steps of the turn that began at turn.
	turn      time.Time
	taken     int
	postponed []func()
	timer     *loop.Timer
}

func (r *ration) left() int {
	if now := r.loop.Now(); !now.Equal(r.turn) {
		r.turn, r.taken = now, 0
	}
	return stepsPerTurn - r.taken
}

// allow takes a step, if this turn has one left.
func (r *ration) allow() bool {
	if r.left() == 0 {
		return false
	}
	r.taken++
	return true
}

// postpone has work go on in a later turn.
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
