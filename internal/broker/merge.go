package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

const (
	// mergeInterval is how often a merge looks at the parts that it lacks or waits for.
	mergeInterval = 250 * time.Millisecond
	// silenceLimit is how long it waits for an owner that seems well. A handover is over sooner.
	silenceLimit = 4 * time.Second
)

// A merge keeps a consumer subscribed to every part of its queue that is up. Its division of the prefetch is in merge_credit.go.
type merge struct {
	consumer *consumer
	// rank is the consumer's place among all of the queue's, for sharing out its parts.
	rank  uint64
	timer *loop.Timer
	// beginElsewhere gives up the first subscription, and has the request made again.
	beginElsewhere func()
	// othersRemain says that a part has had other consumers when this one left.
	othersRemain bool
	division
}

// followParts gives the consumer a place for each part that its queue has now. It reports false unless that is partitioned.
func (c *consumer) followParts() bool {
	b := c.deliveries.session.shard
	p := b.Catalog.Partitioning(c.queue)
	if p == nil {
		return false
	}
	c.feeds = append(c.feeds, make([]*feed, len(p.Parts)-len(c.feeds))...)
	if c.merge == nil {
		c.merge = &merge{consumer: c, rank: b.newRank()}
		c.merge.timer = b.loop.NewTimer(c.merge.check)
		if f := c.feeds[0]; f != nil {
			c.merge.welcome(f)
			c.deliveries.credit.review(f)
		}
	}
	return true
}

// newRank puts older consumers first, as far as the nodes' clocks agree. Any order will do that is the same at every owner.
func (b *Shard) newRank() uint64 {
	const randomBits = 11
	b.lastRank = max(uint64(b.loop.Now().UnixMicro())<<randomBits|b.Random.Uint64N(1<<randomBits), b.lastRank+1)
	return b.lastRank
}

func (m *merge) watch() { m.timer.Start(mergeInterval) }

// await notes that a feed's owner has been asked for something.
func (m *merge) await(f *feed) {
	f.askedAt = m.consumer.deliveries.session.shard.loop.Now()
	m.watch()
}

// connect subscribes an active consumer to the parts that it lacks.
func (m *merge) connect() {
	c, b := m.consumer, m.consumer.deliveries.session.shard
	if c.state != consumerActive {
		return
	} else if !c.followParts() {
		c.end()
		return
	}
	// The first subscription may have been ranked by an owner that was not yet a part's.
	if f := c.feeds[0]; f != nil && f.answered && f.subscription.Rank() != 0 {
		m.rank = f.subscription.Rank()
	}
	for place, id := range b.Catalog.Partitioning(c.queue).Parts {
		switch {
		case c.feeds[place] != nil:
		case !b.Courier.Reaches(id):
			m.watch()
		case !b.subscriptions.allow(1):
			b.subscriptions.postpone(m.connect)
			return
		default:
			c.addFeed(part{b.Catalog.Queue(id), b.Courier.Handle(id)}, courier.AtOnce, func(answer courier.Answer) {
				if answer.Outcome != rpc.OK {
					m.watch()
				}
			})
		}
	}
	c.deliveries.credit.reviewConsumer(c)
}

// check keeps an owner that does not answer from holding up the other parts, or a cancel.
func (m *merge) check() {
	c, b := m.consumer, m.consumer.deliveries.session.shard
	for _, f := range slices.Clone(c.feeds) {
		switch {
		case f != nil && !f.gone() && c.state == consumerSubscribing:
			if record := b.Catalog.Queue(f.line.Queue()); record != nil && !b.Courier.Answers(record) && slices.ContainsFunc(b.Catalog.Parts(record), b.Courier.Answers) {
				m.beginElsewhere()
			} else {
				m.watch()
			}
		case f == nil || f.gone() || f.cancelled == nil && (f.silent || !f.subscription.Recalling()):
		case b.Courier.Answers(b.Catalog.Queue(f.line.Queue())) && b.loop.Now().Sub(f.askedAt) < silenceLimit:
			m.watch()
		case f.cancelled != nil:
			f.remove()
		default:
			c.granted, f.silent = c.granted-f.credit(), true
			c.deliveries.credit.reviewConsumer(c)
		}
	}
	m.connect()
}
