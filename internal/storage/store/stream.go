package store

import (
	"slices"

	"github.com/warrenmq/warren/internal/storage/message"
)

// ReadRun is Read for the first of some live messages that lie together in memory. It returns at least one, and more only within a size.
// With together, those were all appended in the same millisecond.
func (c *Copy) ReadRun(ids message.Range, size int, together bool) (messages []byte, count int, ok bool) {
	l := c.subqueue(ids.First.Subqueue())
	l.streamed = true
	b := c.find(l, ids.First)
	if b == nil {
		return nil, 0, false
	}
	start := b.seek(ids.First)
	if !together && ids.End >= b.ids.End && len(b.data)-start <= size {
		return b.data[start:], int(b.ids.End - ids.First), true
	}
	end, appended := start, message.First(b.data[start:]).Appended()
	for ; count < ids.Len() && end < len(b.data); count++ {
		m := message.First(b.data[end:])
		if count > 0 && end+len(m)-start > size || together && m.Appended() != appended {
			break
		}
		end += len(m)
	}
	b.skipped, b.offset = b.skipped+count, end
	return b.data[start:end], count, true
}

// End is the offset after the last that a stream's final entries have added.
func (c *Copy) End() message.ID { return c.subqueue(0).next }

// Unreadable reports whether a message is known to be damaged.
func (c *Copy) Unreadable(id message.ID) bool {
	return slices.ContainsFunc(c.damaged, func(g *segment) bool {
		return !g.gone && g.damage != nil && g.damage.lost.Overlaps(message.One(id)) && blockWith(g.patches(), id) == nil
	})
}

// Tail finds the block or segment in which a stream's last bytes begin, and says how many of them it has. Its ids are empty if the stream has fewer.
func (c *Copy) Tail(bytes int64) (ids message.Range, size, within int64) {
	l := c.subqueue(0)
	for _, b := range slices.Backward(l.blocks) {
		if size = int64(len(b.data)); size >= bytes {
			return b.ids, size, bytes
		}
		bytes -= size
	}
	for _, g := range slices.Backward(l.segments) {
		if g.length >= bytes {
			return g.ids, g.length, bytes
		}
		bytes -= g.length
	}
	return message.Range{}, 0, 0
}
