package courier

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	maxBatchSize = 60 << 10
	// window is a queue's credit: the bytes that may be sent and not yet committed.
	window     = 4 << 20
	spareLimit = 256
	// shareFrom is the size from which a message for several queues is held once.
	shareFrom = 2 << 10
	// patience is how long a disk may be behind before publishers are told.
	patience = time.Second
	// sickAfter is the wait for an answer that makes a queue sick.
	sickAfter = 2 * CheckInterval
)

// Failure is why a publish is not confirmed.
type Failure string

// The failures. The courier leaves OutOfTouch to those who route.
const (
	Down       Failure = "queue_down"
	Full       Failure = "queue_full"
	Unanswered Failure = "unanswered"
	OutOfTouch Failure = "out_of_touch"
)

// Publisher learns what became of each message, once for each queue.
type Publisher interface {
	// Stored says that count messages, of size bytes in all, are committed. Their tags go on from first, unless that is 0.
	Stored(first uint64, count, size int)
	// Failed says that a queue has not taken a message, or may not have.
	Failed(tag uint64, m message.Message, why Failure)
	// Held is repeated every CheckInterval while a sick queue has its messages wait, and with each publish if
	// that is for a full disk. The reason is Busy unless a disk is known to be the cause.
	Held(queue ident.Queue, reason rpc.Outcome)
	// Light reports whether the publisher has little under way, so that it need not wait behind those who have much.
	Light() bool
}

// A stream is the publishes to one queue that have not been answered.
type stream struct {
	batches []*batch
	// The first sent batches, of inFlight bytes, are with the owner.
	sent, inFlight int
	// answered counts the batches that have left the stream.
	answered uint64
	paused   rpc.Outcome
	pausedAt time.Time
	restart  bool
	usual    buffer.Peak
}

type batch struct {
	// number is given when the batch is first sent. It takes no more messages then.
	number     uint64
	persistent bool
	// heavy is set if any of its messages is not from a light publisher.
	heavy bool
	// data is from the pool, unless it is one message that is shared with other batches.
	data     []byte
	shared   bool
	receipts []receipt
	// since is when its wait for the owner began.
	since time.Time
	// rejected has the places of the messages that the owner did not take, or is unsure of.
	rejected message.Set
	unsure   bool
}

// A receipt is consecutive messages of one publisher.
type receipt struct {
	publisher   Publisher
	first       uint64
	count, size int
}

// Publish copies a message to the streams of some queues. Tag is the publisher's
// own, or 0. For a queue that is down, the publisher is told before Publish returns.
func (c *Courier) Publish(queues []ident.Queue, m message.Message, publisher Publisher, tag uint64) {
	if len(queues) > 1 && len(m) >= shareFrom {
		c.publish(queues, slices.Clone(m), shared, publisher, tag)
	} else {
		c.publish(queues, m, borrowed, publisher, tag)
	}
}

// PublishShared is Publish for a message whose memory never changes.
func (c *Courier) PublishShared(queues []ident.Queue, m message.Message, publisher Publisher, tag uint64) {
	if len(m) >= shareFrom {
		c.publish(queues, m, shared, publisher, tag)
	} else {
		c.publish(queues, m, borrowed, publisher, tag)
	}
}

// PublishPooled is Publish for a message in a pooled buffer of its own. It reports whether it has kept that, to spare a large one a copy.
func (c *Courier) PublishPooled(queues []ident.Queue, m message.Message, publisher Publisher, tag uint64) (kept bool) {
	if kept = len(queues) == 1 && len(m) > maxBatchSize; kept {
		c.publish(queues, m, given, publisher, tag)
	} else {
		c.Publish(queues, m, publisher, tag)
	}
	return kept
}

// A tenure says how long the courier may use a message's memory.
type tenure uint8

const (
	borrowed tenure = iota // for the call
	shared                 // for good, in any number of batches
	given                  // until it goes back to the pool
)

