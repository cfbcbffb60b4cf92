package amqp091

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// maxSilence is in half intervals.
const maxSilence = 5

type heartbeats struct {
	interval time.Duration
	timer    *loop.Timer
	// silence counts the half intervals since the last input, and sent says whether the present one has had output.
	silence int
	sent    bool
}

func (h *heartbeats) start(c *connection, interval time.Duration) {
	h.interval, h.timer = interval, c.shard.loop.After(interval/2, func() {
		// A client that the broker does not read is not silent, unless that is its own doing.
		if !c.stopped || c.client.Output.Unread() {
			h.silence++
		}
		if h.silence > maxSilence {
			c.client.Warn("missed heartbeats from client, timeout: " + interval.String())
			c.close()
			return
		}
		if !h.sent && c.writer.Backlog() == 0 {
			c.writer.Commit(codec.AppendHeartbeat(c.writer.Reserve(codec.FrameOverhead)))
		}
		h.sent = false
		h.timer.Reset(interval / 2)
	})
}
