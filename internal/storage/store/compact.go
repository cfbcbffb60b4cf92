package store

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
)

type segmentPlace struct {
	copy     *Copy
	subqueue *subqueue
	segment  *segment
}

// findSparse lists the segments that are at least half dead and have not
// changed since the last sweep; one that is being consumed will go by itself.
// It also lists the damaged ones, and reports whether another sweep might find more.
func (s *Store) findSparse() (again bool) {
	for _, c := range s.copiesWhere(func(c *Copy) bool { return c.unswept }) {
		c.unswept = false
		for _, l := range c.subqueues {
			for _, g := range l.segments {
				if g.damage != nil {
					if !slices.ContainsFunc(g.damage.lost.Ranges(), c.live.Overlaps) {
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

// compact replaces a segment with one that has only its live messages, its patches among them. Done follows whatever the result.
func (s *Store) compact(place segmentPlace, done func()) {
	c, l, old := place.copy, place.subqueue, place.segment
	if old.gone {
		done()
		s.maintenance.Schedule()
		return
	}
	g := s.newSegment()
	g.ids, g.sealed, g.mended, old.busy = old.ids, true, old.damage != nil, true
	job := rewrite{from: segment{number: old.number, length: old.length, ids: old.ids}, to: g.number, queue: c.queue, patches: slices.Clone(old.patches())}
	for ids := range c.live.Within(old.ids) {
		job.live.Add(ids)
	}
	if old.damage != nil {
		job.lost = old.damage.lost.Clone()
	}
	s.runJob(func() error { return job.run(s.options.Directory) }, func(failed bool) {
		defer done()
		if old.busy = false; failed || job.length == 0 || !c.live.Overlaps(old.ids) {
			s.remove(g.number)
			if c.reap(l, old.ids); !failed && !old.gone {
				c.noteInspected(old, old.ids, &job.found)
			}
			return
		}
		g.length, g.stored = job.length, job.written.Len()
		l.segments[l.findSegment(old.ids.First)] = g
		c.inheritDamage(segmentPlace{c, l, g}, old, &job.written)
		if old.gone = true; !old.listed {
			s.remove(old.number)
			return
		}
		c.obsolete = append(c.obsolete, old.number)
		s.checkpoint([]*Copy{c}, 0, false, func() {})
	})
}

// A rewrite is a job that copies a segment's live messages to a new file.
type rewrite struct {
	from    segment
	to      uint64
	queue   ident.Queue
	patches []block
	// lost is the part of live that is known to be unreadable.
	live, lost message.Set

	found   inspection
	written message.Set
	// length stays 0 if the job has met new damage, and has written nothing.
	length int64
}

func (r *rewrite) run(directory disk.Directory) (err error) {
	if r.found, err = inspectSegment(directory, r.from.number, r.from.length, r.from.ids); err != nil {
		return err
	}
	var runs []block
	take := func(b block) {
		for ids, messages := range b.runs(&r.live) {
			runs = append(runs, block{ids: ids, data: messages})
			r.written.Add(ids)
		}
		r.live.Remove(b.ids)
	}
	for _, at := range r.found.blocks {
		take(r.found.block(at))
	}
	for _, patch := range r.patches {
		take(patch)
	}
	if r.live.RemoveAll(&r.lost); r.live.Len() > 0 {
		return nil
	}
	slices.SortFunc(runs, compareBlocks)
	out := appendSegmentHeader(nil, r.queue)
	defer func() { buffer.Put(out) }()
	for _, run := range runs {
		out = appendBlock(out, r.to, run.ids, run.data)
	}
	r.length = int64(len(out))
	return writeSegment(directory, r.to, 0, out)
}
