package broker

// confirms follows the publishes whose outcome the client must learn: all of
// them in confirm mode, and otherwise the mandatory ones. Tags count those from 1.
type confirms struct {
	enabled bool
	// offset is the last tag before confirm mode, so a tag's sequence number is tag-offset.
	offset uint64
	// window[start:] has the tags after flushed.
	window  []tracked
	start   int
	flushed uint64
	// finished lists the tags whose last queue has answered since the last flush.
	finished []uint64
}

type tracked struct {
	queues          int32
	outcome         Outcome
	mandatory, told bool
}

func (c *confirms) last() uint64 { return c.flushed + uint64(len(c.window)-c.start) }

func (c *confirms) at(tag uint64) *tracked { return &c.window[c.start+int(tag-c.flushed-1)] }

func (c *confirms) enable() {
	if !c.enabled {
		c.enabled, c.offset = true, c.last()
	}
}

func (c *confirms) track(queues int, mandatory bool) uint64 {
	c.window = append(c.window, tracked{queues: int32(queues), mandatory: mandatory})
	return c.last()
}

// fail notes that a message was not stored, and reports whether to return it now. The first cause holds.
func (c *confirms) fail(tag uint64, outcome Outcome) bool {
	t := c.at(tag)
	if t.outcome != Stored {
		return false
	}
	t.outcome = outcome
	return t.mandatory
}

// answer counts one queue's answer for consecutive tags.
func (c *confirms) answer(first uint64, count int) {
	for tag := first; tag < first+uint64(count); tag++ {
		t := c.at(tag)
		if t.queues--; t.queues == 0 {
			c.finished = append(c.finished, tag)
		}
	}
}

// flush tells the outcomes that are known, and returns how many tags it has forgotten.
//
// A count above one is for a multiple confirm, which covers all up to its
// sequence number. It never spans another outcome: some clients would overwrite that.
func (c *confirms) flush(tell func(sequence uint64, count int, outcome Outcome)) int {
	before := c.flushed
	var sequence uint64
	var count int
	var outcome Outcome
	endRun := func() {
		if count > 0 {
			tell(sequence, count, outcome)
		}
		count = 0
	}
	for ; c.start < len(c.window) && c.window[c.start].queues == 0; c.start++ {
		t := c.window[c.start]
		if c.flushed++; t.outcome != outcome {
			endRun()
			outcome = t.outcome
		}
		if !t.told && c.enabled && c.flushed > c.offset {
			sequence, count = c.flushed-c.offset, count+1
		}
	}
	endRun()
	for _, tag := range c.finished {
		if tag > c.flushed && c.enabled && tag > c.offset {
			c.at(tag).told = true
			tell(tag-c.offset, 1, c.at(tag).outcome)
		}
	}
	if c.finished = c.finished[:0]; 2*c.start >= len(c.window) {
		c.window, c.start = c.window[:copy(c.window, c.window[c.start:])], 0
	}
	if len(c.window) == 0 && cap(c.window)+cap(c.finished) > 8192 {
		c.window, c.finished = nil, nil
	}
	return int(c.flushed - before)
}
