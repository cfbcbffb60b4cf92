package gateway

import (
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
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
	ch := c.channel
	if c.overdue, ch.overdue = true, append(ch.overdue, c); len(ch.overdue) == 1 {
		ch.gateway.loop.Later(ch.checkTimeouts)
	}
}

// checkTimeouts looks at each overdue consumer's oldest delivery. It passes over the channel's deliveries once for them all.
func (ch *channel) checkTimeouts() {
	overdue, unseen := ch.overdue, len(ch.overdue)
	var late []*consumer
	for d := range ch.unacked.All {
		if c := d.consumer; c != nil && c.overdue {
			if wait := d.deadline - ch.gateway.uptime(); wait > 0 {
				c.timer.Reset(wait)
			} else {
				late = append(late, c)
			}
			if c.overdue, unseen = false, unseen-1; unseen == 0 {
				break
			}
		}
	}
	for _, c := range overdue {
		if c.overdue && c.unacked > 0 {
			c.timer.Reset(c.timeout) // an open transaction has what it holds
		}
		c.overdue = false
	}
	if ch.overdue = nil; len(late) > 0 && !ch.released {
		ch.timeOut(late)
	}
}

// timeOut cancels consumers and requeues their messages. The client may still settle their tags, to no effect.
func (ch *channel) timeOut(late []*consumer) {
	for _, c := range late {
		ch.gateway.Log.Warn("a consumer has timed out; its messages are requeued", "consumer", c.tag, "client", ch.conn.conn.RemoteAddr().String(), "timeout", c.timeout)
		if c.timedOut = true; !c.active {
			continue
		}
		if !ch.conn.can(cancelNotify) {
			ch.fail(codec.Errorf(codec.PreconditionFailed, "delivery acknowledgement on channel %d timed out after %v", ch.number, c.timeout), 0)
			ch.waiting = false
			return
		}
		ch.send(&codec.BasicCancel{ConsumerTag: c.tag, NoWait: true})
		c.cancel(func() {})
	}
	for d := range ch.unacked.All {
		if d.consumer != nil && d.consumer.timedOut {
			ch.settleDelivery(*d, requeue)
			d.line, d.consumer = nil, nil
		}
	}
	for _, c := range late {
		if c.unacked > 0 {
			c.timer.Reset(c.timeout) // a rollback may bring them back
		}
	}
}
