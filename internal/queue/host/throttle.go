package host

import (
	"slices"
	"time"
)

// maxMovingCatchUps leaves the other slots to repairs.
const maxMovingCatchUps = 2

// A throttle spreads the bytes that a node sends for moves over time.
type throttle struct {
	// freeAt is when all that has been sent would have gone at the set rate.
	freeAt time.Time
}

// moveBurst is how far a node may run ahead of its rate. It outlasts the tick that wakes it again.
const moveBurst = 2 * watchInterval

// moving reports whether the queue has enough copies in sync without this one, which is then no repair.
// That holds for the destination of a move, even a cancelled one, until the queue loses a copy.
func (b *backup) moving() bool {
	record := b.owner.record
	return len(record.InSync) >= b.owner.host.Catalog.WantedCopies(record)
}

// yields reports whether a move must wait, for a repair or for its rate. Once it
// is chasing, publishers go at its speed, so then it waits for nothing.
func (b *backup) yields() bool {
	h := b.owner.host
	return b.moving() && !b.chasing &&
		(h.throttle.freeAt.Sub(h.loop.Now()) > moveBurst || slices.ContainsFunc(h.catchUps, func(other *backup) bool { return !other.moving() }))
}

func (b *backup) charge(bytes int) {
	if h, now := b.owner.host, b.owner.host.loop.Now(); b.moving() && !b.chasing && h.MoveRate > 0 {
		if h.throttle.freeAt.Before(now) {
			h.throttle.freeAt = now
		}
		h.throttle.freeAt = h.throttle.freeAt.Add(time.Duration(bytes) * time.Second / time.Duration(h.MoveRate))
	}
}

// hasRoom reports whether a copy may begin to catch up.
func (h *Host) hasRoom(b *backup) bool {
	moving := 0
	for _, other := range h.catchUps {
		if other.moving() {
			moving++
		}
	}
	return len(h.catchUps) < maxCatchUps && (!b.moving() || moving < maxMovingCatchUps)
}
