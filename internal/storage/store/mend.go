package store

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/storage/message"
)

// A damaged segment keeps its intact blocks in use. The messages of the others stay live until
// they come from another copy, or are given up. Either way the segment is then written anew.

const (
	// The pause doubles before a segment is read again that the device has failed to read. Until it reaches devicePatience, the file is kept as it is.
	devicePatience, maxRecheckPause = 30 * time.Second, 10 * time.Minute
)

type segmentDamage struct {
	err  error
	lost message.Set
	// patches have come from another copy, and are in order.
	patches []block
	// pause is the last wait for the device. Rechecking is set until that is over.
	pause      time.Duration
	rechecking bool
}

// Damage is what a copy cannot read.
type Damage struct {
	// IDs are live. Passing is the part of them that the device has failed to read, and that is tried again.
	// Recent is the part of that which it has failed to read for less than half a minute.
	IDs, Passing, Recent message.Set
	// Recurs says that a segment is damaged which had been mended.
	Recurs bool
	Err    error
}

// Damage returns what the copy is known to be unable to read.
func (c *Copy) Damage() (d Damage) {
	c.damaged = slices.DeleteFunc(c.damaged, func(g *segment) bool { return g.gone || g.damage == nil })
	for _, g := range c.damaged {
		lost := c.live.Common(&g.damage.lost)
		if lost.Len() == 0 {
			continue
		}
		if d.IDs.AddAll(&lost); errors.Is(g.damage.err, errDevice) {
			d.Passing.AddAll(&lost)
		}
		if g.damage.recent() {
			d.Recent.AddAll(&lost)
		}
		d.Recurs, d.Err = d.Recurs || g.mended, cmp.Or(d.Err, g.damage.err)
	}
	return d
}

func (d *segmentDamage) recent() bool { return errors.Is(d.err, errDevice) && d.pause < devicePatience }

// noteInspected takes what was found of some ids of a segment, in place of what was known.
func (c *Copy) noteInspected(g *segment, ids message.Range, found *inspection) {
	s, l, old := c.store, c.shard.loop, g.damage
	lost := found.lacks(&c.live, ids)
	if found.fault == nil && lost.Len() == 0 {
		if old != nil {
			if old.lost.Clear(); len(old.patches) == 0 {
				g.damage = nil
			}
			l.OnMain(s.maintenance.Schedule)
			s.observer.Readable(c.queue)
		}
		return
	}
	d := c.damageOf(g)
	d.err = found.faultOf(s.options.Directory, g, &lost)
	for i := range d.patches {
		lost.Remove(d.patches[i].ids)
	}
	d.lost = lost
	l.OnMain(s.maintenance.Schedule)
	if errors.Is(d.err, errDevice) && lost.Len() > 0 && !d.rechecking {
		d.rechecking, d.pause = true, min(max(2*d.pause, retryDelay), maxRecheckPause)
		l.After(d.pause, func() {
			d.rechecking = false
			l.OnMain(func() { s.scrubSoon(scrubJob{copy: c, segment: g}) })
		})
	}
	if lost.Len() > 0 {
		s.observer.Damaged(c.queue)
	} else if old == nil {
		s.options.Log.Warn("a segment is damaged where it holds no live message", "queue_id", uint64(c.queue), "error", d.err)
	}
}

// damageOf has a sweep look at the segment.
func (c *Copy) damageOf(g *segment) *segmentDamage {
	if g.damage == nil {
		g.damage = &segmentDamage{}
	}
	if !slices.Contains(c.damaged, g) {
		c.damaged = append(c.damaged, g)
	}
	g.sealed, c.unswept = true, true
	c.shard.loop.OnMain(func() { c.store.sweeper.timer.Start(sweepInterval) })
	return g.damage
}

// CanMend reports whether there is memory for more messages from other copies.
func (s *Store) CanMend() bool { return s.patchBytes.Load() < 2*s.options.Segment }

func (s *Store) countPatches() {
	var bytes int64
	for _, place := range s.mending {
		for _, patch := range place.segment.patches() {
			bytes += int64(len(patch.data))
		}
	}
	s.patchBytes.Store(bytes)
}

func (g *segment) patches() []block {
	if g.damage == nil || g.gone {
		return nil
	}
	return g.damage.patches
}

// Mend takes those of some whole messages that the copy cannot read, and returns how many. They can be read at once.
func (c *Copy) Mend(ids message.Range, messages []byte) (count int) {
	s, l, from := c.store, c.subqueue(ids.First.Subqueue()), block{ids: ids, data: messages}
	for _, g := range l.segments[l.findSegment(ids.First):] {
		d := g.damage
		if d == nil || !d.lost.Overlaps(ids) {
			continue
		}
		for part, data := range from.runs(&d.lost) {
			d.patches, count = d.appendPatches(part, data, s.options.Block), count+part.Len()
			s.patchBytes.Add(int64(len(data)))
		}
		d.lost.Remove(ids)
		slices.SortFunc(d.patches, compareBlocks)
		c.shard.loop.OnMain(func() { s.mendSoon(segmentPlace{c, l, g}) })
	}
	return count
}

func (s *Store) mendSoon(place segmentPlace) {
	if !slices.Contains(s.mending, place) {
		s.mending = append(s.mending, place)
	}
	s.maintenance.Schedule()
}

// mendNext reports false if no segment can be written anew yet.
func (s *Store) mendNext() bool {
	i := slices.IndexFunc(s.mending, func(place segmentPlace) bool {
		d := place.segment.damage
		return d == nil || !d.recent() || !slices.ContainsFunc(d.lost.Ranges(), place.copy.live.Overlaps)
	})
	if i < 0 {
		return false
	}
	next := s.mending[i]
	s.compact(next, func() {
		if s.mending = slices.Delete(s.mending, i, i+1); len(next.segment.patches()) > 0 {
			s.mendSoon(next)
		}
	})
	return true
}

func compareBlocks(a, b block) int { return cmp.Compare(a.ids.First, b.ids.First) }

// inheritDamage passes on to a new segment what is still amiss with the one that it replaces.
func (c *Copy) inheritDamage(place segmentPlace, old *segment, written *message.Set) {
	if old.damage == nil {
		return
	}
	g, lost := place.segment, c.live.Common(&old.damage.lost)
	lost.RemoveAll(written)
	patches := slices.DeleteFunc(old.damage.patches, func(patch block) bool {
		return written.CountWithin(patch.ids) >= c.live.CountWithin(patch.ids)
	})
	if lost.Len()+len(patches) == 0 {
		return
	}
	d := c.damageOf(g)
	d.lost, d.patches, g.mended = lost, patches, false
	d.err = damage(c.store.options.Directory.Path(fileName(segmentPrefix, g.number)), "it lacks messages that were damaged")
	if len(patches) > 0 {
		c.store.mendSoon(place)
	}
}

// appendPatches copies messages into blocks of the usual size, so that later damage costs no more than it would have.
func (d *segmentDamage) appendPatches(ids message.Range, data []byte, limit int) []block {
	patches := d.patches
	for id := ids.First; id < ids.End; {
		first, size := id, 0
		for ; id < ids.End && (size == 0 || size+len(message.First(data[size:])) <= limit); id++ {
			size += len(message.First(data[size:]))
		}
		patches, data = append(patches, block{ids: message.Range{First: first, End: id}, data: slices.Clone(data[:size])}), data[size:]
	}
	return patches
}
