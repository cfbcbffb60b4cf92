package gateway

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// A connection is not read while it is past one of these bounds.
const (
	maxUnanswered = 4 << 20
	maxBacklogged = 1 << 20
	// Past maxReplies a connection's channels wait, and past maxUnread so does the reading.
	maxReplies = 4 << 20
	maxUnread  = 64 << 20
	// maxTracked bounds the confirms that are kept behind one that is late.
	maxTracked = 1 << 20
	// messageCost is what a publish counts beside its bytes.
	messageCost = 32
)

const (
	// blockAfter is how long the reading may stop before the client is told.
	blockAfter = time.Second
	// maxSilence is in half heartbeat intervals.
	maxSilence = 5
)

// flow is a connection's back pressure, in both directions, and its heartbeats.
type flow struct {
	// unanswered is the bytes of publishes that the courier has, and tracked the number awaiting a confirm.
	unanswered, tracked int
	// backlogged is the bytes of frames that wait behind a channel's current method.
	backlogged int
	assembling int
	// uncommitted is the bytes in open transactions.
	uncommitted int
	// replies bounds from above the unwritten output that the client asked for. Deliveries have their own credit.
	replies int
	// starved channels wait for the output to drain before their consumers get more credit.
	starved []*channel

	wake      chan struct{}
	stalledAt time.Time

	blockCheck *loop.Timer
	blocked    bool
	// publishedLow is the bytes published since the node became low on memory, and longest the largest body ever begun.
	publishedLow, longest int
	heldUntil             time.Time
	heldFor               rpc.Outcome

	heartbeat *loop.Timer
	silence   int
	sent      bool
	// uncounted is the output since the last write ended, and output what the budget knows to be unwritten.
	uncounted, output int
}

func (c *connection) full() bool {
	return (c.outOfCredit() || c.overBudget() || c.spreading() || c.awaitsCommits() || c.ahead || c.backlogged > maxBacklogged || c.replies > maxUnread) && c.state <= running
}

func (c *connection) outOfCredit() bool {
	return c.unanswered > maxUnanswered || c.outOfMemory() || c.tracked > maxTracked
}

// outOfMemory lets large messages end that have begun, since only that frees the memory. Other channels' frames
// may come between theirs, so each channel is allowed as much as the longest takes.
func (c *connection) outOfMemory() bool {
	return c.publishedLow > 0 && (c.assembling <= maxShare || c.publishedLow >= len(c.channels)*c.longest)
}

// unread reports whether the client has yet to take too much of what it asked for.
func (c *connection) unread() bool {
	return c.replies > maxReplies || c.replies > maxShare && c.gateway.budget.tight()
}

func (c *connection) countUnanswered(bytes int) {
	if c.unanswered += bytes; bytes < 0 {
		c.recharge()
		if b := &c.gateway.budget; len(b.waiting) > 0 && (c.unanswered == 0 || b.held <= b.limit) {
			b.timer.Reset(0)
		}
	}
}

// stall reports whether the reader must wait for wake.
func (c *connection) stall() bool {
	if c.assembling > 0 {
		c.reviewSickness()
	}
	if !c.full() {
		return false
	}
	c.stalledAt = c.gateway.loop.Now()
	c.watchBlocking()
	c.awaitBudget()
	return true
}

func (c *connection) stalledFor() time.Duration {
	if c.stalledAt.IsZero() {
		return 0
	}
	return c.gateway.loop.Now().Sub(c.stalledAt)
}

func (c *connection) unstall() {
	switch {
	case c.stalledAt.IsZero():
	case c.full():
		c.awaitBudget()
	default:
		c.stalledAt, c.heardAt = time.Time{}, c.gateway.loop.Now()
		c.wake <- struct{}{}
	}
}

func (c *connection) commit(output []byte) {
	before := c.writer.Backlog()
	c.writer.Commit(output)
	added := c.writer.Backlog() - before
	if c.sent, c.uncounted = true, c.uncounted+added; added >= rpc.BulkySize {
		c.countBulk(c.writer.Backlog())
	}
	c.countOutput()
}

