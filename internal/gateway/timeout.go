package gateway

import (
	"time"

	"github.com/warrenmq/warren/internal/amqp"
)

// deadline returns when a delivery made now times out. It is rounded up by at
// most a sixteenth, so that a run of deliveries stays one entry.
func (c *consumer) deadline() time.Duration {
	if c.timeout == 0 || c.noAck {
		return 0
	}
	g := c.channel.gateway
	if c.timer == nil {
		c.timer = g.loop.NewTimer(c.checkTimeout)
	}
	c.timer.Start(c.timeout)
	step := max(c.timeout/16, time.Millisecond)
	return ((g.uptime()+c.timeout)/step + 1) * step
}

// uptime is a clock that never jumps.
func (g *Gateway) uptime() time.Duration { return g.loop.Now().Sub(g.startedAt) }

func (c *consumer) checkTimeout() {
	for d := range c.channel.unacked.All {
		if d.consumer != c {
			continue
		}
		if wait := d.deadline - c.channel.gateway.uptime(); wait > 0 {
			c.timer.Reset(wait)
		} else {
			c.timeOut()
		}
		return
	}
	c.timer.Reset(c.timeout) // an open transaction has what it holds
}

// timeOut cancels the consumer and requeues its messages. The client may still settle their tags, to no effect.
func (c *consumer) timeOut() {
	ch := c.channel
	ch.gateway.Log.Warn("a consumer has timed out; its messages are requeued", "consumer", c.tag, "client", ch.conn.conn.RemoteAddr().String(), "timeout", c.timeout)
	if c.timedOut = true; c.active {
		if !ch.conn.can(cancelNotify) {
			ch.fail(amqp.Errorf(amqp.PreconditionFailed, "delivery acknowledgement on channel %d timed out after %v", ch.number, c.timeout), 0)
			ch.waiting = false
			return
		}
		ch.send(&amqp.BasicCancel{ConsumerTag: c.tag, NoWait: true})
		c.cancel(func() {})
	}
	for d := range ch.unacked.All {
		if d.consumer == c {
			ch.settleDelivery(*d, requeue)
			d.line, d.consumer = nil, nil
		}
	}
	if c.unacked > 0 {
		c.timer.Reset(c.timeout) // a rollback may bring them back
	}
}
