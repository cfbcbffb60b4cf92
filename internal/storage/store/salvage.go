package store

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A checkpoint is all that the journal has of a backlog, so one bad batch could cost every segment.
// After damage, recovery therefore takes in the segments that no checkpoint lists.

// A stray is such a segment, up to its last intact block.
type stray struct {
	segment
	queue ident.Queue
	// persistent is the part of held that publishers wanted on disk.
	held, persistent message.Set
	// vital is set if it, or a later stray of its subqueue, has a safe message that the journal lacks.
	vital bool
}

// replay is what recovery has learned of a copy.
type replay struct {
	// told has the ids whose fate the journal has told. The doubtful ones among them may be other messages on another copy, or were only inferred.
	told, doubtful message.Set
}

func (c *Copy) replayed() *replay {
	if c.replay == nil {
		c.replay = &replay{}
	}
	return c.replay
}

func (c *Copy) noteReplayed(ranges ...message.Range) {
	if c.store.recovering() {
		for _, ids := range ranges {
			c.replayed().told.Add(ids)
		}
	}
}

// keepAccounts keeps what replay has told, unless an earlier run had distrusted the copy, since checkpoints then hide what was lost.
func (c *Copy) keepAccounts() {
	if r := c.replayed(); !c.distrusted() {
		r.told.RemoveAll(&r.doubtful)
		c.accounted = &r.told
	}
}

func (c *Copy) distrusted() bool { return c.log.Partial && c.log.Last.Index == 0 }

// Accounted returns the ids of committed messages that the copy holds, or knows to have left the queue.
func (c *Copy) Accounted() message.Set {
	switch {
	case !c.distrusted():
		return c.Extent()
	case c.accounted != nil:
		return c.accounted.Clone()
	default:
		return c.live.Clone()
	}
}

