package store

import (
	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/storage/message"
)

const maxSpillFiles = 256

// A spillJob moves the oldest blocks of some subqueues to segments. It does not
// sync them: the journal has the messages until a checkpoint lists the segment.
type spillJob struct {
	store  *Store
	writes []spillWrite
	bytes  int
}

type spillWrite struct {
	copy     *Copy
	subqueue *subqueue
	segment  *segment
	offset   int64
	data     []byte
	ids      message.Range
	count    int
	// large is a last block, which is not copied: no pool can take its memory back.
	large block
}

func (j *spillJob) full() bool {
	return int64(j.bytes) >= j.store.options.Segment/4 || len(j.writes) == maxSpillFiles
}

// add copies the live messages of a subqueue's first blocks, as far as the job has room.
func (j *spillJob) add(c *Copy, l *subqueue, blocks int) {
	if blocks == 0 || j.full() {
		return
	}
	w := spillWrite{copy: c, subqueue: l, ids: l.blocks[0].ids}
	w.data = buffer.Get(min(c.memory, int(j.store.options.Segment/2)))
	if n := len(l.segments); n > 0 && !l.segments[n-1].sealed && l.segments[n-1].length < j.store.options.Segment {
		w.segment, w.offset = l.segments[n-1], l.segments[n-1].length
	} else {
		w.segment, w.data = j.store.newSegment(), appendSegmentHeader(w.data, c.queue)
	}
	w.segment.busy = true
	for i := 0; i < blocks && !j.full() && w.large.data == nil; i++ {
		b := &l.blocks[i]
		for ids, messages := range b.runs(&c.live) {
			if ids == b.ids && buffer.Large(len(messages)) {
				w.large = *b
			} else {
				w.data = appendBlock(w.data, w.segment.number, ids, messages)
			}
			w.count += ids.Len()
			j.bytes += len(messages)
		}
		b.sealed, w.ids.End = true, b.ids.End
	}
	j.writes = append(j.writes, w)
}

func (j *spillJob) run() {
	s := j.store
	s.diskFree = max(s.diskFree-int64(j.bytes), 0) // the next job may be chosen before the disk has been asked
	s.runJob(func() error {
		for _, w := range j.writes {
			// A segment's number never changes, so the worker may read it.
			pieces := [][]byte{w.data}
			if b := &w.large; b.data != nil {
				pieces = append(pieces, appendBlockHeader(nil, w.segment.number, b.ids, b.data), b.data)
			}
			if err := writeSegment(s.options.Directory, w.segment.number, w.offset, pieces...); err != nil {
				return err
			}
			s.writer.stepped.Store(true)
		}
		return nil
	}, func(failed bool) {
		for _, w := range j.writes {
			w.finish(failed)
		}
		s.checkDisk()
	})
}

func (w *spillWrite) finish(failed bool) {
	c, l, g := w.copy, w.subqueue, w.segment
	defer buffer.Put(w.data)
	g.busy = false
	if failed && w.offset == 0 {
		c.store.remove(g.number)
		return
	}
	if !failed {
		if w.offset == 0 {
			g.ids.First, l.segments = w.ids.First, append(l.segments, g)
		}
		g.ids.End, g.length, g.synced = w.ids.End, w.offset+int64(len(w.data)), false
		if g.stored += w.count; w.large.data != nil {
			g.length += int64(blockHeaderSize + len(w.large.data))
		}
		c.release(l, w.ids, func(message.Range) bool { return true })
	}
	c.reap(l, g.ids) // it may have died meanwhile
}
