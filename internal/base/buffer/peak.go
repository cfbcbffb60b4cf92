package buffer

import "time"

// peakLife is short, so that all the peaks of a process add up to no more than it has just handled.
const peakLife = 10 * time.Millisecond

// Peak is the largest of the recent sizes of some buffer. One that begins with as much room seldom has to move.
type Peak struct {
	size int
	at   time.Time
}

// Size is 0 after a pause.
func (p *Peak) Size(now time.Time) int {
	if now.Sub(p.at) > peakLife {
		return 0
	}
	return p.size
}

// Note takes the size that a buffer has reached.
func (p *Peak) Note(now time.Time, size int) { p.size, p.at = max(size, p.Size(now)*3/4), now }
