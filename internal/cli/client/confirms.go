package client

// spanPerWindow is how many windows the newest publish may run ahead of the
// oldest unconfirmed one. Queues confirm independently, so one slow queue
// leaves a gap behind many later confirms.
const spanPerWindow = 64

// confirms counts confirmed publishes, which may be confirmed in any order.
type confirms struct {
	window uint64
	// floor is the tag up to which all are confirmed.
	floor uint64
	count uint64
	// early is a ring that marks the confirmed tags above floor.
	early []bool
}

func newConfirms(window int) *confirms {
	return &confirms{window: uint64(window), early: make([]bool, window*spanPerWindow)}
}

// limit is the highest tag that may be published now.
func (c *confirms) limit() uint64 {
	return min(c.count+c.window, c.floor+uint64(len(c.early)))
}

// add records a confirm for a tag that is at most limit.
func (c *confirms) add(tag uint64, multiple bool) {
	first := max(tag, c.floor+1)
	if multiple {
		first = c.floor + 1
	}
	for next := first; next <= tag; next++ {
		if mark := c.mark(next); !*mark {
			*mark = true
			c.count++
		}
	}
	for mark := c.mark(c.floor + 1); *mark; mark = c.mark(c.floor + 1) {
		*mark = false
		c.floor++
	}
}

func (c *confirms) mark(tag uint64) *bool { return &c.early[tag%uint64(len(c.early))] }