func (c *connection) countOutput() {
	backlog := c.writer.Backlog()
	if c.state == closed {
		backlog = 0 // it goes within the linger time
	}
	c.gateway.budget.output += backlog - c.output
	if c.output = backlog; c.bulk > 0 && backlog < rpc.BulkySize {
		c.countBulk(0)
	} else if c.bulk > 0 {
		c.countBulk(backlog)
	}
}

func (c *connection) commitReply(output []byte, size int) {
	c.replies += size
	c.commit(output)
}

func (c *connection) written() {
	c.bytesOut.Add(c.gateway.loop.Now(), c.uncounted)
	c.gateway.counts.BytesOut += int64(c.uncounted)
	c.uncounted = 0
	c.countOutput()
	if c.writer.Failed() && !c.stalledAt.IsZero() {
		c.close() // its reader cannot notice
	}
	unread := c.replies > maxShare
	if c.replies = min(c.replies, c.writer.Backlog()); unread && !c.unread() {
		for _, ch := range c.sortedChannels() {
			ch.resume.Schedule()
		}
	}
	c.unstall()
	for _, ch := range c.starved {
		ch.starved = false
		ch.replenish.Schedule()
	}
	clear(c.starved)
	c.starved = c.starved[:0]
}

// SetMemoryLow stops the reading of each connection at its next publish, or ends that.
func (g *Gateway) SetMemoryLow(low bool) {
	g.memoryLow = low
	for c := range g.connections {
		if !low {
			c.publishedLow = 0
		}
		c.unstall()
	}
}

// hold notes that a queue's owner has this connection's publishes wait.
func (c *connection) hold(reason rpc.Outcome) {
	c.heldFor, c.heldUntil = reason, c.gateway.loop.Now().Add(2*courier.CheckInterval)
	c.watchBlocking()
}

func (c *connection) watchBlocking() {
	if c.blockCheck == nil {
		c.blockCheck = c.gateway.loop.NewTimer(c.checkBlocking)
	}
	if c.state != closed {
		c.blockCheck.Start(courier.CheckInterval / 2)
	}
}

func (c *connection) checkBlocking() {
	c.reviewSickness()
	c.unstall()
	now, reason := c.gateway.loop.Now(), ""
	if b := &c.gateway.budget; c.outOfMemory() && c.assembling > maxShare && b.held > b.limit && c.stalledFor() > silentPatience {
		c.evict("unfinished") // what it holds may be why the memory stays low
		return
	}
	switch held := now.Before(c.heldUntil); {
	case c.outOfMemory():
		reason = "low on memory"
	case held && c.heldFor == rpc.DiskLow:
		reason = "low on disk"
	case held:
		reason = "a queue's disk is behind"
	case c.stalledFor() >= blockAfter && c.sickQueue == 0 && (c.queued || c.awaitsCommits()):
		reason = "low on memory"
	case c.stalledFor() >= blockAfter && !c.unread():
		reason = "waiting for a queue's owner"
	}
	if blocked := reason != ""; blocked != c.blocked {
		c.setBlocked(blocked, reason)
	}
	if c.blocked || !c.stalledAt.IsZero() || c.sickQueue != 0 {
		c.watchBlocking()
	}
}

func (c *connection) setBlocked(blocked bool, reason string) {
	c.blocked = blocked
	switch {
	case c.state != running || !c.can(blockNotify):
	case blocked:
		c.send(0, &codec.ConnectionBlocked{Reason: reason})
	default:
		c.send(0, &codec.ConnectionUnblocked{})
	}
	for _, ch := range c.sortedChannels() {
		ch.resume.Schedule() // a close does not wait for publishes that are blocked
	}
}

func (c *connection) startHeartbeats(interval time.Duration) {
	c.heartbeat = c.gateway.loop.After(interval/2, func() {
		if c.stalledAt.IsZero() || c.unread() {
			c.silence++
		}
		if c.silence > maxSilence {
			c.warn("missed heartbeats from client, timeout: " + interval.String())
			c.close()
			return
		}
		if !c.sent && c.writer.Backlog() == 0 {
			c.writer.Commit(codec.AppendHeartbeat(c.writer.Reserve(codec.FrameOverhead)))
		}
		c.sent = false
		c.heartbeat.Reset(interval / 2)
	})
}