func (c *Courier) publish(queues []ident.Queue, m message.Message, held tenure, publisher Publisher, tag uint64) {
	heavy := !publisher.Light()
	for _, id := range queues {
		line := c.Line(id)
		if line == nil {
			c.Count(id, meter.Fail, 1)
			publisher.Failed(tag, m, Down)
			continue
		}
		b := line.add(m, held)
		b.heavy = b.heavy || heavy
		if b.note(m, publisher, tag); line.stream.paused == rpc.DiskLow {
			publisher.Held(id, rpc.DiskLow)
		}
	}
}

// Sick reports whether a publish to a queue would have to wait for long.
func (c *Courier) Sick(id ident.Queue) bool {
	record := c.catalog.Queue(id)
	if record == nil || c.Down(record) {
		return false
	}
	line := c.lines[id]
	return line != nil && line.holdup() != rpc.OK || slices.ContainsFunc(record.InSync, func(node ident.Node) bool {
		member := c.catalog.Member(node)
		return member.DiskFull || member.Health == catalog.Suspect
	})
}

// Behind reports whether a queue's publishes wait for a disk that is busy, and will go on by themselves.
func (c *Courier) Behind(id ident.Queue) bool {
	line := c.lines[id]
	return line != nil && line.stream.paused == rpc.DiskBehind
}

// Unanswered counts the messages that no owner has committed yet, once for each queue.
func (c *Courier) Unanswered() (count int) {
	for _, line := range c.busy {
		for _, b := range line.stream.batches {
			for _, r := range b.receipts {
				count += r.count
			}
		}
	}
	return count
}

func (b *batch) note(m message.Message, publisher Publisher, tag uint64) {
	if n := len(b.receipts); n > 0 {
		last := &b.receipts[n-1]
		if last.publisher == publisher && (last.first == 0 && tag == 0 || last.first != 0 && last.first+uint64(last.count) == tag) {
			last.count++
			last.size += len(m)
			return
		}
	}
	b.receipts = append(b.receipts, receipt{publisher, tag, 1, len(m)})
}

// add returns the batch that it put the message in.
func (l *Line) add(m message.Message, held tenure) *batch {
	c, s := l.courier, &l.stream
	now := c.loop.Now()
	if n := len(s.batches); n > 0 && held == borrowed {
		if b := s.batches[n-1]; b.number == 0 && !b.shared && b.persistent == m.Persistent() && len(b.data)+len(m) <= maxBatchSize &&
			now.Sub(b.since) < CheckInterval {
			b.data = buffer.Append(b.data, m)
			return b
		}
	}
	var b *batch
	if n := len(c.spare); n > 0 {
		b, c.spare = c.spare[n-1], c.spare[:n-1]
	} else {
		b = &batch{}
	}
	*b = batch{persistent: m.Persistent(), data: m, shared: held == shared, receipts: b.receipts, since: now}
	if held == borrowed {
		b.data = append(buffer.Get(max(s.usual.Size(now), len(m))), m...)
	}
	s.batches = append(s.batches, b)
	l.watch()
	return b
}

func (l *Line) sendBatches() {
	s := &l.stream
	for ; s.sent < len(s.batches) && s.inFlight < window && s.paused == rpc.OK; s.sent++ {
		b, kind := s.batches[s.sent], rpc.Publish
		if b.heavy && !l.host.admits(l, 1) {
			return
		} else if !b.heavy && l.courier.catalog.Member(l.record.Owner).Protocol >= rpc.LightProtocol {
			kind = rpc.LightPublish
		}
		if b.number == 0 {
			b.number = l.courier.next()
		}
		l.request(&rpc.Request{Kind: kind, Number: b.number, Persistent: b.persistent, Restart: s.restart, Messages: b.data})
		b.rejected.Clear()
		s.inFlight, s.restart = s.inFlight+len(b.data), false
		s.usual.Note(l.courier.loop.Now(), min(len(b.data), maxBatchSize))
	}
}

