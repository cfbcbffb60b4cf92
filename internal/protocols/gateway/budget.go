package gateway

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const (
	// Over the budget, a connection may still hold an even share of it, within these bounds.
	minShare, maxShare = 4 << 10, 256 << 10
	budgetTick         = 50 * time.Millisecond
	// silentPatience is how long a client may sit on part of a message, sent or received, while others wait for the room.
	silentPatience = 10 * time.Second
	// minProgress is the input that counts as going on with a message. Heartbeats do not.
	minProgress = 16 << 10
)

// A budget bounds what all connections together hold of what they have sent: parts of
// frames and messages, frames that wait their turn, and publishes that no queue has answered.
//
// Past it, the reading of each connection stops at its share. A message larger than that
// could then never be completed, so one such connection at a time is favoured, and read on.
type budget struct {
	// held is the sum of the connections' charges, and unanswered the part of it that queues have yet to answer.
	limit, held, unanswered int
	// sick is the charges of connections that wait for sick queues. Only what is past the limit counts as held too.
	sick int
	// assembling is the most that one connection's unfinished messages may take.
	assembling int
	// waiting connections are stopped for the budget's sake, in order.
	waiting  []*connection
	favoured *connection
	// finished counts the large messages of the favoured connection since favouredAt.
	finished   int
	favouredAt time.Time
	// newestNext alternates the favour between the line's two ends, so that a crowd of silent clients holds up no newcomer for long.
	newestNext bool
	timer      *loop.Timer
	sweptAt    time.Time

	// transactions is the bytes that await a commit, committing those that have had it, and output those that await a client.
	transactions, committing, output int
	// bulk is the part of that output whose connections have a bulky message in it.
	bulk int
	// runs counts the entries of all channels' unacknowledged deliveries.
	runs int
}

// holding is a connection's part in the budget.
type holding struct {
	// partial is the bytes of a frame that has yet to arrive whole, and largest the size of the last large publish.
	partial, largest int
	// charge is what the budget has of the connection, chargedUnanswered the part that awaits queues, and chargedSick whether it counts as sick.
	charge, chargedUnanswered int
	chargedSick               bool
	// sickQueue is one that the connection waits for, or 0.
	sickQueue ident.Queue
	// heard is the input since heardAt.
	heard   int
	heardAt time.Time
	queued  bool

	// bulk is the connection's part of the budget's. Its writer has been at progress since readAt.
	bulk     int
	progress uint64
	readAt   time.Time
}

// hear notes input, behind which the connection's unfinished messages are as they stand.
func (c *connection) hear(bytes int) {
	if c.heard += bytes; c.heard >= minProgress || c.partial+c.assembling <= minShare {
		c.heard, c.heardAt = 0, c.gateway.loop.Now()
	}
}

// countBulk sets how much output the connection has, with a bulky message in it.
func (c *connection) countBulk(bytes int) {
	g, b := c.gateway, &c.gateway.budget
	if c.bulk == 0 {
		c.readAt = g.loop.Now()
	}
	b.bulk, c.bulk = b.bulk+bytes-c.bulk, bytes
	if g.Courier.SetGlutted(b.bulk > b.limit); b.bulk > b.limit {
		b.timer.Start(budgetTick)
	}
}

// overflowing reports whether returned messages would add to far too much output.
func (b *budget) overflowing() bool { return b.bulk > 2*b.limit }

// recharge counts a message for many queues about once, as the courier keeps it once.
func (c *connection) recharge() {
	c.gateway.budget.count(&c.holding, -1)
	c.chargedUnanswered, c.chargedSick = min(c.unanswered, maxUnanswered+c.largest), c.sickQueue != 0
	c.charge = c.partial + c.assembling + c.backlogged + max(c.gathered, c.chargedUnanswered)
	c.gateway.budget.count(&c.holding, 1)
}

func (b *budget) count(h *holding, sign int) {
	if !h.chargedSick {
		b.held, b.unanswered = b.held+sign*h.charge, b.unanswered+sign*h.chargedUnanswered
		return
	}
	b.held -= max(b.sick-b.limit, 0)
	b.sick += sign * h.charge
	b.held += max(b.sick-b.limit, 0)
}

func (c *connection) overBudget() bool {
	b := &c.gateway.budget
	if c.recharge(); c.sickQueue != 0 && c.tooSick() {
		return true
	} else if b.held <= b.limit && !b.overflowing() {
		return false
	}
	return c.charge > min(max(b.limit/max(len(c.gateway.connections), 1), minShare), maxShare) && (b.favoured != c || c.unanswered > 0)
}

