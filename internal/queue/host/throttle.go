package host

import (
	"slices"
	"sync"
	"time"
)

// maxMovingCatchUps leaves the other slots to repairs.
const maxMovingCatchUps = 2

// catchUps are the node's copies that are being filled, on any shard. Of another shard's backup it reads only moving.
type catchUps struct {
	mutex sync.Mutex
	// queued ones wait for their turn.
	running, queued []*backup
	// freeAt is when all that has been sent for moves would have gone at the set rate.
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
	h, c := b.owner.host, &b.owner.host.catchUps
	if !b.moving() || b.chasing {
		return false
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.freeAt.Sub(h.loop.Now()) > moveBurst || slices.ContainsFunc(c.running, func(other *backup) bool { return !other.moving() })
}

func (b *backup) charge(bytes int) {
	h, c := b.owner.host, &b.owner.host.catchUps
	if !b.moving() || b.chasing || h.MoveRate == 0 {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if now := h.loop.Now(); c.freeAt.Before(now) {
		c.freeAt = now
	}
	c.freeAt = c.freeAt.Add(time.Duration(bytes) * time.Second / time.Duration(h.MoveRate))
}

// enter gives a copy a slot, or else reports false and puts it in line.
func (c *catchUps) enter(b *backup, inLine bool) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case slices.Contains(c.running, b):
	case c.hasRoom(b):
		c.running, c.queued = append(c.running, b), slices.DeleteFunc(c.queued, func(other *backup) bool { return other == b })
	case inLine:
		return false
	default:
		c.queued = append(c.queued, b)
		return false
	}
	return true
}

// leave returns the copy that gets the slot, repairs first, or nil.
func (c *catchUps) leave(b *backup) (next *backup) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	same := func(other *backup) bool { return other == b }
	if !slices.Contains(c.running, b) {
		c.queued = slices.DeleteFunc(c.queued, same)
		return nil
	}
	c.running = slices.DeleteFunc(c.running, same)
	i := max(slices.IndexFunc(c.queued, func(other *backup) bool { return !other.moving() }), 0)
	if len(c.queued) == 0 || !c.hasRoom(c.queued[i]) {
		return nil
	}
	next = c.queued[i]
	c.running, c.queued = append(c.running, next), slices.Delete(c.queued, i, i+1)
	return next
}

func (c *catchUps) has(b *backup) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Contains(c.running, b)
}

func (c *catchUps) hasRoom(b *backup) bool {
	moving := 0
	for _, other := range c.running {
		if other.moving() {
			moving++
		}
	}
	return len(c.running) < maxCatchUps && (!b.moving() || moving < maxMovingCatchUps)
}
