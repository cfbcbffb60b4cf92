package courier

import (
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	maxBatchSize = 60 << 10
	// window is a queue's credit: the bytes that may be sent and not yet committed.
	window     = 4 << 20
	spareLimit = 256
	// patience is how long a disk may be behind before publishers are told.
	patience = time.Second
	// sickAfter is the wait for an answer that makes a queue sick.
	sickAfter = 2 * CheckInterval
)

// A pipeline is the publishes to one queue that have not been answered.
type pipeline struct {
	batches []*batch
	// The first sent batches, of inFlight bytes, are with the owner.
	sent, inFlight int
	// answered counts the batches that have left the pipeline.
	answered uint64
	paused   rpc.Outcome
	pausedAt time.Time
	restart  bool
	// attempt has the number of the last batch that was sent.
	attempt message.Attempt
	// Nothing is sent unless the spool for the queue is clear. It has not been since spooledAt.
	spool     holding.State
	spooledAt time.Time
}

// A batch is built by a port, and belongs to the line once it has been sent there.
type batch struct {
	// number is given when the batch is first sent. It takes no more messages then.
	number     uint64
	persistent bool
	// heavy is set if any of its messages is not from a light publisher.
	heavy bool
	// stamped is set if any of its messages is.
	stamped bool
	// transaction is 0 for most. The batch that ends it has no messages.
	transaction uint64
	end         *End
	// data is from the pool, unless it is one message that is shared with other batches.
	data     []byte
	shared   bool
	receipts []receipt
	// since is when its wait for the owner began.
	since time.Time
	// rejected has the places of the messages that the owner did not take, or is unsure of.
	rejected message.Set
	unsure   bool
	// split is set once some of its messages have been taken out, so that the owner's places may be other ones.
	split bool
}

// A receipt is consecutive messages of one publisher.
type receipt struct {
	port        *Port
	publisher   Publisher
	first       uint64
	count, size int
	mayHold     bool
}

var spareBatches = sync.Pool{New: func() any { return &batch{} }}

// free is for the shard that has the batch. Its data may still be lent there.
func (b *batch) free(l *loop.Loop) {
	if !b.shared {
		l.Recycle(b.data)
	}
	clear(b.receipts)
	*b = batch{receipts: b.receipts[:0]}
	spareBatches.Put(b)
}

func (b *batch) takes(size int, persistent bool, transaction uint64) bool {
	return b.number == 0 && !b.shared && b.persistent == persistent && b.transaction == transaction && b.end == nil && len(b.data)+size <= maxBatchSize
}

func (b *batch) note(r receipt) {
	if n := len(b.receipts); n > 0 {
		last := &b.receipts[n-1]
		if last.publisher == r.publisher && last.mayHold == r.mayHold && (last.first == 0 && r.first == 0 || last.first != 0 && last.first+uint64(last.count) == r.first) {
			last.count += r.count
			last.size += r.size
			return
		}
	}
	b.receipts = append(b.receipts, r)
}

func (s *pipeline) messages() (count int) {
	for _, b := range s.batches {
		for _, r := range b.receipts {
			count += r.count
		}
	}
	return count
}

// publish takes a port's batch.
func (c *shard) publish(id ident.Queue, b *batch) {
	l := c.lineTo(id)
	if l == nil {
		if c.discarded[0][id] || c.discarded[1][id] {
			c.answerBatch(id, b, true, Down)
		} else {
			b.since = c.loop.Now()
			c.divert(id, b, message.Attempt{}, Down)
		}
		return
	}
	if b.end != nil && b.end.Handle != nil && b.end.Handle.line != l {
		b.end.Abort = true // its acks are for deliveries that have ended with their line
	}
	s, now := &l.pipeline, c.loop.Now()
	if s.paused == rpc.DiskLow {
		c.hold(id, b, rpc.DiskLow)
	}
	if n := len(s.batches); n > 0 && !b.shared && b.end == nil && s.batches[n-1].takes(len(b.data), b.persistent, b.transaction) && now.Sub(s.batches[n-1].since) < CheckInterval {
		last := s.batches[n-1]
		last.data, last.heavy, last.stamped = buffer.Append(last.data, b.data), last.heavy || b.heavy, last.stamped || b.stamped
		for _, r := range b.receipts {
			last.note(r)
		}
		b.free(c.loop)
		return
	}
	// The room that a port has left may stay unused for long, and no budget counts it.
	if !b.shared && cap(b.data) > max(4*len(b.data), shareFrom) {
		b.data = buffer.Resize(b.data, len(b.data))
	}
	b.since, s.batches = now, append(s.batches, b)
	l.watch()
}

