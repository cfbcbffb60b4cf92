package gateway

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// A request may cost far more than its bytes. So a connection's work is counted by what it fans out to, and is spread over turns.

const (
	// maxTurnWork is in the router's steps, and takes a few milliseconds.
	maxTurnWork = 150_000
	// lightSize is how much a connection may have unanswered, and still go ahead of those that keep a disk busy.
	lightSize = 64 << 10
)

// turnWork is the router's count at the start of a turn.
type turnWork struct {
	at    time.Time
	steps int
}

// overworked reports whether the turn has done enough. Its first call in a turn comes before any work.
func (g *Gateway) overworked() bool {
	if now := g.loop.Now(); now != g.turn.at {
		g.turn = turnWork{now, g.Router.Work()}
	}
	return g.Router.Work()-g.turn.steps > maxTurnWork
}

// pace is the work that a connection has left for later turns. It is done even if the client goes.
type pace struct {
	later *loop.Timer
	// fanouts are in order, and have gathered bytes of messages.
	fanouts  []*fanout
	gathered int
	// readingOn is set between two turns that share one read.
	readingOn bool
	// yielded channels go on in the next turn.
	yielded []*channel
}

// Light implements courier.Publisher.
func (ch *channel) Light() bool { return ch.conn.unanswered <= lightSize && len(ch.conn.fanouts) == 0 }

// mustYield reports whether the channel has to leave its next step for later. It is then resumed.
// Any step but a publish waits for the fanouts, since it may have to follow them.
func (ch *channel) mustYield(publishes bool) bool {
	if c := ch.conn; (len(c.fanouts) == 0 || publishes && !c.spreading()) && !ch.gateway.overworked() {
		return false
	}
	ch.yield()
	ch.conn.goOnSoon()
	return true
}

// publishes reports whether a frame is part of a publish.
func publishes(frame codec.Frame) bool {
	return frame.Type != codec.FrameMethod || codec.PeekMethod(frame.Payload) == codec.BasicPublishID
}

// yield has the channel resumed after the connection's next answer.
func (ch *channel) yield() {
	if !ch.yielded {
		ch.yielded, ch.conn.yielded = true, append(ch.conn.yielded, ch)
	}
}

func (c *connection) goOnSoon() {
	if c.later == nil {
		c.later = c.gateway.loop.NewTimer(c.goOn)
	}
	c.later.Start(0)
}

func (c *connection) goOn() {
	if len(c.fanouts) > 0 {
		if !c.readingOn || c.spreading() {
			c.spread()
		}
		return
	}
	for _, ch := range c.yielded {
		if ch.yielded = false; ch.tx != nil {
			ch.tx.check.Schedule()
		}
		ch.resume.Schedule()
	}
	c.yielded = nil
	c.unstall()
}
