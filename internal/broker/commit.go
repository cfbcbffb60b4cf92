package broker

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// maxEndsAtOnce is how many queues one iteration ends a commit at.
const maxEndsAtOnce = 256

// Commit publishes the transaction's messages, and makes its settlements.
//
// Each queue gets its part of the messages whole or not at all. Settlements come after all publishes, so that a commit which fails loses
// no message that it was to pass on. So only the last queue can take its acks together with its messages.
type Commit struct{}

// A commit is a transaction on its way to its queues.
type commit struct {
	tx *transaction
	// done is nil once the client has its answer.
	done func(error)
	// number is 0 while some member is too old for atomic commits. Messages then join their queues as they come.
	number  uint64
	durable bool
	// publishes have yet to be made. That goes as fast as the queues answer, and ends if one does not.
	publishes []pendingPublish
	// staged counts the messages of each queue that has yet to be sent the commit's end.
	staged map[ident.Queue]int
	// ending lists those once all is published. If acking is set, the last of them is sent its acks too.
	ending []ident.Queue
	acking ident.Queue
	// shared says that other queues go before that one.
	shared   bool
	barriers int
	// An abandoned commit publishes no more. If it had more, it is incomplete, and holds at no queue.
	failed, abandoned, incomplete bool
}

func (Commit) attempt(c *call, answer func(None) error) error {
	tx := c.session.tx
	if tx == nil {
		return errNoTransaction
	} else if slices.ContainsFunc(tx.settles, func(s pendingSettle) bool { return s.line == nil }) {
		return refusal.Errorf(refusal.Invalid, "the transaction settles a delivery that has timed out and been requeued")
	}
	c.session.client.Input.uncommitted.Add(-tx.size)
	tx.commit = commit{
		tx: tx, number: c.shard.Courier.NewTransaction(), publishes: tx.publishes,
		done: then(c, func(err error) error {
			if err != nil {
				return err
			}
			return answer(None{})
		}),
	}
	// Acks are on disk, so the messages that go with them must be too.
	tx.commit.durable = tx.commit.number != 0 &&
		(len(tx.settles) > 0 || slices.ContainsFunc(tx.publishes, func(p pendingPublish) bool { return p.message.Persistent() }))
	tx.publishes, tx.size = nil, 0
	tx.task.Schedule()
	return nil
}

func (c *commit) count(queues []ident.Queue) {
	if c.number == 0 {
		return
	} else if c.staged == nil {
		c.staged = map[ident.Queue]int{}
	}
	for _, queue := range queues {
		c.staged[queue]++
	}
}

func (c *commit) fail(why courier.Failure) {
	c.failed, c.abandoned = true, c.abandoned || why == courier.Unanswered
}

func (c *commit) answer(err error) {
	if done := c.done; done != nil {
		c.done = nil
		done(err)
	}
}

// work takes the commit's next step.
func (c *commit) work() {
	s := c.tx.session
	if c.publish(); len(c.publishes) == 0 {
		c.end()
	}
	switch {
	case c.done == nil || len(c.publishes)+len(c.staged) > 0 || s.Publisher.unanswered > 0 || c.barriers > 0 || s.state != sessionOpen:
	case c.failed:
		c.answer(refusal.Errorf(refusal.Invalid, "partial tx completion"))
	case len(c.tx.settles) == 0:
		c.answer(nil)
	default:
		c.settle()
	}
}

// mustYield reports whether the commit has to go on in a later iteration.
func (c *commit) mustYield(waits bool) bool {
	s, client := c.tx.session, c.tx.session.client
	if waits || s.shard.overworked() {
		client.pace.goOnSoon()
	} else if client.Input.unanswered <= maxUnanswered {
		return false
	}
	client.pace.yield(s)
	return true
}