func (c *shard) hold(id ident.Queue, b *batch, reason rpc.Outcome) {
	for _, r := range b.receipts {
		c.tell(r.port, func() { r.publisher.Held(id, reason) })
	}
}

func (l *line) sendBatches() {
	s := &l.pipeline
	for ; s.sent < len(s.batches) && s.inFlight < window && s.paused == rpc.OK && s.spool == holding.Clear; s.sent++ {
		b, kind := s.batches[s.sent], rpc.Publish
		if b.heavy && !l.host.admits(l, 1) {
			return
		} else if !b.heavy && l.courier.Catalog.Member(l.record.Owner).Protocol >= rpc.LightProtocol {
			kind = rpc.LightPublish
		}
		if b.number == 0 {
			b.number = l.courier.next()
			s.attempt.Last = b.number
		}
		request := rpc.Request{Kind: kind, Number: b.number, Persistent: b.persistent, Restart: s.restart, Messages: b.data}
		if b.stamped || b.transaction != 0 {
			b.extend(&request)
		}
		l.request(&request)
		b.rejected.Clear()
		s.inFlight, s.restart = s.inFlight+len(b.data), false
	}
}

// rewind has the batches from a number on sent again.
func (s *pipeline) rewind(number uint64) {
	for s.sent > 0 && s.batches[s.sent-1].number >= number {
		s.sent--
		s.inFlight -= len(s.batches[s.sent].data)
	}
	s.paused, s.restart = rpc.OK, true
}

func (l *line) pause(number uint64, reason rpc.Outcome) {
	l.pipeline.rewind(number)
	switch s := &l.pipeline; reason {
	case rpc.DiskBehind:
		l.host.holdBack()
	case rpc.HeldFirst:
		// Held messages have passed these batches. The owner has committed those and lacks these, so new numbers double nothing.
		for i := s.sent; i < len(s.batches) && s.spool == holding.Clear; i++ {
			s.batches[i].number = 0
		}
		reason = rpc.Busy
	default:
	}
	l.pipeline.paused, l.pipeline.pausedAt = reason, l.courier.loop.Now()
	l.shareHoldup()
}

// shareHoldup tells the ports of a change. One that comes with time alone is found by the next check.
func (l *line) shareHoldup() {
	if state := (holdup{len(l.pipeline.batches) > 0 && l.holdup() != rpc.OK, l.pipeline.paused == rpc.DiskBehind}); state != l.told {
		l.told = state
		l.courier.holdups.set(l.record.ID, state)
	}
}

func (l *line) reject(reply *rpc.Reply) {
	for _, b := range l.pipeline.batches[:l.pipeline.sent] {
		if b.number == reply.Number {
			b.rejected.Add(message.Range{First: reply.First, End: reply.First + message.ID(reply.Count)})
			b.unsure = reply.Outcome != rpc.OK
		}
	}
}

func (l *line) stored(number uint64) {
	s := &l.pipeline
	for len(s.batches) > 0 && s.batches[0].number != 0 && s.batches[0].number <= number {
		l.finishBatch(true)
	}
	if l.told != (holdup{}) {
		l.shareHoldup()
	}
	l.flush.Schedule()
}

