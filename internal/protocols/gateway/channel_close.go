package gateway

import (
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// ending is how far a channel has got with closing.
type ending struct {
	// released channels carry out nothing more, and muted ones send nothing more.
	released, muted bool
	// farewells counts the answers that owners have yet to give.
	farewells int
	awaitsOk  bool
	failed    bool
	ended     bool
}

// fail closes the channel, or its connection, with an error.
func (ch *channel) fail(err *codec.Error, cause codec.MethodID) {
	if err.Code.ClosesConnection() {
		ch.conn.fail(err, cause)
		return
	}
	ch.sendConfirms()
	ch.send(&codec.ChannelClose{Code: err.Code, Text: err.ReplyText(), Cause: cause})
	ch.failed, ch.muted = true, true
	ch.release()
}

// handleWhileFailed drops all that the client sent before it saw channel.close.
func (ch *channel) handleWhileFailed(id codec.MethodID) {
	if id == codec.ChannelCloseID {
		ch.conn.send(ch.number, &codec.ChannelCloseOk{})
	}
	if id == codec.ChannelCloseID || id == codec.ChannelCloseOkID {
		ch.conn.forget(ch)
	}
}

// release cancels the consumers and requeues what is unacknowledged.
func (ch *channel) release() {
	if ch.conn.state > finishing {
		ch.waiting = false
		ch.dropBacklog()
	}
	if ch.released {
		return
	}
	if ch.released = true; ch.counted {
		if ch.counted = false; !ch.conn.direct {
			ch.gateway.quotas.release(userChannels(ch.conn.user))
		}
		ch.conn.churn(&ch.gateway.churn.channelsClosed)
	}
	ch.dropContent()
	ch.farewells++
	ch.rollBack()
	var active []*consumer
	for c := range ch.consumers.all {
		if c.active {
			c.active, active = false, append(active, c)
		}
	}
	ch.letGo(active)
}

// letGo requeues only after the last cancel, or the messages could come straight back.
func (ch *channel) letGo(consumers []*consumer) {
	for i, c := range consumers {
		if cancels := &ch.gateway.cancels; !cancels.allow() {
			cancels.postpone(func() { ch.letGo(consumers[i:]) })
			return
		}
		if ch.consumers.has(c) {
			ch.farewells++
			c.cancel(ch.farewell)
		}
	}
	ch.requeueAll()
	ch.farewell()
}

// farewell counts an answer. After the last, it waits for the settles to be committed.
func (ch *channel) farewell() {
	if ch.farewells--; ch.farewells > 0 {
		return
	}
	lines := ch.lines
	ch.lines, ch.farewells = nil, len(lines)
	for line := range lines {
		line.Barrier(func(rpc.Outcome) { ch.farewell() })
	}
	ch.resume.Schedule()
}

func (ch *channel) endIfDone() {
	c := ch.conn
	if !ch.released || ch.ended || ch.farewells > 0 || ch.unanswered > 0 && !c.blocked {
		return
	}
	ch.sendConfirms()
	ch.ended, ch.waiting = true, false
	if ch.awaitsOk {
		ch.send(&codec.ChannelCloseOk{})
	}
	if !ch.failed {
		c.forget(ch)
	}
	ch.resume.Schedule()
	c.channelEnded()
}