// publish goes on though the client has gone, since that has asked for all of it.
func (c *commit) publish() {
	s, client := c.tx.session, c.tx.session.client
	// A client that has ended no longer follows the catalog by itself.
	c.abandoned = c.abandoned || len(c.publishes) > 0 && client.state >= clientEnded && client.rights.refresh() != nil
	for len(c.publishes) > 0 && (c.abandoned || !c.mustYield(client.pace.spreading())) {
		p := c.publishes[0]
		c.publishes[0], c.publishes = pendingPublish{}, c.publishes[1:]
		if c.tx.account.Add(-p.size()); c.abandoned {
			c.incomplete = true
			continue
		}
		p.restamp(s.shard.loop.Now())
		if _, err := s.Publisher.publish(&p.draft); err != nil {
			c.abandoned, c.incomplete = true, true
			c.answer(err)
		}
	}
}

// end follows the messages at once, since each queue checks that it has them all.
func (c *commit) end() {
	s := c.tx.session
	if len(c.staged) == 0 || c.mustYield(len(s.client.pace.fanouts) > 0) {
		return
	} else if c.ending == nil {
		c.orderEnds()
	}
	for sent := 0; len(c.ending) > 0 && !c.mustYield(sent == maxEndsAtOnce); sent++ {
		queue := c.ending[0]
		end := &courier.End{Count: c.staged[queue], Abort: c.incomplete}
		if queue == c.acking {
			if c.shared && s.Publisher.unanswered > 0 {
				return
			}
			c.addAcks(end)
		}
		c.ending = c.ending[1:]
		delete(c.staged, queue)
		s.Publisher.unanswered++
		s.client.pace.send(messageCost)
		s.shard.Courier.End(queue, end, ends{(*receipts)(&s.Publisher)})
	}
}

func (c *commit) orderEnds() {
	for _, settle := range c.tx.settles {
		if settle.how == Accept && settle.line != nil && c.staged[settle.line.Queue()] > 0 {
			c.acking = settle.line.Queue()
		}
	}
	c.ending, c.shared = slices.Sorted(maps.Keys(c.staged)), len(c.staged) > 1
	if i := slices.Index(c.ending, c.acking); i >= 0 {
		c.ending = append(slices.Delete(c.ending, i, i+1), c.acking)
	}
}

// addAcks aborts instead if the session has given its deliveries back, or some other queue lacks its messages.
func (c *commit) addAcks(end *courier.End) {
	end.Abort = end.Abort || c.failed || c.tx.session.state != sessionOpen
	for _, settle := range c.tx.settles {
		if c.acks(settle) {
			end.Abort, end.Handle = end.Abort || end.Handle != nil && end.Handle != settle.line, settle.line
			end.Acks.Add(settle.ids)
		}
	}
}

// acks reports whether a settlement goes with the commit's end.
func (c *commit) acks(settle pendingSettle) bool {
	return settle.how == Accept && settle.line != nil && settle.line.Queue() == c.acking
}

// settle makes the settlements, and waits for those that are not committed yet.
func (c *commit) settle() {
	tx, s := c.tx, c.tx.session
	var used lineSet
	for _, settle := range tx.settles {
		if c.acks(settle) {
			s.countAt(settle.line, meter.Ack, settle.ids.Len())
			settle.line = nil
		}
		if s.Deliveries.settle(settle.delivery, settle.how); settle.line != nil {
			used.add(settle.line)
		}
	}
	lines := used.take()
	tx.settles, c.barriers = nil, len(lines)
	for _, line := range lines {
		line.Barrier(func(outcome rpc.Outcome) {
			c.failed = c.failed || outcome != rpc.OK && !line.Deleted()
			c.barriers--
			tx.task.Schedule()
		})
	}
	tx.task.Schedule()
}

// ends is the courier.Publisher of a commit's ends, which are not counted as messages.
type ends struct{ *receipts }

func (e ends) Failed(_ uint64, _ message.Message, why courier.Failure) {
	e.session.tx.commit.fail(why)
	e.Stored(0, 1, 0)
}
