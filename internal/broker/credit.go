package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

const (
	// The bytes that may be on their way to a consumer, whatever its prefetch, grow from firstWindow as long as it reads them.
	firstWindow, maxWindow = 32 << 10, 512 << 10
	// allWindows bounds those of a consumer's feeds together.
	allWindows = 4 * maxWindow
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
	// due feeds and merges may have room for more credit.
	due     []*feed
	merges  []*merge
	starved bool
	// prefetch is for consumers to come.
	prefetch int64

	// The pool is the prefetch that they all share, of which pooled is in use.
	pool, pooled int64
	poolChanged  bool
	// next is the place among the feeds at which the next deal begins.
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

// room is how much more credit the consumer's own prefetch allows. A merge divides it only once it has all of its feeds.
func (c *consumer) room() int64 {
	if c.state == consumerCancelling || c.merge != nil && c.state != consumerActive {
		return 0
	} else if c.linkCredit != nil {
		return max(c.linkCredit.left-c.granted, 0)
	}
	return c.prefetch - c.unacked - c.granted
}

func (f *feed) room() int64 {
	switch c := f.consumer; {
	case c.state == consumerCancelling || f.silent:
		return 0
	case c.prefetch > 0:
		return c.room()
	case f.credit() < unlimited/2:
		return unlimited
	default:
		return 0
	}
}

func (c *consumer) maxWindow() int64 { return min(maxWindow, allWindows/int64(len(c.feeds))) }

func (cr *credit) shares(f *feed) bool {
	return cr.pool > 0 && !f.consumer.noAck && f.consumer.reader == nil
}

// review has a feed given what credit it has room for, before the iteration ends.
func (cr *credit) review(f *feed) {
	if !f.due {
		f.due, cr.due = true, append(cr.due, f)
	}
	cr.replenish.Schedule()
}

// reviewConsumer is review for a change in what a consumer's prefetch allows, or in who wants that.
func (cr *credit) reviewConsumer(c *consumer) {
	switch cr.replenish.Schedule(); {
	case c.merge == nil && c.feeds[0] != nil:
		cr.review(c.feeds[0])
	case c.divides() && !c.merge.due:
		c.merge.due, cr.merges = true, append(cr.merges, c.merge)
	}
}

// grant gives the consumers all the credit that the limits allow.
func (cr *credit) grant() {
	d := cr.deliveries
	if d.session.state != sessionOpen {
		return
	}
	if cr.poolChanged {
		cr.poolChanged = false
		for f := range d.feeds.all {
			cr.review(f)
			cr.reviewConsumer(f.consumer)
		}
	}
	cr.due = slices.DeleteFunc(cr.due, func(f *feed) bool {
		f.due = !f.gone() && !cr.grantTo(f)
		return !f.due
	})
	if cr.pool > 0 {
		cr.sharePool()
	}
	for _, m := range cr.merges {
		if m.due = false; cr.pool == 0 {
			m.divide()
		}
		m.recall()
	}
	clear(cr.merges)
	if cr.merges = cr.merges[:0]; d.session.link != nil {
		for c := range d.consumers.all {
			c.linkCredit.review()
		}
	}
}

// grantTo reports false if it has to hold bytes back for now.
func (cr *credit) grantTo(f *feed) (whole bool) {
	c, d := f.consumer, cr.deliveries
	if c.reader != nil {
		return c.reader.ask(f)
	}
	var count, size int64
	shared := cr.shares(f) || c.divides()
	if !shared {
		count = f.room()
	}
	switch {
	case f.owed < f.window/4:
		whole = true
	case c.holdsTooMuch():
	case cr.outputHasRoom():
		size, whole = f.renew(d.session.shard.Memory.Output.Full()), true
	}
	if count > 0 || size > 0 || shared != f.subscription.Shared() {
		f.grant(count, size, shared)
	}
	return whole
}

// holdsTooMuch bounds the unacknowledged messages of a consumer that has no prefetch.
func (c *consumer) holdsTooMuch() bool {
	return !c.noAck && (c.prefetch == 0 || c.linkCredit != nil) && !c.deliveries.records.MayGrow()
}

// outputHasRoom has the credit reviewed after the next write, or the next Withhold, if it reports false.
func (cr *credit) outputHasRoom() bool {
	out := &cr.deliveries.session.client.Output
	if cr.deliveries.session.channel().Deliveries.withheld == 0 && out.all.Held()-out.withheld <= maxOutput && out.all.MayGrow() {
		return true
	} else if !cr.starved {
		cr.starved, out.starved = true, append(out.starved, cr.deliveries)
	}
	return false
}

// renew returns the bytes of credit to grant. The window shrinks while memory is short.
func (f *feed) renew(short bool) (size int64) {
	window := 2 * f.window
	if f.consumer.state != consumerActive || !f.answered {
		window = f.window
	} else if short {
		window = max(f.window/2, firstWindow)
	}
	window = min(window, f.consumer.maxWindow())
	f.owed, f.window = f.owed+window-f.window, window
	size = max(f.owed, 0)
	f.owed -= size
	return size
}

// sharePool divides a shared prefetch among consumers whose queues may be on
// different nodes. Credit that is not in demand stands ready with the owners,
// and is recalled when another queue has messages waiting.
func (cr *credit) sharePool() {
	feeds, l, free := &cr.deliveries.feeds, cr.deliveries.session.shard.loop, cr.pool-cr.pooled
	for f := range feeds.all {
		if cr.shares(f) {
			free -= f.credit()
		}
	}
	wants := func(f *feed) bool { return cr.shares(f) && f.hungry && f.room() > 0 }
	free = cr.deal(free, wants)
	free = cr.deal(free, func(f *feed) bool { return cr.shares(f) && f.room() > 0 })
	demand := false
	for f := range feeds.all {
		demand = demand || wants(f)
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
	for f := range feeds.all {
		if cr.shares(f) && f.recall() {
			cr.recalledAt = l.Now()
		}
	}
}

// deal spreads credit evenly over the eligible feeds, which take turns at being first, and returns the rest.
func (cr *credit) deal(free int64, eligible func(*feed) bool) int64 {
	feeds, takers := &cr.deliveries.feeds, int64(0)
	for f := range feeds.all {
		if eligible(f) {
			takers++
		}
	}
	// One feed may use up the prefetch of its consumer's others, which then are eligible no more.
	for at, end := cr.next, cr.next+len(feeds.places); free > 0 && takers > 0 && at < end; at++ {
		if f := feeds.places[at%len(feeds.places)]; f != nil && eligible(f) {
			share := min(f.room(), (free+takers-1)/takers)
			f.grant(share, 0, true)
			free, takers, f.hungry, cr.next = free-share, takers-1, false, at+1
		}
	}
	return free
}
