package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

const (
	// The bytes that may be on their way to a consumer, whatever its prefetch, grow from firstWindow as long as it reads them.
	firstWindow, maxWindow = 32 << 10, 512 << 10
	// maxOutput is the backlog above which no consumer's window is renewed.
	maxOutput = 256 << 10
	unlimited = 1 << 50
	// recallPause keeps two queues that cannot deliver yet from taking credit from each other without end.
	recallPause = 2 * time.Millisecond
)

// credit decides how much a session's consumers may be sent, by count and by bytes.
type credit struct {
	deliveries *Deliveries
	replenish  *loop.Task
	// due consumers may have room for more credit.
	due     []*consumer
	starved bool
	// prefetch is for consumers to come.
	prefetch int64

	// The pool is the prefetch that they all share, of which pooled is in use.
	pool, pooled int64
	poolChanged  bool
	// next is the place among the consumers at which the next deal begins.
	next        int
	recalledAt  time.Time
	recallTimer *loop.Timer
}

// SetPrefetch limits the unacknowledged messages of each consumer to come. If shared, it limits those of all together. 0 is no limit.
func (d *Deliveries) SetPrefetch(count int, shared bool) {
	if cr := &d.credit; shared {
		cr.pool, cr.poolChanged = int64(count), true
		cr.replenish.Schedule()
	} else {
		cr.prefetch = int64(count)
	}
}

// room is how much more credit the consumer's own prefetch allows.
func (c *consumer) room() int64 {
	switch credit := c.subscription.Credit(); {
	case c.state == consumerCancelling:
		return 0
	case c.prefetch > 0:
		return c.prefetch - c.unacked - credit
	case credit < unlimited/2:
		return unlimited
	default:
		return 0
	}
}

func (cr *credit) shares(c *consumer) bool { return cr.pool > 0 && !c.noAck }

// review has a consumer given what credit it has room for, before the iteration ends.
func (cr *credit) review(c *consumer) {
	if !c.due {
		c.due, cr.due = true, append(cr.due, c)
	}
	cr.replenish.Schedule()
}

// grant gives the consumers all the credit that the limits allow.
func (cr *credit) grant() {
	d := cr.deliveries
	if d.session.state != sessionOpen {
		return
	}
	if cr.poolChanged {
		cr.poolChanged = false
		for c := range d.consumers.all {
			cr.review(c)
		}
	}
	cr.due = slices.DeleteFunc(cr.due, func(c *consumer) bool {
		c.due = d.consumers.has(c) && !cr.grantTo(c)
		return !c.due
	})
	if cr.pool > 0 {
		cr.sharePool()
	}
}

// grantTo reports false if it has to hold bytes back for now.
func (cr *credit) grantTo(c *consumer) (whole bool) {
	d, out := cr.deliveries, &cr.deliveries.session.client.Output
	var count, size int64
	if !cr.shares(c) {
		count = c.room()
	}
	switch {
	case c.owed < c.window/4:
		whole = true
	case !c.noAck && c.prefetch == 0 && !d.records.MayGrow():
	case out.all.Held() <= maxOutput && out.all.MayGrow():
		size, whole = c.renew(d.session.shard.Memory.Output.Full()), true
	case !cr.starved:
		cr.starved, out.starved = true, append(out.starved, d)
	}
	if count > 0 || size > 0 || cr.shares(c) != c.subscription.Shared() {
		c.subscription.Grant(count, size, cr.shares(c))
	}
	return whole
}

// renew returns the bytes of credit to grant. The window shrinks while memory is short.
func (c *consumer) renew(short bool) (size int64) {
	window := min(2*c.window, maxWindow)
	if c.state != consumerActive {
		window = c.window
	} else if short {
		window = max(c.window/2, firstWindow)
	}
	c.owed, c.window = c.owed+window-c.window, window
	size = max(c.owed, 0)
	c.owed -= size
	return size
}

// sharePool divides a shared prefetch among consumers whose queues may be on
// different nodes. Credit that is not in demand stands ready with the owners,
// and is recalled when another queue has messages waiting.
func (cr *credit) sharePool() {
	consumers, l, free := &cr.deliveries.consumers, cr.deliveries.session.shard.loop, cr.pool-cr.pooled
	for c := range consumers.all {
		if cr.shares(c) {
			free -= c.subscription.Credit()
		}
	}
	wants := func(c *consumer) bool { return cr.shares(c) && c.hungry && c.room() > 0 }
	free = cr.deal(free, wants)
	free = cr.deal(free, func(c *consumer) bool { return cr.shares(c) && c.room() > 0 })
	demand := false
	for c := range consumers.all {
		demand = demand || wants(c)
	}
	if free >= 0 && !demand {
		return
	}
	if free >= 0 && l.Now().Sub(cr.recalledAt) < recallPause {
		if cr.recallTimer == nil {
			cr.recallTimer = l.NewTimer(cr.replenish.Schedule)
		}
		cr.recallTimer.Start(recallPause)
		return
	}
	for c := range consumers.all {
		if cr.shares(c) && c.subscription.Credit() > 0 && !c.subscription.Recalling() {
			cr.recalledAt = l.Now()
			c.subscription.Recall()
		}
	}
}

// deal spreads credit evenly over the eligible consumers, who take turns at being first, and returns the rest.
func (cr *credit) deal(free int64, eligible func(*consumer) bool) int64 {
	consumers, takers := &cr.deliveries.consumers, int64(0)
	for c := range consumers.all {
		if eligible(c) {
			takers++
		}
	}
	for ; free > 0 && takers > 0; cr.next++ {
		if c := consumers.places[cr.next%len(consumers.places)]; c != nil && eligible(c) {
			share := min(c.room(), (free+takers-1)/takers)
			c.subscription.Grant(share, 0, true)
			free, takers, c.hungry = free-share, takers-1, false
		}
	}
	return free
}
