package broker

import (
	"time"

	"github.com/warrenmq/warren/internal/broker/refusal"
)

// deadline returns when a delivery made now times out. It is rounded up by at
// most a sixteenth, so that a run of deliveries stays one entry.
func (c *consumer) deadline() time.Duration {
	if c.timeout == 0 || c.noAck {
		return 0
	}
	d, b := c.deliveries, c.deliveries.session.shard
	if c.timer == nil {
		c.timer = b.loop.NewTimer(func() {
			if c.overdue, d.overdue = true, append(d.overdue, c); len(d.overdue) == 1 {
				b.loop.Later(d.checkTimeouts)
			}
		})
	}
	c.timer.Start(c.timeout)
	step := max(c.timeout/16, time.Millisecond)
	return ((b.uptime()+c.timeout)/step + 1) * step
}

// checkTimeouts looks at each overdue consumer's oldest delivery. It passes over the session's deliveries once for them all.
func (d *Deliveries) checkTimeouts() {
	overdue, unseen := d.overdue, len(d.overdue)
	var late []*consumer
	for held := range d.unacked.All {
		if c := held.consumer; c != nil && c.overdue {
			if wait := held.deadline - d.session.shard.uptime(); wait > 0 {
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
	if d.overdue = nil; len(late) > 0 && d.session.state == sessionOpen {
		d.timeOut(late)
	}
}

// timeOut cancels consumers and requeues their messages. The client may still settle their tags, to no effect.
func (d *Deliveries) timeOut(late []*consumer) {
	s := d.session
	for _, c := range late {
		s.shard.Log.Warn("a consumer has timed out; its messages are requeued", "consumer", c.tag, "client", s.client.transport.Peer().Remote, "timeout", c.timeout)
		if c.timedOut, c.revoked = true, true; c.state == consumerActive {
			c.revoke(refusal.Errorf(refusal.Invalid, "delivery acknowledgement on channel %d timed out after %v", s.Number, c.timeout))
		}
		if s.state != sessionOpen {
			return
		}
	}
	for held := range d.unacked.All {
		if held.consumer != nil && held.consumer.timedOut {
			d.settle(*held, Requeue)
			held.line, held.consumer = nil, nil
		}
	}
	for _, c := range late {
		if c.unacked > 0 {
			c.timer.Reset(c.timeout) // a rollback may bring them back
		}
	}
}
