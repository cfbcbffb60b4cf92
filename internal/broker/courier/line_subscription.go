package courier

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A subscription is the line's end of a Subscription.
type subscription struct {
	line   *line
	holder *Subscription
	// terms hold all the credit that is out, of which unsent has yet to go.
	terms                   rpc.Subscription
	unsentCount, unsentSize int64

	active, cancelling    bool
	recalling, recallSent bool
	changed, granted      bool
}

func (l *line) subscribe(s *subscription, order Order, done func(Answer)) {
	if s.line, s.terms.ID = l, l.courier.next(); l.subscriptions == nil {
		l.subscriptions = map[uint64]*subscription{}
	}
	l.subscriptions[s.terms.ID] = s
	l.call(&call{request: rpc.Request{Kind: rpc.Subscribe}, subscription: s, done: func(answer Answer) {
		if s.active = answer.Outcome == rpc.OK; s.active {
			s.change()
		} else {
			delete(l.subscriptions, s.terms.ID)
		}
		done(answer)
	}}, order)
}

func (s *subscription) cancel(done func(Answer)) {
	s.cancelling = true
	request := rpc.Request{Kind: rpc.Unsubscribe, Subscription: rpc.Subscription{ID: s.terms.ID}}
	s.line.call(&call{request: request, done: func(answer Answer) {
		delete(s.line.subscriptions, s.terms.ID)
		done(answer)
	}}, AtOnce)
}

func (s *subscription) grant(count, size int64, shared bool) {
	s.granted = true
	s.terms.Count, s.terms.Bytes, s.terms.Shared = s.terms.Count+count, s.terms.Bytes+size, shared
	s.unsentCount, s.unsentSize = s.unsentCount+count, s.unsentSize+size
	s.change()
}

func (s *subscription) tell(run func()) { s.line.courier.tell(s.holder.handle.port, run) }

func (s *subscription) change() {
	if !s.changed && !s.line.ended {
		s.changed, s.line.changed = true, append(s.line.changed, s)
		s.line.flush.Schedule()
	}
}

// whole returns the terms for an owner that does not know the subscription.
func (s *subscription) whole() rpc.Subscription {
	s.unsentCount, s.unsentSize, s.granted, s.recallSent = 0, 0, false, false
	if s.recalling {
		s.change()
	}
	return s.terms
}

func (l *line) sendCredit() {
	for _, s := range l.changed {
		if s.changed = false; !s.active || s.cancelling {
			continue
		}
		if s.granted {
			credit := rpc.Subscription{ID: s.terms.ID, Count: s.unsentCount, Bytes: s.unsentSize, Shared: s.terms.Shared}
			l.request(&rpc.Request{Kind: rpc.Credit, Subscription: credit})
			s.unsentCount, s.unsentSize, s.granted = 0, 0, false
		}
		if s.recalling && !s.recallSent {
			l.request(&rpc.Request{Kind: rpc.Recall, Subscription: rpc.Subscription{ID: s.terms.ID}})
			s.recallSent = true
		}
	}
	clear(l.changed)
	l.changed = l.changed[:0]
}

func (l *line) notify(reply *rpc.Reply, ids message.Range) {
	s := l.subscriptions[reply.Number]
	if s == nil {
		l.settle(ids, &l.requeued)
		return
	}
	switch reply.Kind {
	case rpc.Deliver:
		l.lastServed = s.terms.ID
		s.terms.Count -= int64(ids.Len())
		s.terms.Bytes -= int64(len(reply.Messages))
		l.courier.deliver(s.holder, ids, reply.Redelivered, reply.Messages)
	case rpc.Ranked:
		rank := uint64(reply.Count)
		s.terms.Rank = rank
		s.tell(func() { s.holder.rank = rank })
	case rpc.Turn:
		active := reply.Count == 1
		s.terms.Active = s.terms.Active || active
		s.tell(func() { s.holder.consumer.Turn(active) })
	case rpc.Wanted:
		s.tell(s.holder.consumer.Wanted)
	case rpc.Recalled:
		count := reply.Count
		s.terms.Count, s.recalling, s.recallSent = s.terms.Count-count, false, false
		s.tell(func() { s.holder.recalled(count) })
	case rpc.Cancelled:
		if delete(l.subscriptions, s.terms.ID); !s.cancelling {
			s.tell(s.holder.cancelled)
		}
	default:
	}
}

// sortedSubscriptions lists the subscriptions, oldest first.
func (l *line) sortedSubscriptions() []*subscription {
	return slices.SortedFunc(maps.Values(l.subscriptions), func(a, b *subscription) int { return cmp.Compare(a.terms.ID, b.terms.ID) })
}
