package gateway

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const (
	// The bytes that may be on their way to a consumer, whatever its prefetch, grow from firstWindow as long as it reads them.
	firstWindow, maxWindow = 32 << 10, 512 << 10
	// maxOutput is the unwritten output above which no consumer's window is renewed.
	maxOutput = 256 << 10
	unlimited = 1 << 50
	// recallPause keeps two queues that cannot deliver yet from taking credit from each other without end.
	recallPause = 2 * time.Millisecond
)

func (ch *channel) setPrefetch(m *codec.BasicQos) *codec.Error {
	if m.PrefetchSize != 0 {
		return codec.Errorf(codec.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	if m.Global {
		ch.pool, ch.poolChanged = int64(m.PrefetchCount), true
		ch.replenish.Schedule()
	} else {
		ch.prefetch = int64(m.PrefetchCount)
	}
	return ch.reply(false, &codec.BasicQosOk{})
}

// room is how much more credit the consumer's own prefetch allows.
func (c *consumer) room() int64 {
	switch credit := c.subscription.Credit(); {
	case c.cancelling:
		return 0
	case c.prefetch > 0:
		return c.prefetch - c.unacked - credit
	case credit < unlimited/2:
		return unlimited
	default:
		return 0
	}
}

func (c *consumer) shares() bool { return c.channel.pool > 0 && !c.noAck }

// review has the consumer given what credit it has room for, before the turn ends.
func (c *consumer) review() {
	if !c.due {
		c.due, c.channel.due = true, append(c.channel.due, c)
	}
	c.channel.replenish.Schedule()
}

// grantCredit gives the consumers all the credit that the limits allow.
func (ch *channel) grantCredit() {
	if ch.released {
		return
	}
	if ch.poolChanged {
		ch.poolChanged = false
		for c := range ch.consumers.all {
			c.review()
		}
	}
	ch.due = slices.DeleteFunc(ch.due, func(c *consumer) bool {
		c.due = ch.consumers.has(c) && !c.grant()
		return !c.due
	})
	if ch.pool > 0 {
		ch.sharePool()
	}
}

// grant reports false if it has to hold bytes back for now.
func (c *consumer) grant() (whole bool) {
	ch, conn := c.channel, c.channel.conn
	var count, size int64
	if !c.shares() {
		count = c.room()
	}
	switch {
	case c.owed < c.window/4:
		whole = true
	case !c.noAck && c.prefetch == 0 && ch.crowded():
	case conn.writer.Backlog() <= maxOutput && !ch.gateway.budget.tight() || conn.writer.Backlog() == 0:
		size, whole = c.renew(), true
	case !ch.starved:
		ch.starved, conn.starved = true, append(conn.starved, ch)
	}
	if count > 0 || size > 0 || c.shares() != c.subscription.Shared() {
		c.subscription.Grant(count, size, c.shares())
	}
	return whole
}

// renew returns the bytes of credit to grant.
func (c *consumer) renew() (size int64) {
	window := min(2*c.window, maxWindow)
	if !c.active {
		window = c.window
	} else if c.channel.gateway.budget.tight() {
		window = max(c.window/2, firstWindow)
	}
	c.owed, c.window = c.owed+window-c.window, window
	size = max(c.owed, 0)
	c.owed -= size
	return size
}

// sharePool divides a global prefetch among consumers whose queues may be on
// different nodes. Credit that is not in demand stands ready with the owners,
// and is recalled when another queue has messages waiting.
func (ch *channel) sharePool() {
	free := ch.pool - ch.pooled
	for c := range ch.consumers.all {
		if c.shares() {
			free -= c.subscription.Credit()
		}
	}
	wants := func(c *consumer) bool { return c.shares() && c.hungry && c.room() > 0 }
	free = ch.deal(free, wants)
	free = ch.deal(free, func(c *consumer) bool { return c.shares() && c.room() > 0 })
	demand := false
	for c := range ch.consumers.all {
		demand = demand || wants(c)
	}
	if free >= 0 && !demand {
		return
	}
	if l := ch.gateway.loop; free >= 0 && l.Now().Sub(ch.recalledAt) < recallPause {
		if ch.recallTimer == nil {
			ch.recallTimer = l.NewTimer(ch.replenish.Schedule)
		}
		ch.recallTimer.Start(recallPause)
		return
	}
	for c := range ch.consumers.all {
		if c.shares() && c.subscription.Credit() > 0 && !c.subscription.Recalling() {
			ch.recalledAt = ch.gateway.loop.Now()
			c.subscription.Recall()
		}
	}
}

// deal spreads credit evenly over the eligible consumers, who take turns at being first, and returns the rest.
func (ch *channel) deal(free int64, eligible func(*consumer) bool) int64 {
	var takers int64
	for c := range ch.consumers.all {
		if eligible(c) {
			takers++
		}
	}
	for ; free > 0 && takers > 0; ch.turn++ {
		if c := ch.consumers.places[ch.turn%len(ch.consumers.places)]; c != nil && eligible(c) {
			share := min(c.room(), (free+takers-1)/takers)
			c.subscription.Grant(share, 0, true)
			free, takers, c.hungry = free-share, takers-1, false
		}
	}
	return free
}

// Wanted implements courier.Consumer.
func (c *consumer) Wanted() {
	c.hungry = true
	c.channel.replenish.Schedule()
}

// Recalled implements courier.Consumer.
func (c *consumer) Recalled() { c.review() }
