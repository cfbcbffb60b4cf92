package courier

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// holdAfter is how long an owner may be silent, or unable to take publishes, before those that may be held go to a spool.
// It is above the time of a failover. The verdict on a node can take much longer, and needs a majority.
const holdAfter = 2 * time.Second

// forSpools is a shard as a holding.Courier.
type forSpools struct{ *shard }

func (c forSpools) Link(node ident.Node) peer.Link  { return c.host(node).link }
func (c forSpools) Down(record *catalog.Queue) bool { return c.down(record) }

func (c forSpools) Follow(target ident.Queue, blocked bool) {
	if l := c.lines[target]; l != nil {
		l.flush.Schedule()
	}
	if c.holdups.of(target.Spool()).sick != blocked {
		c.holdups.set(target.Spool(), holdup{sick: blocked})
	}
}

// mayDivert reports whether a publish to a queue that is down is worth sending to its shard.
func (p *Port) mayDivert(id ident.Queue, terms Terms) bool {
	record := p.courier.Catalog.Queue(id)
	return terms.MayHold && record != nil && record.WhenDown() != catalog.HoldNone
}

// holdable returns what says on how many disks a receipt's messages would be held for a queue, or 0.
func (c *shard) holdable(id ident.Queue) func(receipt) int {
	var untold, told int
	if record := c.Catalog.Queue(id); record != nil {
		untold, told = c.spools.Copies(record, false), c.spools.Copies(record, true)
	}
	return func(r receipt) int {
		switch {
		case !r.mayHold:
			return 0
		case r.first == 0:
			return untold
		default:
			return told
		}
	}
}

func (l *line) holdsAllOf(b *batch) bool {
	copies := l.courier.holdable(l.record.ID)
	return !slices.ContainsFunc(b.receipts, func(r receipt) bool { return copies(r) == 0 })
}

// extract moves some messages to a new batch, or returns nil if none is chosen. It asks once for each receipt, in order.
func (b *batch) extract(l *loop.Loop, chosen func(receipt) bool) *batch {
	choices := make([]bool, len(b.receipts))
	for i, r := range b.receipts {
		choices[i] = chosen(r)
	}
	if !slices.Contains(choices, true) {
		return nil
	}
	whole, part := *b, &batch{since: b.since}
	b.data, b.shared, b.receipts, b.split = nil, false, nil, true
	if !slices.Contains(choices, false) {
		part.data, part.shared, part.receipts = whole.data, whole.shared, whole.receipts
		return part
	}
	rest := whole.data
	for i, r := range whole.receipts {
		into := b
		if choices[i] {
			into = part
		}
		into.data, into.receipts, rest = buffer.Append(into.data, rest[:r.size]), append(into.receipts, r), rest[r.size:]
	}
	l.Recycle(whole.data)
	return part
}

// divert gives a batch that its queue has not answered to the spool. The messages that may not be held fail.
func (c *shard) divert(id ident.Queue, b *batch, attempt message.Attempt, why Failure) {
	copies := c.holdable(id)
	if !slices.ContainsFunc(b.receipts, func(r receipt) bool { return copies(r) > 0 }) {
		c.answerBatch(id, b, false, why)
		return
	}
	if failed := b.extract(c.loop, func(r receipt) bool { return copies(r) == 0 }); failed != nil {
		c.answerBatch(id, failed, false, why)
	}
	b.rejected.Clear()
	held := &holding.Batch{
		Messages: b.data, Since: b.since, Attempt: attempt,
		Blocked: func() { c.hold(id, b, rpc.DiskLow) }, Done: func(held bool) { c.answerBatch(id, b, held, why) },
	}
	for _, r := range b.receipts {
		if held.Copies = max(held.Copies, copies(r)); r.first != 0 {
			held.Deadline = c.loop.Now().Add(max(c.OwnerTimeout-c.loop.Now().Sub(b.since), holdAfter))
		}
	}
	c.spools.Hold(id, held)
}

// followSpool keeps the line's publishes behind the held ones. They join those while they may, and otherwise wait.
func (l *line) followSpool() {
	c, s, id := l.courier, &l.pipeline, l.record.ID
	for {
		state, welcomes := c.spools.State(id)
		if s.spool == holding.Clear && state != holding.Clear {
			s.spooledAt = c.loop.Now()
		}
		switch s.spool = state; {
		case state == holding.Clear || len(s.batches) == 0 || s.batches[0].number != 0:
			return
		case state == holding.QueueFull:
			c.answerBatch(id, s.popBatch(), false, Full)
		case welcomes && l.holdsAllOf(s.batches[0]):
			l.finishBatch(false)
		default:
			return
		}
	}
}

// behindSpool reports whether publishes have waited for long, and will go on by themselves.
func (s *pipeline) behindSpool(now time.Time) bool {
	return s.spool == holding.DiskFull || s.spool == holding.Flowing && now.Sub(s.spooledAt) >= patience
}

// dueForSpool leaves a batch with an owner that is only slow, since holding it would add to the load.
func (l *line) dueForSpool(b *batch) bool {
	s, now := &l.pipeline, l.courier.loop.Now()
	silent := s.paused == rpc.OK && now.Sub(l.host.heardAt) >= holdAfter
	return b.number == 0 && s.spool == holding.Stalled || now.Sub(b.since) >= holdAfter && (silent || s.paused == rpc.Busy || s.spool == holding.Stalled)
}

// divertDue holds the publishes that are due. Those that may not be held go on waiting for the owner, and so do their publishers' later ones.
func (l *line) divertDue() {
	c, s, id := l.courier, &l.pipeline, l.record.ID
	if len(s.batches) == 0 || !l.dueForSpool(s.batches[0]) {
		return
	}
	copies, staying := c.holdable(id), map[Publisher]bool{}
	leaves := func(r receipt) bool {
		staying[r.publisher] = staying[r.publisher] || copies(r) == 0
		return !staying[r.publisher]
	}
	for i := 0; i < len(s.batches) && l.dueForSpool(s.batches[i]); i++ {
		b, attempt := s.batches[i], s.attempt
		part := b.extract(c.loop, leaves)
		if part == nil {
			continue
		}
		if attempt.Number = b.number; i < s.sent {
			s.inFlight -= len(part.data)
		}
		if len(b.receipts) == 0 {
			l.removeBatch(i)
			i--
		}
		c.divert(id, part, attempt, Unanswered)
		l.flush.Schedule()
	}
}

// removeBatch takes out one that has been emptied.
func (l *line) removeBatch(place int) {
	s := &l.pipeline
	for _, c := range l.calls {
		if c.after > s.answered+uint64(place) {
			c.after--
		}
	}
	if s.batches = slices.Delete(s.batches, place, place+1); place < s.sent {
		s.sent--
	}
}

// HoldUnanswered is for a node that stops. It gives up waiting for the publishes that may be held.
func (c *Courier) HoldUnanswered() {
	for _, s := range c.shards {
		for _, l := range s.linesWhere(func(l *line) bool { return len(l.pipeline.batches) > 0 }) {
			copies := s.holdable(l.record.ID)
			for slices.ContainsFunc(l.pipeline.batches, func(b *batch) bool {
				return slices.ContainsFunc(b.receipts, func(r receipt) bool { return copies(r) > 0 })
			}) {
				l.finishBatch(false)
			}
		}
	}
}