// awaitBudget puts a connection whose reading has stopped in line.
func (c *connection) awaitBudget() {
	if b := &c.gateway.budget; !c.queued && c.sickQueue == 0 && c.overBudget() {
		c.queued, b.waiting = true, append(b.waiting, c)
		// One that interleaves its channels has other messages unfinished, and there may be no room to leave them so.
		if b.favoured == c && (b.held <= 2*b.limit || c.assembling <= maxShare) {
			b.favoured = nil
		}
		b.timer.Start(0)
	}
}

// shareBudget lets those go on for whom there is room now.
func (g *Gateway) shareBudget() {
	b, now := &g.budget, g.loop.Now()
	if max(b.held, b.bulk) > b.limit && now.Sub(b.sweptAt) > silentPatience/4 {
		b.sweptAt = now
		g.evictSilent()
	}
	g.passFavour()
	// Each that is woken is counted as taking a share, or all would rush in at once.
	room := b.limit - b.held
	b.waiting = slices.DeleteFunc(b.waiting, func(c *connection) bool {
		if !c.stalledAt.IsZero() && c.sickQueue == 0 && (c.overBudget() || room < 0 && b.held <= b.limit) {
			return false
		}
		room -= maxShare
		c.queued = false
		c.unstall()
		return true
	})
	if len(b.waiting) > 0 || b.bulk > b.limit {
		b.timer.Start(budgetTick)
	}
}

// passFavour keeps one unfinished message coming, unless too many finished ones are still unanswered.
func (g *Gateway) passFavour() {
	b := &g.budget
	if c := b.favoured; c != nil && c.state <= running && c.partial+c.assembling > 0 {
		// A client that is slow, or has had its message, loses its turn only if there is room to leave the rest unfinished.
		switch crowded := b.held > 2*b.limit && c.charge > maxShare; {
		case crowded && c.overstays():
			c.evict("unfinished")
		case crowded, b.finished == 0 && g.loop.Now().Sub(c.heardAt) <= 2*budgetTick:
			return
		}
	}
	if b.favoured = nil; b.held <= b.limit || b.unanswered > b.limit || b.overflowing() {
		return
	}
	line := slices.All(b.waiting)
	if b.newestNext {
		line = slices.Backward(b.waiting)
	}
	for _, c := range line {
		if !c.stalledAt.IsZero() && c.unanswered == 0 && c.sickQueue == 0 && c.partial+c.assembling > 0 {
			b.favoured, b.finished, b.favouredAt, b.newestNext = c, 0, g.loop.Now(), !b.newestNext
			return
		}
	}
}

// overstays reports whether the favoured connection keeps others waiting by beginning messages before its last ones end.
func (c *connection) overstays() bool {
	b := &c.gateway.budget
	return c.assembling > maxShare && b.finished > len(c.channels) && c.gateway.loop.Now().Sub(b.favouredAt) > silentPatience &&
		slices.ContainsFunc(b.waiting, func(other *connection) bool { return other != c && other.stalledFor() > silentPatience })
}

// evictSilent closes the connections that have stopped in the middle of a frame or a message by themselves.
func (g *Gateway) evictSilent() {
	b, now := &g.budget, g.loop.Now()
	input, output := b.held > b.limit, b.bulk > b.limit
	for c := range g.connections {
		if progress := c.writer.Progress(); progress != c.progress {
			c.progress, c.readAt = progress, now
		}
		switch {
		case input && c.stalledAt.IsZero() && c.partial+c.assembling > minShare && now.Sub(c.heardAt) > silentPatience:
			c.evict("unfinished")
		case output && c.bulk > 0 && now.Sub(c.readAt) > silentPatience:
			c.evict("unread")
		}
	}
}

func (c *connection) evict(what string) {
	c.fail(codec.Errorf(codec.ResourceError, "the node is short of memory, and this connection has left a message %s for %v", what, silentPatience), 0)
	c.close()
}

// tight reports whether so much output awaits slow clients that consumers should get little at a time.
func (b *budget) tight() bool { return b.output > b.limit }

// crowded reports whether a channel has so many scattered deliveries unacknowledged that it must settle some before it gets more.
func (ch *channel) crowded() bool {
	// A run also has its ranges in the courier and in its queue.
	const runCost, minRuns = 256, 1024
	b := &ch.gateway.budget
	return b.runs*runCost > b.limit && ch.unacked.length > minRuns
}

// countRuns follows a change of the channel's unacknowledged deliveries.
func (ch *channel) countRuns() {
	ch.gateway.budget.runs += ch.unacked.length - ch.runs
	ch.runs = ch.unacked.length
}
