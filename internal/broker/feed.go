package broker

import (
	"time"

	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A feed is a consumer's subscription at one owner: that of its queue, or of one part. It is a courier.Consumer.
type feed struct {
	seat
	consumer     *consumer
	place        int
	line         *courier.Handle
	subscription *courier.Subscription
	answered     bool
	// cancelled is set from the start of a cancel until nothing waits for that any more.
	cancelled func()

	// window is the bytes that may be on their way, and owed those of it that are not granted.
	window, owed int64
	hungry, due  bool

	// The rest is for a merge. Quota is how much credit the feed should have, and local says that its owner is this node.
	quota int64
	local bool
	// creditSince is when it last began to have credit, and askedAt when that was recalled, or the feed cancelled.
	creditSince, askedAt time.Time
	// A silent owner's credit has been given to other parts. What it still delivers goes back.
	silent bool
}

// addFeed subscribes to one part.
func (c *consumer) addFeed(p part, order courier.Order, done func(courier.Answer)) {
	d := c.deliveries
	f := &feed{consumer: c, place: max(p.record.PartNumber(), 1) - 1, line: p.line, local: p.record.Owner == d.session.shard.Node}
	f.window = min(firstWindow, c.maxWindow())
	f.owed, c.feeds[f.place] = f.window, f
	terms := rpc.Subscription{Priority: c.priority, Exclusive: c.exclusive}
	if c.merge != nil {
		terms.Rank = c.merge.rank
		c.merge.welcome(f)
	} else if c.reader != nil && c.reader.membership.Group != "" {
		terms.Rank, terms.Membership = d.session.shard.newRank(), c.reader.membership
	}
	f.subscription = p.line.Subscribe(f, terms, order, func(answer courier.Answer) {
		if f.answered = answer.Outcome == rpc.OK; !f.answered {
			f.remove()
		} else if f.cancelled != nil || f.gone() {
			f.unsubscribe()
		}
		done(answer)
	})
	d.feeds.add(f)
	d.lines.add(f.line)
	d.credit.review(f)
}

func (f *feed) gone() bool { return !f.consumer.deliveries.feeds.has(f) }

func (f *feed) cancel(done func()) {
	f.consumer.reader.stop()
	if f.cancelled = done; f.answered {
		f.unsubscribe()
	}
	if m := f.consumer.merge; m != nil {
		m.await(f)
	}
}

func (f *feed) unsubscribe() {
	b := f.consumer.deliveries.session.shard
	f.subscription.Cancel(func(answer courier.Answer) {
		if m := f.consumer.merge; m != nil && answer.Consumers > 0 {
			m.othersRemain = true
		}
		if answer.Outcome == rpc.Dying && b.Catalog.Queue(f.line.Queue()) != nil && b.Consensus.InTouch() {
			b.Consensus.Propose(finishOff(f.line.Queue(), answer), func(catalog.Outcome) { f.remove() })
		} else {
			f.remove()
		}
	})
}

// remove frees the feed's credit, and ends the wait for its cancel.
func (f *feed) remove() {
	c, d := f.consumer, f.consumer.deliveries
	if f.gone() {
		return
	}
	c.granted, c.feeds[f.place] = c.granted-f.credit(), nil
	d.feeds.remove(f)
	c.reader.stop()
	d.credit.reviewConsumer(c)
	if done := f.cancelled; done != nil {
		f.cancelled = nil
		done()
	}
}

// credit is how many more messages the feed may bring.
func (f *feed) credit() int64 {
	if f.silent {
		return 0
	}
	return f.subscription.Credit()
}

func (f *feed) grant(count, size int64, shared bool) {
	if f.credit() == 0 {
		f.creditSince = f.consumer.deliveries.session.shard.loop.Now()
	}
	f.consumer.granted += count
	f.subscription.Grant(count, size, shared)
}

// recall asks for the feed's credit back, and reports whether it had any that was not asked for yet.
func (f *feed) recall() bool {
	if f.credit() == 0 || f.subscription.Recalling() {
		return false
	}
	f.subscription.Recall()
	if m := f.consumer.merge; m != nil {
		m.await(f)
	}
	return true
}

func (f *feed) Deliver(ids message.Range, redelivered bool, messages []byte) {
	c, d, s := f.consumer, f.consumer.deliveries, f.consumer.deliveries.session
	if f.owed += int64(len(messages)); f.silent || f.gone() {
		f.line.Requeue(ids)
		return
	}
	if c.granted -= int64(ids.Len()); s.state != sessionOpen || c.revoked {
		f.line.Requeue(ids)
		return
	}
	large := false
	for rest := messages; len(rest) >= rpc.BulkySize && !large; rest = rest[len(message.First(rest)):] {
		large = len(message.First(rest)) >= rpc.BulkySize
	}
	c.linkCredit.spend(ids.Len())
	tag := d.add(delivery{ids: ids, line: f.line, consumer: c, deadline: c.deadline()}, c.noAck, redelivered)
	s.client.Output.added(s.endpoint.Deliver(c.tag, Run{Messages: messages, Tag: tag, ID: ids.First, Redelivered: redelivered}), large)
	if c.merge != nil {
		c.merge.last = f
	}
	if f.owed >= f.window/4 {
		d.credit.review(f)
	}
}

func (f *feed) Wanted() {
	c := f.consumer
	if f.hungry = true; c.merge != nil {
		c.merge.wanted(f)
	}
	c.deliveries.credit.reviewConsumer(c)
}

func (f *feed) Recalled(count int64) {
	c := f.consumer
	if f.gone() {
		return
	} else if !f.silent {
		c.granted -= count
	}
	if f.silent = false; c.merge != nil && count > 0 {
		c.merge.unused(f)
	}
	c.deliveries.credit.review(f)
	c.deliveries.credit.reviewConsumer(c)
}

// Cancelled ends the consumer, unless its queue has other parts.
func (f *feed) Cancelled() {
	c := f.consumer
	if f.gone() {
		return
	} else if f.remove(); c.state == consumerCancelling {
		return
	} else if c.followParts() {
		c.merge.watch()
	} else {
		c.end()
	}
}
