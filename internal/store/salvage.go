package store

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
)

// A checkpoint is all that the journal has of a backlog, so one bad batch could cost every segment.
// After damage, recovery therefore takes in the segments that no checkpoint lists.

// A stray is such a segment, up to its last intact block.
type stray struct {
	segment
	queue ident.Queue
	held  message.Set
}

func (c *Copy) noteReplayed(ranges ...message.Range) {
	if c.store.recovering() {
		for _, ids := range ranges {
			c.replayed.Add(ids)
		}
	}
}

// unlisted returns the numbers of the segment files that no copy lists.
func (s *Store) unlisted(names []string) (numbers []uint64) {
	listed := map[uint64]bool{}
	for _, c := range s.copies {
		for _, l := range c.lanes {
			for _, g := range l.segments {
				listed[g.number] = true
			}
		}
	}
	for _, name := range names {
		if number, ok := fileNumber(segmentPrefix, name); ok && !listed[number] {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// salvage refuses an unlisted segment of a newer format, and makes use of the others if the journal is damaged.
func (s *Store) salvage(names []string, oldest uint64) error {
	var strays []*stray
	for _, number := range s.unlisted(names) {
		if err := s.checkSegment(&segment{number: number, length: segmentHeaderSize}); err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		if !s.journalDamaged {
			continue
		}
		if found, err := s.readStray(number); err != nil {
			return err
		} else if found.held.Len() > 0 {
			strays = append(strays, found)
		}
	}
	if !s.journalDamaged {
		return nil
	}
	for _, c := range s.copies {
		c.Finalize(c.log.Last.Index) // as Distrust will; a stray may have those messages too
	}
	slices.SortStableFunc(strays, func(a, b *stray) int { return cmp.Compare(a.ids.First, b.ids.First) })
	for _, found := range strays {
		s.Copy(found.queue).adopt(found, oldest)
	}
	for _, c := range s.copies {
		c.countGaps(oldest == 1)
	}
	return nil
}

func (s *Store) readStray(number uint64) (*stray, error) {
	found := &stray{segment: segment{number: number, listed: true, sealed: true}}
	data, err := readSegment(s.options.Directory, number, math.MaxInt64)
	if found.queue = segmentQueue(data); err != nil || found.queue == 0 {
		return found, err
	}
	for found.length = segmentHeaderSize; ; {
		place, size := findBlockIn(data, number, found.length, message.Range{First: found.ids.End, End: math.MaxUint64})
		if size == 0 {
			return found, nil
		}
		_, ids := parseBlockHeader(data[place.offset:])
		found.held.Add(ids)
		found.ids, found.length, found.stored = message.Range{First: found.held.First(), End: ids.End}, place.offset+size, found.held.Len()
	}
}

// adopt revives the stray's messages of which the journal says nothing. Some may have been acked in what is lost.
func (c *Copy) adopt(found *stray, oldest uint64) {
	l := c.lane(found.ids.First.Lane())
	span := message.Range{First: l.id.Start(), End: found.ids.End}
	if n := len(l.segments); n > 0 {
		span.First = l.segments[n-1].ids.End
	}
	// A lane's segments do not overlap, and have all of its live messages up to their end.
	known := c.live.Common(&found.held)
	if found.ids.First < span.First || c.live.CountWithin(span) != known.Len() {
		return
	}
	revived := found.held.Clone()
	revived.RemoveAll(&c.replayed)
	c.live.AddAll(&revived)
	c.journaled.AddAll(&revived)
	c.replayed.Add(span)
	l.segments, l.next = append(l.segments, &found.segment), max(l.next, span.End)
	c.since = oldest // so that a checkpoint lists it before the evidence of damage retires
}

// countGaps counts as lost the ids that a lane has passed and nothing accounts for. Transient messages leave such gaps too.
func (c *Copy) countGaps(fromStart bool) {
	for _, l := range c.lanes {
		span := l.all()
		for first := range c.replayed.Within(span) {
			if !fromStart {
				span.First = first.First
			}
			c.lost += span.Len() - c.replayed.CountWithin(span)
			break
		}
	}
}

// TakeLoss returns, once, how many messages recovery has lost of a queue's copy.
// Damage in the journal that leaves no trace of any counts as one for the node.
func (s *Store) TakeLoss(queue ident.Queue) (count int) {
	if c := s.copies[queue]; c != nil {
		count, c.lost = c.lost, 0
	}
	if s.untracedLoss {
		count, s.untracedLoss = 1, false
	}
	return count
}
