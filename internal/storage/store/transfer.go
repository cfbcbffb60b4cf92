package store

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A copy that is out of sync catches up by state. It is filled with the live
// messages that it lacks, in order, and then installs the rest of the owner's
// state in one record. Until then it is partial, and a crash keeps its progress.

// Extent is the set of all the ids that the copy's subqueues have passed, dead or alive.
func (c *Copy) Extent() message.Set {
	var extent message.Set
	for _, l := range c.subqueues {
		extent.Add(l.all())
	}
	return extent
}

// Fill adds messages that were live at the owner's base. It refuses any that do not lie beyond the extent.
func (c *Copy) Fill(base queuelog.Position, first message.ID, messages []byte) bool {
	count, whole := message.Count(messages)
	if !whole || first < c.subqueue(first.Subqueue()).next {
		return false
	}
	h := c.shard
	c.recordBeforeCut()
	h.head = varint.AppendUint(base.Append(c.begin()), first)
	c.store.journal.extendFor(messages)
	c.fill(base, message.Range{First: first, End: first + message.ID(count)}, messages, c.record(recordFill, h.head, messages))
	h.noteActivity()
	return true
}

// recordBeforeCut keeps recovery from cutting entries that became final with no record of it.
func (c *Copy) recordBeforeCut() {
	if !c.log.Partial {
		c.recordApplied()
	}
}

func (c *Copy) fill(base queuelog.Position, ids message.Range, messages []byte, file uint64) {
	c.cut(0)
	c.log = queuelog.PartialLog(base)
	c.hold(c.extend(ids, file), ids, messages, file)
}

// AppendImage appends the state that the applied entries have built, without the messages.
func (c *Copy) AppendImage(out []byte) []byte {
	log := c.log.Settled()
	out = varint.AppendUint(c.annotations.Append(c.appendOrigins(c.live.Append(log.Append(out)))), len(c.subqueues))
	for _, l := range c.subqueues {
		out = varint.AppendUint(out, l.next, l.mark)
	}
	return out
}

type image struct {
	log         queuelog.Log
	live        message.Set
	origins     []queuelog.Origin
	annotations *queuelog.Annotations
	subqueues   []subqueue
}

func readImage(in *varint.Reader) *image {
	m := &image{log: queuelog.ReadLog(in)}
	m.live.Read(in)
	m.origins = readOrigins(in)
	m.annotations = queuelog.ReadAnnotations(in, &m.live)
	for range in.Count() {
		m.subqueues = append(m.subqueues, subqueue{next: message.ID(in.Uint()), mark: message.ID(in.Uint())})
	}
	return m
}

// Install takes on another copy's image. It refuses if one of that copy's live messages is not here.
func (c *Copy) Install(encoded []byte) bool {
	in := varint.NewReader(encoded)
	m := readImage(&in)
	if in.Err() != nil || slices.ContainsFunc(m.live.Ranges(), func(r message.Range) bool { return c.journaled.CountWithin(r) != r.Len() }) {
		return false
	}
	if c.recordBeforeCut(); m.annotations.Extended() {
		c.store.journal.extend()
	}
	c.record(recordInstall, c.begin(), encoded)
	c.install(m)
	c.unsyncedFrom(1)
	c.shard.noteActivity()
	return true
}

func (c *Copy) install(m *image) {
	c.cut(0)
	c.lost = 0 // another copy had it all
	c.log, c.live, c.journaled, c.origins, c.annotations = m.log, m.live, m.live.Clone(), m.origins, m.annotations
	for i := range m.subqueues {
		l := c.subqueue(m.subqueues[i].next.Subqueue())
		l.next, l.mark = m.subqueues[i].next, m.subqueues[i].mark
		c.noteReplayed(l.all())
	}
	for _, l := range c.subqueues {
		c.reap(l, l.all())
	}
}

// Distrust makes a copy forget its place in the log and keep its messages, as
// all having been delivered. It can then only be replaced, or begin a new timeline.
func (c *Copy) Distrust() {
	c.record(recordDistrust, c.begin(), nil)
	c.distrust()
	c.unsyncedFrom(1)
}

func (c *Copy) distrust() {
	c.Finalize(c.log.Last.Index)
	c.log, c.origins = queuelog.PartialLog(queuelog.Position{}), nil
	for _, l := range c.subqueues {
		l.mark = l.next
	}
}

// AfterSync calls done once all that has been journaled is on disk. That may be at once.
func (c *Copy) AfterSync(done func()) { c.shard.afterSync(done) }