// unlisted returns the numbers of the segment files that no copy lists.
func (s *Store) unlisted(names []string) (numbers []uint64) {
	listed := map[uint64]bool{}
	for c := range s.allCopies() {
		for _, l := range c.subqueues {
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
	unlisted := s.unlisted(names)
	for _, number := range unlisted {
		if err := s.checkSegment(&segment{number: number, length: segmentHeaderSize}); err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	if !s.journalDamaged {
		return nil
	}
	var strays []*stray
	var failure error
	read := func(number uint64, queue ident.Queue) {
		found, err := s.readStray(number)
		if found.queue, failure = cmp.Or(queue, found.queue), cmp.Or(failure, err); found.queue != 0 && found.held.Len() > 0 {
			strays = append(strays, found)
		}
	}
	for _, c := range s.copiesWhere(func(*Copy) bool { return true }) {
		for entry := range c.Pending() {
			for ids := range entry.Ranges() {
				c.replayed().doubtful.Add(ids)
			}
		}
		c.Finalize(c.log.Last.Index) // as Distrust will; a stray may have those messages too
		for _, l := range c.subqueues {
			if n := len(l.segments); n > 0 {
				read(l.segments[n-1].number, c.queue) // it may have grown since it was listed
			}
		}
	}
	for _, number := range unlisted {
		read(number, 0)
	}
	if failure != nil {
		return failure
	}
	slices.SortStableFunc(strays, func(a, b *stray) int { return cmp.Compare(a.ids.First, b.ids.First) })
	s.findVital(strays)
	for _, found := range strays {
		if c := s.Copy(found.queue); c.adopt(found, names) {
			c.since = oldest // so that a checkpoint lists it before the evidence of damage retires
		}
	}
	for c := range s.allCopies() {
		c.countGaps(oldest == 1)
	}
	return nil
}

func (s *Store) readStray(number uint64) (*stray, error) {
	found := &stray{segment: segment{number: number, listed: true, sealed: true}}
	read, err := inspectSegment(s.options.Directory, number, math.MaxInt64, message.Range{End: math.MaxUint64})
	found.queue, found.held, found.stored, found.length = segmentQueue(read.data), read.held, read.held.Len(), segmentHeaderSize
	for _, at := range read.blocks {
		rest := read.block(at).data
		for id := at.ids.First; id < at.ids.End; id++ {
			m := message.First(rest)
			if rest = rest[len(m):]; m.Persistent() {
				found.persistent.Add(message.One(id))
			}
		}
		found.ids, found.length = message.Range{First: read.held.First(), End: at.ids.End}, at.end
	}
	return found, err
}

func (s *Store) findVital(strays []*stray) {
	vital := map[*subqueue]bool{}
	for _, found := range slices.Backward(strays) {
		c := s.Copy(found.queue)
		l, wanted, known := c.subqueue(found.ids.First.Subqueue()), found.persistent.Clone(), c.live.Common(&found.held)
		wanted.RemoveAll(&c.replayed().told)
		wanted.AddAll(&known)
		for i := range l.blocks {
			wanted.Remove(l.blocks[i].ids)
		}
		found.vital = vital[l] || wanted.Len() > 0
		vital[l] = found.vital
	}
}

// adopt revives the stray's messages of which the journal says nothing. Some may have been acked in what is lost.
func (c *Copy) adopt(found *stray, names []string) bool {
	l := c.subqueue(found.ids.First.Subqueue())
	from := l.findSegment(found.ids.First)
	to, span := from, message.Range{First: l.id.Start(), End: found.ids.End}
	if from < len(l.segments) {
		old := l.segments[from]
		if !found.succeeds(old, names) || found.ids.End > old.ids.End && from+1 < len(l.segments) {
			return false
		}
		found.held.Remove(old.ids)
		found.ids = message.Range{First: old.ids.First, End: max(old.ids.End, found.ids.End)}
		to, span = from+1, message.Range{First: old.ids.End, End: found.ids.End}
	} else if from > 0 {
		span.First = l.segments[from-1].ids.End
	}
	// A subqueue's segments stand for all of its messages up to their end, and so hide those that only the journal has.
	// Unless a segment is damaged too, those were acked in what is lost. They give way only to a vital stray.
	var hidden message.Set
	for i := range l.blocks {
		ids := l.blocks[i].ids
		for live := range c.live.Within(message.Range{First: max(ids.First, span.First), End: min(ids.End, span.End)}) {
			hidden.Add(live)
		}
	}
	if hidden.RemoveAll(&found.held); hidden.Len() > 0 {
		if !found.vital {
			return false
		}
		c.lose(&hidden, damage(c.store.options.Directory.Path(fileName(segmentPrefix, found.number)), "it has later messages, and not these"))
	}
	r := c.replayed()
	var inferred message.Set
	inferred.Add(span)
	inferred.RemoveAll(&found.held)
	inferred.RemoveAll(&r.told)
	r.doubtful.AddAll(&inferred)
	found.held.RemoveAll(&r.told)
	c.live.AddAll(&found.held)
	c.journaled.AddAll(&found.held)
	r.told.Add(span)
	l.segments, l.next = slices.Replace(l.segments, from, to, &found.segment), max(l.next, span.End)
	return true
}

// syncAdopted syncs the strays that were taken in: after kill -9 they may have been only in the page cache.
func (s *Store) syncAdopted() error {
	if !s.journalDamaged {
		return nil
	}
	for _, c := range s.copiesWhere(func(*Copy) bool { return true }) {
		for _, l := range c.subqueues {
			for _, g := range l.segments {
				if g.synced {
					continue
				}
				g.synced = true
				if err := withFile(s.options.Directory.Open, fileName(segmentPrefix, g.number), disk.File.Sync); err != nil {
					return err
				}
			}
		}
	}
	return s.options.Directory.Sync()
}

// succeeds reports whether a listed segment has grown into this one, or been compacted to it.
func (s *stray) succeeds(old *segment, names []string) bool {
	_, exists := slices.BinarySearch(names, fileName(segmentPrefix, old.number))
	return s.number == old.number && s.length > old.length || !exists && s.number > old.number && s.ids.First >= old.ids.First
}

// countGaps counts as lost the ids that a subqueue has passed and nothing accounts for. Transient messages leave such gaps too.
func (c *Copy) countGaps(fromStart bool) {
	for _, l := range c.subqueues {
		span := l.all()
		for first := range c.replayed().told.Within(span) {
			if !fromStart {
				span.First = first.First
			}
			c.lost += span.Len() - c.replayed().told.CountWithin(span)
			break
		}
	}
}

// TakeLoss returns, once, how many messages recovery has lost of a queue's copy.
// Damage in the journal that leaves no trace of any counts as one for the node.
func (s *Store) TakeLoss(queue ident.Queue) (count int) {
	if c := s.shardOf(queue).copies[queue]; c != nil {
		count, c.lost = c.lost, 0
	}
	if s.untracedLoss.Load() && s.untracedLoss.Swap(false) {
		count = 1
	}
	return count
}