// rewind has the batches from a number on sent again.
func (s *stream) rewind(number uint64) {
	for s.sent > 0 && s.batches[s.sent-1].number >= number {
		s.sent--
		s.inFlight -= len(s.batches[s.sent].data)
	}
	s.paused, s.restart = rpc.OK, true
}

func (l *Line) pause(number uint64, reason rpc.Outcome) {
	l.stream.rewind(number)
	if reason == rpc.DiskBehind {
		l.host.holdBack()
	}
	l.stream.paused, l.stream.pausedAt = reason, l.courier.loop.Now()
}

func (l *Line) reject(reply *rpc.Reply) {
	for _, b := range l.stream.batches[:l.stream.sent] {
		if b.number == reply.Number {
			b.rejected.Add(message.Range{First: reply.First, End: reply.First + message.ID(reply.Count)})
			b.unsure = reply.Outcome != rpc.OK
		}
	}
}

func (l *Line) stored(number uint64) {
	s := &l.stream
	for len(s.batches) > 0 && s.batches[0].number != 0 && s.batches[0].number <= number {
		l.finishBatch(true)
	}
	l.flush.Schedule()
}

// holdup says why the line's publishes have waited for long, or OK.
func (l *Line) holdup() rpc.Outcome {
	s, now := &l.stream, l.courier.loop.Now()
	switch owner := l.courier.catalog.Member(l.record.Owner); {
	case s.heldByDisk(now):
		return s.paused
	case owner != nil && owner.DiskFull && owner.Health == catalog.Running:
		return rpc.DiskLow // the owner may take long to say so, behind large messages
	case len(s.batches) > 0 && now.Sub(s.batches[0].since) >= sickAfter:
		return rpc.Busy
	default:
		return rpc.OK
	}
}

func (s *stream) heldByDisk(now time.Time) bool {
	return s.paused == rpc.DiskLow || s.paused == rpc.DiskBehind && now.Sub(s.pausedAt) >= patience
}

func (l *Line) checkBatches() {
	s, now, reason := &l.stream, l.courier.loop.Now(), l.holdup()
	for i := 0; i < len(s.batches) && reason != rpc.OK; i++ {
		if s.heldByDisk(now) {
			s.batches[i].since = now
		}
		for _, r := range s.batches[i].receipts {
			r.publisher.Held(l.record.ID, reason)
		}
	}
	for len(s.batches) > 0 && now.Sub(s.batches[0].since) >= l.courier.options.OwnerTimeout {
		l.finishBatch(false)
	}
}

// finishBatch answers the first batch.
func (l *Line) finishBatch(stored bool) {
	c, s := l.courier, &l.stream
	b := s.batches[0]
	if len(s.batches) <= spareLimit {
		s.batches = slices.Delete(s.batches, 0, 1)
	} else {
		s.batches[0], s.batches = nil, s.batches[1:]
	}
	if s.answered++; s.sent > 0 {
		s.sent, s.inFlight = s.sent-1, s.inFlight-len(b.data)
	}
	rest, place, why, taken := b.data, message.ID(0), Unanswered, 0
	if stored && !b.unsure {
		why = Full
	} else if l.outcome == rpc.Gone {
		why = Down
	}
	for _, r := range b.receipts {
		if stored && b.rejected.Len() == 0 {
			taken += r.count
			r.publisher.Stored(r.first, r.count, r.size)
			continue
		}
		for i := range uint64(r.count) {
			m, tag := message.First(rest), min(r.first, 1)*(r.first+i)
			if stored && !b.rejected.Overlaps(message.One(place)) {
				taken++
				r.publisher.Stored(tag, 1, len(m))
			} else {
				c.Count(l.record.ID, meter.Fail, 1)
				r.publisher.Failed(tag, m, why)
			}
			rest, place = rest[len(m):], place+1
		}
	}
	if c.Count(l.record.ID, meter.Publish, taken); !b.shared {
		c.loop.Recycle(b.data)
	}
	if clear(b.receipts); len(c.spare) < spareLimit {
		b.receipts, b.data, c.spare = b.receipts[:0], nil, append(c.spare, b)
	}
}
