package store

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/disk"
	"github.com/warrenmq/warren/internal/loop"
	"github.com/warrenmq/warren/internal/message"
)

const (
	scrubInterval = 24 * time.Hour
	// scrubRate is in bytes a second.
	scrubRate = 32 << 20
)

// The scrubber reads every segment at each boot and then daily, so that damage is found while another copy is whole.
type scrubber struct {
	worker  loop.Worker
	timer   *loop.Timer
	left    []segmentPlace
	started bool
	began   time.Time
	damaged int
}

func (s *Store) startScrubbing() {
	if k := &s.scrubber; !k.started {
		k.started, k.worker, k.timer = true, s.loop.NewWorker(), s.loop.NewTimer(s.scrubNext)
		s.beginScrub()
	}
}

func (s *Store) beginScrub() {
	k := &s.scrubber
	for _, c := range s.copiesWhere(func(*Copy) bool { return true }) {
		for _, l := range c.lanes {
			for _, g := range l.segments {
				k.left = append(k.left, segmentPlace{c, l, g})
			}
		}
	}
	k.began, k.damaged = s.loop.Now(), 0
	k.timer.Reset(0)
}

func (s *Store) scrubNext() {
	k := &s.scrubber
	if k.left = slices.DeleteFunc(k.left, func(next segmentPlace) bool { return next.segment.gone }); len(k.left) == 0 {
		s.options.Log.Debug("the scrub is done", "damaged_segments", k.damaged, "took", s.loop.Now().Sub(k.began))
		s.loop.After(scrubInterval, func() {
			// Recovery has read the journal. Since then memory has had all that is in it, so it is enough to write that anew.
			s.journal.roll()
			s.noteActivity()
			s.beginScrub()
		})
		return
	}
	c, g := k.left[0].copy, k.left[0].segment
	k.left = k.left[1:]
	number, length, ids := g.number, g.length, g.ids
	var lost []message.Range
	var err error
	k.worker.Submit(func() { lost, err = verifySegment(s.options.Directory, number, length, ids) }, func() {
		k.timer.Reset(time.Duration(length) * time.Second / scrubRate)
		if err != nil && !g.gone {
			k.damaged++
			c.noteScrubbed(g, lost, err)
		}
	})
}

func (c *Copy) noteScrubbed(g *segment, lost []message.Range, err error) {
	s := c.store
	if g.sealed = true; !errors.Is(err, ErrDamaged) {
		s.noteUnreadable(c, err)
		return
	}
	c.noteDamaged(g, lost...)
	if lost = slices.DeleteFunc(lost, func(ids message.Range) bool { return !c.live.Overlaps(ids) }); len(lost) == 0 {
		s.options.Log.Warn("a segment is damaged where it holds no live message", "queue_id", uint64(c.queue), "error", err)
	}
	for _, ids := range lost {
		s.observer.Damaged(c.queue, ids, err)
	}
}

// verifySegment returns the first fault, and the stretches of ids that no intact block holds because of any.
func verifySegment(directory disk.Directory, number uint64, length int64, ids message.Range) (lost []message.Range, err error) {
	name := fileName(segmentPrefix, number)
	data, err := readSegment(directory, number, length)
	if errors.Is(err, fs.ErrNotExist) {
		return []message.Range{ids}, damage(directory.Path(name), "the file is missing")
	} else if err != nil {
		return nil, err
	}
	err = checkSegmentHeader(directory.Path(name), data)
	for offset, next := int64(segmentHeaderSize), ids.First; offset < length; {
		place, size := findBlockIn(data, number, offset, message.Range{First: next, End: ids.End})
		if size == 0 {
			place = blockPlace{ids.End, length}
		}
		if place.offset > offset {
			if lost = append(lost, message.Range{First: next, End: place.id}); err == nil {
				err = damage(directory.Path(name), "the block at offset %d is cut short or fails its checksum", offset)
			}
		}
		if offset = place.offset + size; size > 0 {
			_, held := parseBlockHeader(data[place.offset:])
			next = held.End
		}
	}
	return lost, err
}