// holdup says why the line's publishes have waited for long, or OK.
func (l *line) holdup() rpc.Outcome {
	s, now := &l.pipeline, l.courier.loop.Now()
	switch owner := l.courier.Catalog.Member(l.record.Owner); {
	case s.heldByDisk(now):
		return s.paused
	case s.spool == holding.DiskFull:
		return rpc.DiskLow
	case s.behindSpool(now):
		return rpc.HeldFirst
	case owner != nil && owner.DiskFull && owner.Health == catalog.Running:
		return rpc.DiskLow // the owner may take long to say so, behind large messages
	case len(s.batches) > 0 && now.Sub(s.batches[0].since) >= sickAfter:
		return rpc.Busy
	default:
		return rpc.OK
	}
}

func (s *pipeline) heldByDisk(now time.Time) bool {
	return s.paused == rpc.DiskLow || s.paused == rpc.DiskBehind && now.Sub(s.pausedAt) >= patience
}

func (l *line) checkBatches() {
	l.followSpool()
	s, now, reason := &l.pipeline, l.courier.loop.Now(), l.holdup()
	for i := 0; i < len(s.batches) && reason != rpc.OK; i++ {
		if s.heldByDisk(now) || s.behindSpool(now) {
			s.batches[i].since = now
		}
		l.courier.hold(l.record.ID, s.batches[i], reason)
	}
	for len(s.batches) > 0 && now.Sub(s.batches[0].since) >= l.courier.OwnerTimeout {
		l.finishBatch(false)
		l.flush.Schedule()
	}
	l.divertDue()
	l.shareHoldup()
}

// popBatch takes the first batch out of the pipeline.
func (s *pipeline) popBatch() *batch {
	b := s.batches[0]
	if len(s.batches) <= spareLimit {
		s.batches = slices.Delete(s.batches, 0, 1)
	} else {
		s.batches[0], s.batches = nil, s.batches[1:]
	}
	if s.answered++; s.sent > 0 {
		s.sent, s.inFlight = s.sent-1, s.inFlight-len(b.data)
	}
	return b
}

// finishBatch answers the first batch. What is not stored is held if it may be.
func (l *line) finishBatch(stored bool) {
	b, why, attempt := l.pipeline.popBatch(), Unanswered, l.pipeline.attempt
	if b.split && b.rejected.Len() > 0 {
		b.rejected, b.unsure = message.SetOf(message.Range{End: maxBatchSize}), true
	}
	if stored && !b.unsure {
		why = Full
	} else if l.outcome == rpc.Gone {
		why = Down
	}
	if !stored {
		attempt.Number = b.number
		l.courier.divert(l.record.ID, b, attempt, why)
		return
	}
	if b.end != nil && b.rejected.Len() == 0 {
		l.held.RemoveAll(&b.end.Acks)
	}
	l.courier.answerBatch(l.record.ID, b, true, why)
}

// answerBatch tells the publishers what became of a batch, and frees it. Why is for the messages that are not stored.
func (c *shard) answerBatch(id ident.Queue, b *batch, stored bool, why Failure) {
	if b.end != nil {
		c.answerEnd(b, stored && b.rejected.Len() == 0, why)
		return
	}
	rest, place, taken := b.data, message.ID(0), 0
	for _, r := range b.receipts {
		if stored && b.rejected.Len() == 0 {
			taken += r.count
			c.notices.Send(r.port.number, notice{kind: ofStored, receipt: r})
			continue
		}
		for i := range uint64(r.count) {
			m, tag := message.First(rest), min(r.first, 1)*(r.first+i)
			if rest = rest[len(m):]; stored && !b.rejected.Overlaps(message.One(place)) {
				taken++
				c.notices.Send(r.port.number, notice{kind: ofStored, receipt: receipt{publisher: r.publisher, first: tag, count: 1, size: len(m)}})
			} else {
				c.fail(id, r, tag, m, b.shared, why)
			}
			place++
		}
	}
	c.count(id, meter.Publish, taken)
	b.free(c.loop)
}

func (c *shard) fail(id ident.Queue, r receipt, tag uint64, m message.Message, lasts bool, why Failure) {
	if c.count(id, meter.Fail, 1); !lasts && !buffer.Large(len(m)) {
		m = c.keep(r.port, m)
	}
	c.tell(r.port, func() { r.publisher.Failed(tag, m, why) })
}
