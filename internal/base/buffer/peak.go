package buffer

import "time"

// peakLife is short, so that all the peaks of a process add up to no more than it has just handled.
const peakLife = 10 * time.Millisecond

// Peak is the largest of the recent sizes of some buffer. One that begins with as much room seldom has to move.
type Peak struct {
	// Lasting keeps it through a pause, after which a node that was short of CPU has the most to do. It is for buffers of which a node has few.
	Lasting bool

	size int
	at   time.Time
}

// Size is 0 after a pause, unless the peak is Lasting.
func (p *Peak) Size(now time.Time) int {
	if !p.Lasting && now.Sub(p.at) > peakLife {
		return 0
	}
	return p.size
}

// Note takes the size that a buffer has reached.
func (p *Peak) Note(now time.Time, size int) {
	last := p.Size(now)
	if p.at = now; p.Lasting {
		p.size = max(size, last*15/16)
	} else {
		p.size = max(size, last*3/4)
	}
}
