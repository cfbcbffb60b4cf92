package transport

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

// Heartbeats say how both ends show that they are alive.
type Heartbeats struct {
	// Frame, unless nil, is sent after each Period that has had no output.
	Period time.Duration
	Frame  []byte
	// Missed is called once the client has been silent for more than Patience, unless that is 0.
	Patience time.Duration
	Missed   func()
}

type heartbeats struct {
	timer *loop.Timer
	// silence is the time since the last input, and sent says whether the present period has had output.
	silence time.Duration
	sent    bool
}

// StartHeartbeats is for the handshake. They end with Abandon.
func (c *Conn) StartHeartbeats(terms Heartbeats) {
	h := &c.heartbeats
	h.timer = c.Loop.After(terms.Period, func() {
		// A client that the broker does not read is not silent, unless that is its own doing.
		if !c.stopped || c.Client.Output.Unread() {
			h.silence += terms.Period
		}
		if terms.Patience > 0 && h.silence > terms.Patience {
			terms.Missed()
			return
		}
		if !h.sent && c.Writer.Backlog() == 0 && terms.Frame != nil {
			c.Send(terms.Frame)
		}
		h.sent = false
		h.timer.Reset(terms.Period)
	})
}

// BeatAsAgreed starts heartbeats as RabbitMQ has them where both ends agree on one time-out.
func (c *Conn) BeatAsAgreed(timeout time.Duration, frame []byte) {
	if timeout > 0 {
		c.StartHeartbeats(Heartbeats{Period: timeout / 2, Frame: frame, Patience: 5 * timeout / 2, Missed: func() {
			c.Client.Warn("missed heartbeats from client, timeout: " + timeout.String())
			c.Close()
		}})
	}
}
