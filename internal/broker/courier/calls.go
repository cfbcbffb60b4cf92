package courier

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Answer ends a call. A Get that found a message leaves it held, to be settled through the same handle.
type Answer struct {
	Outcome rpc.Outcome
	// Epoch is that of the owner which answered.
	Epoch ident.Epoch
	// Count is the ready messages, or those that a purge removed.
	Count, Consumers int
	// Bytes is the size of the ready bodies, if the queue has a limit on that.
	Bytes int64

	ID          message.ID
	Redelivered bool
	// Message is borrowed.
	Message message.Message
}

// Order says whether a call waits until the publishes now on the line are
// answered. A channel asks for that if any of them may be its own.
type Order bool

// The orders.
const (
	AtOnce         Order = false
	AfterPublishes Order = true
)

type call struct {
	request      rpc.Request
	subscription *subscription
	// after is how many batches must have been answered first.
	after    uint64
	sent     bool
	deadline time.Time
	done     func(Answer)
}

func (l *line) call(c *call, order Order) {
	if l.ended {
		c.done(Answer{Outcome: rpc.Gone})
		return
	}
	if order == AfterPublishes {
		c.after = l.pipeline.answered + uint64(len(l.pipeline.batches))
	}
	c.request.Number, c.deadline = l.courier.next(), l.courier.loop.Now().Add(l.courier.OwnerTimeout)
	l.calls = append(l.calls, c)
	l.watch()
}

func (l *line) sendCalls(due func(*call) bool) {
	for _, c := range l.calls {
		if c.sent || !due(c) {
			continue
		}
		if c.sent = true; c.subscription != nil {
			c.request.Subscription = c.subscription.whole()
		}
		l.request(&c.request)
	}
}

func (l *line) answer(reply *rpc.Reply) {
	i := slices.IndexFunc(l.calls, func(c *call) bool { return c.request.Number == reply.Number })
	if i < 0 {
		return
	}
	c := l.calls[i]
	if i == 0 && len(l.calls) > 1 {
		l.calls[0], l.calls = nil, l.calls[1:] // answers mostly come in order: do not move the rest
	} else {
		l.calls = slices.Delete(l.calls, i, i+1)
	}
	c.done(Answer{
		Outcome: reply.Outcome, Epoch: l.record.Epoch, Count: int(reply.Count), Consumers: int(reply.Consumers), Bytes: reply.Bytes,
		ID: reply.First, Redelivered: reply.Redelivered, Message: reply.Messages,
	})
}

// callOverdue does not count the time that a call spends behind publishes that a disk holds up, or that a get waits for this node to have room.
func (l *line) callOverdue() bool {
	s, now := &l.pipeline, l.courier.loop.Now()
	for _, c := range l.calls {
		if c.after > s.answered && (s.paused == rpc.DiskLow || s.paused == rpc.DiskBehind || s.spool == holding.Flowing || s.spool == holding.DiskFull) ||
			c.request.Kind == rpc.Get && l.host.allBulk.Load() >= rpc.BulkCredit {
			c.deadline = now.Add(l.courier.OwnerTimeout)
		}
	}
	return slices.ContainsFunc(l.calls, func(c *call) bool { return !now.Before(c.deadline) })
}
