package store

import (
	"iter"
	"slices"
	"sort"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A subqueue says where its messages' bytes are: the older in segments, the newer in memory.
type subqueue struct {
	id         message.Subqueue
	next, mark message.ID
	segments   []*segment
	blocks     []block
	windows    []*window
	loading    bool
	// streamed is set once readers, each in a place of its own, have used the windows.
	streamed bool
}

// A block is messages with consecutive ids, in memory.
type block struct {
	ids  message.Range
	data []byte
	// file is the journal file that has the block's journaled messages, or 0.
	file uint64
	// sealed blocks are on their way to a segment, and take no more messages.
	sealed bool
	// Where the last seek ended, so that reading in order never scans.
	skipped, offset int
}

// seek returns the offset of a message, or the block's length for ids.End.
func (b *block) seek(id message.ID) int {
	if id == b.ids.End {
		return len(b.data)
	}
	target := int(id - b.ids.First)
	if target < b.skipped {
		b.skipped, b.offset = 0, 0
	}
	for ; b.skipped < target; b.skipped++ {
		b.offset += len(message.First(b.data[b.offset:]))
	}
	return b.offset
}

// runs yields the stretches of the block that are in a set.
func (b *block) runs(set *message.Set) iter.Seq2[message.Range, []byte] {
	return func(yield func(message.Range, []byte) bool) {
		for ids := range set.Within(b.ids) {
			if start := b.seek(ids.First); !yield(ids, b.data[start:b.seek(ids.End)]) {
				return
			}
		}
	}
}

// findBlock returns the index of the first block that ends above id.
func findBlock(blocks []block, id message.ID) int {
	if len(blocks) == 0 || blocks[0].ids.End > id {
		return 0
	}
	return sort.Search(len(blocks), func(i int) bool { return blocks[i].ids.End > id })
}

func blockWith(blocks []block, id message.ID) *block {
	if i := findBlock(blocks, id); i < len(blocks) && blocks[i].ids.First <= id {
		return &blocks[i]
	}
	return nil
}

func (l *subqueue) findSegment(id message.ID) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].ids.End > id })
}

func (l *subqueue) all() message.Range { return message.Range{First: l.id.Start(), End: l.next} }

func (c *Copy) subqueue(id message.Subqueue) *subqueue {
	for _, l := range c.subqueues {
		if l.id == id {
			return l
		}
	}
	l := &subqueue{id: id, next: id.Start(), mark: id.Start()}
	c.subqueues = append(c.subqueues, l)
	return l
}

// Read returns a live message, which stays intact until the iteration ends.
// If the message is only on disk, Read starts to fetch it and reports false;
// the Observer's Readable follows. For one that is in the copy's Damage, nothing does.
func (c *Copy) Read(id message.ID) (message.Message, bool) {
	b := c.find(c.subqueue(id.Subqueue()), id)
	if b == nil {
		return nil, false
	}
	return message.First(b.data[b.seek(id):]), true
}

// find returns the block in memory that has a live message, or else starts to fetch it.
func (c *Copy) find(l *subqueue, id message.ID) *block {
	if b := blockWith(l.blocks, id); b != nil {
		return b
	}
	for _, w := range l.windows {
		if b := blockWith(w.blocks, id); b != nil {
			return b
		}
	}
	g := l.segments[l.findSegment(id)]
	if b := blockWith(g.patches(), id); b != nil {
		return b
	}
	if g.damage == nil || !g.damage.lost.Overlaps(message.One(id)) {
		c.load(l, g, id)
	}
	return nil
}

// Size is about how many bytes the live messages take. It takes those of one block or segment to be alike.
func (c *Copy) Size() (bytes int64) {
	for _, l := range c.subqueues {
		for _, g := range l.segments {
			bytes += g.length * int64(c.live.CountWithin(g.ids)) / int64(max(g.stored, 1))
		}
		for i := range l.blocks {
			b := &l.blocks[i]
			bytes += int64(len(b.data) * c.live.CountWithin(b.ids) / max(b.ids.Len(), 1))
		}
	}
	return bytes
}

// hold copies new messages to the end of a subqueue. A block never moves, so they get larger along an unbroken backlog.
func (c *Copy) hold(l *subqueue, ids message.Range, data []byte, file uint64) {
	room := len(data)
	if n := len(l.blocks); n > 0 && l.blocks[n-1].ids.End == ids.First {
		tail, limit := &l.blocks[n-1], c.store.options.Block
		if !tail.sealed && len(tail.data)+len(data) <= min(cap(tail.data), limit) && (file == 0 || tail.file == 0 || tail.file == file) {
			tail.ids.End, tail.data, tail.file = ids.End, append(tail.data, data...), max(tail.file, file)
			return
		}
		room = max(room, min(2*len(tail.data), c.memory/2, limit))
	}
	c.share(l, block{ids: ids, data: append(buffer.Get(room), data...), file: file})
}

// share puts a block at the end of a subqueue without a copy.
func (c *Copy) share(l *subqueue, b block) {
	l.blocks = append(l.blocks, b)
	c.charge(cap(b.data))
}

func (c *Copy) charge(bytes int) {
	c.memory += bytes
	c.store.memory.Add(int64(bytes))
}

// release frees the blocks within ids for which unneeded reports true.
func (c *Copy) release(l *subqueue, ids message.Range, unneeded func(message.Range) bool) {
	from := findBlock(l.blocks, ids.First)
	kept, to := from, from
	for ; to < len(l.blocks) && l.blocks[to].ids.First < ids.End; to++ {
		if b := &l.blocks[to]; unneeded(b.ids) {
			c.charge(-cap(b.data))
			c.shard.loop.Recycle(b.data)
		} else {
			l.blocks[kept] = *b
			kept++
		}
	}
	l.blocks = slices.Delete(l.blocks, kept, to)
}

// reap frees whatever within ids holds no live message any more.
func (c *Copy) reap(l *subqueue, ids message.Range) {
	if c.store.recovering() {
		return
	}
	dead := func(ids message.Range) bool { return !c.live.Overlaps(ids) }
	c.release(l, ids, dead)
	for _, w := range slices.Backward(l.windows) {
		if dead(w.ids) {
			c.shard.evict(w)
		}
	}
	from := l.findSegment(ids.First)
	kept, to := from, from
	for ; to < len(l.segments) && l.segments[to].ids.First < ids.End; to++ {
		if g := l.segments[to]; !g.busy && dead(g.ids) {
			c.discard(g)
		} else {
			l.segments[kept], c.unswept = g, true
			kept++
		}
	}
	l.segments = slices.Delete(l.segments, kept, to)
}

// discard deletes a dead segment's file, once recovery would know that it is dead.
func (c *Copy) discard(g *segment) {
	g.gone = true
	if !g.listed {
		c.remove(g.number)
		return
	}
	if !c.dropped {
		c.recordApplied()
	}
	c.removeAfterSync(g.number)
}
