package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A batch builds one entry out of messages for any subqueues.
type batch struct {
	log   Log
	piles []pile
	size  int
	// room is what the first pile begins with.
	room int
}

// A pile is a batch's messages for one subqueue.
type pile struct {
	ids  message.Range
	data []byte
}

func (b *batch) next(subqueue message.Subqueue, size int) *pile {
	i := slices.IndexFunc(b.piles, func(p pile) bool { return p.ids.First.Subqueue() == subqueue })
	if i < 0 {
		first := b.log.NextID(subqueue)
		i, b.piles = len(b.piles), append(b.piles, pile{ids: message.Range{First: first, End: first}, data: buffer.Get(b.room)})
		b.room = 0
	}
	p := &b.piles[i]
	p.ids.End++
	p.data, b.size = buffer.Grow(p.data, size), b.size+size
	return p
}

func (b *batch) add(subqueue message.Subqueue, m message.Message) message.ID {
	p := b.next(subqueue, len(m))
	p.data = append(p.data, m...)
	return p.ids.End - 1
}

func (b *batch) pack(subqueue message.Subqueue, envelope *message.Envelope, body []byte) message.ID {
	p := b.next(subqueue, message.MaxEnvelopeSize+len(envelope.Properties)+len(body))
	p.data = append(message.Begin(p.data, envelope, len(body)), body...)
	return p.ids.End - 1
}

// hop adds a delayed message for its next stage. Stages are timed from when
// the last should have ended, so messages of equal delay keep their order.
func (b *batch) hop(m message.Message, start, due time.Time) message.ID {
	stage, subqueue := Hop(due.Sub(start).Milliseconds())
	envelope, body := m.Unpack()
	envelope.Deadline, envelope.Due = start.Add(catalog.Milliseconds(stage)), due
	return b.pack(subqueue, &envelope, body)
}

func (b *batch) finish(entry *queuelog.Entry, log func(*queuelog.Entry)) {
	slices.SortFunc(b.piles, func(x, y pile) int { return cmp.Compare(x.ids.First, y.ids.First) })
	if len(b.piles) == 1 {
		entry.IDs, entry.Messages = b.piles[0].ids, b.piles[0].data
	} else {
		b.join(entry)
	}
	entry.Constant = buffer.Large(len(entry.Messages))
	log(entry)
	buffer.Put(entry.Messages)
}

func (b *batch) join(entry *queuelog.Entry) {
	entry.Messages = buffer.Get(b.size)
	for i, p := range b.piles {
		if entry.Messages = append(entry.Messages, p.data...); i == 0 {
			entry.IDs = p.ids
		} else {
			entry.More = append(entry.More, p.ids)
		}
		buffer.Put(p.data)
	}
}
