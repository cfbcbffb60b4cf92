package store

import (
	"slices"

	"github.com/warrenmq/warren/internal/buffer"
	"github.com/warrenmq/warren/internal/disk"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
)

type segmentPlace struct {
	copy    *Copy
	lane    *lane
	segment *segment
}

// findSparse lists the segments that are at least half dead and have not
// changed since the last sweep; one that is being consumed will go by itself.
// It also lists the damaged ones, and reports whether another sweep might find more.
func (s *Store) findSparse() (again bool) {
	for _, c := range s.copiesWhere(func(c *Copy) bool { return c.unswept }) {
		c.unswept = false
		for _, l := range c.lanes {
			for _, g := range l.segments {
				if g.damaged {
					if !slices.ContainsFunc(g.lost.Ranges(), c.live.Overlaps) {
						s.sweeper.sparse = append(s.sweeper.sparse, segmentPlace{c, l, g})
					}
					continue
				}
				live := c.live.CountWithin(g.ids)
				if 2*live > g.stored || g.length <= int64(s.options.Block) {
					continue
				}
				if live == g.liveAtSweep {
					s.sweeper.sparse = append(s.sweeper.sparse, segmentPlace{c, l, g})
				} else {
					g.liveAtSweep, c.unswept, again = live, true, true
				}
			}
		}
	}
	return again
}

// compactNext replaces a sparse segment with one that has only its live messages.
func (s *Store) compactNext() {
	next := s.sweeper.sparse[0]
	s.sweeper.sparse = s.sweeper.sparse[1:]
	c, l, old := next.copy, next.lane, next.segment
	if old.gone {
		s.maintenance.Schedule()
		return
	}
	var live message.Set
	for ids := range c.live.Within(old.ids) {
		live.Add(ids)
	}
	g := s.newSegment()
	g.ids, g.stored, g.sealed, old.busy = old.ids, live.Len(), true, true
	from, queue := segment{number: old.number, length: old.length, ids: old.ids}, c.queue
	s.runJob(func() (err error) {
		g.length, err = rewrite(s.options.Directory, &from, queue, g.number, &live)
		return err
	}, func(failed bool) {
		if old.busy = false; failed || !c.live.Overlaps(old.ids) {
			s.remove(g.number)
			c.reap(l, old.ids)
			return
		}
		l.segments[l.findSegment(old.ids.First)], old.gone = g, true
		if !old.listed {
			s.remove(old.number)
			return
		}
		c.obsolete = append(c.obsolete, old.number)
		s.checkpoint([]*Copy{c}, 0, false, func() {})
	})
}

// rewrite passes over damage, and fails if that has taken a live message.
func rewrite(directory disk.Directory, from *segment, queue ident.Queue, number uint64, live *message.Set) (int64, error) {
	data, err := readSegment(directory, from.number, from.length)
	if err != nil {
		return 0, err
	}
	out, count := appendSegmentHeader(nil, queue), 0
	defer func() { buffer.Put(out) }()
	for offset, left := int64(segmentHeaderSize), from.ids; ; {
		place, size := findBlockIn(data, from.number, offset, left)
		if size == 0 {
			break
		}
		offset = place.offset + size
		b := block{data: data[place.offset+blockHeaderSize : offset]}
		_, b.ids = parseBlockHeader(data[place.offset:])
		for ids, messages := range b.runs(live) {
			out, count = appendBlock(out, number, ids, messages), count+ids.Len()
		}
		left.First = b.ids.End
	}
	if count != live.Len() {
		return 0, damage(directory.Path(fileName(segmentPrefix, from.number)), "%d of its %d live messages are intact", count, live.Len())
	}
	return int64(len(out)), writeSegment(directory, number, 0, out)
}
