package courier

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Consumer receives a subscription's messages and news.
type Consumer interface {
	// Deliver borrows a run of messages. They stay held until they are settled on the line.
	Deliver(ids message.Range, redelivered bool, messages []byte)
	// Wanted says that messages wait for shared credit.
	Wanted()
	// Recalled says that the credit which Recall asked for is back.
	Recalled()
	// Cancelled says that the subscription has ended without being asked to.
	Cancelled()
}

// Subscription is a consumer's place at a queue.
type Subscription struct {
	line     *Line
	consumer Consumer
	// terms hold all the credit that is out, of which unsent has yet to go.
	terms                   rpc.Subscription
	unsentCount, unsentSize int64

	active, cancelling    bool
	recalling, recallSent bool
	changed, granted      bool
}

// Subscribe adds a consumer. Credit granted in the same iteration goes with the request.
func (l *Line) Subscribe(consumer Consumer, priority int64, exclusive bool, order Order, done func(Answer)) *Subscription {
	s := &Subscription{line: l, consumer: consumer, terms: rpc.Subscription{ID: l.courier.next(), Priority: priority, Exclusive: exclusive}}
	if l.subscriptions == nil {
		l.subscriptions = map[uint64]*Subscription{}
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
	return s
}

// Cancel ends a subscription whose Subscribe has been answered. Deliveries may come until done.
func (s *Subscription) Cancel(done func(Answer)) {
	s.cancelling = true
	request := rpc.Request{Kind: rpc.Unsubscribe, Subscription: rpc.Subscription{ID: s.terms.ID}}
	s.line.call(&call{request: request, done: func(answer Answer) {
		delete(s.line.subscriptions, s.terms.ID)
		done(answer)
	}}, AtOnce)
}

// ID tells the subscription from this node's others.
func (s *Subscription) ID() uint64 { return s.terms.ID }

// Credit is how many more messages may arrive.
func (s *Subscription) Credit() int64 { return s.terms.Count }

// Grant adds credit. Shared says that the owner should ask when it wants more.
func (s *Subscription) Grant(count, size int64, shared bool) {
	s.granted = true
	s.terms.Count, s.terms.Bytes, s.terms.Shared = s.terms.Count+count, s.terms.Bytes+size, shared
	s.unsentCount, s.unsentSize = s.unsentCount+count, s.unsentSize+size
	s.change()
}

// Shared is what the last Grant said.
func (s *Subscription) Shared() bool { return s.terms.Shared }

// Recall asks for the unused count of shared credit back.
func (s *Subscription) Recall() {
	s.recalling = true
	s.change()
}

// Recalling reports whether a Recall is under way.
func (s *Subscription) Recalling() bool { return s.recalling }

func (s *Subscription) change() {
	if !s.changed && !s.line.ended {
		s.changed, s.line.changed = true, append(s.line.changed, s)
		s.line.flush.Schedule()
	}
}

// whole returns the terms for an owner that does not know the subscription.
func (s *Subscription) whole() rpc.Subscription {
	s.unsentCount, s.unsentSize, s.granted, s.recallSent = 0, 0, false, false
	if s.recalling {
		s.change()
	}
	return s.terms
}

func (l *Line) sendCredit() {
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

func (l *Line) notify(reply *rpc.Reply, ids message.Range) {
	s := l.subscriptions[reply.Number]
	if s == nil {
		l.Requeue(ids)
		return
	}
	switch reply.Kind {
	case rpc.Deliver:
		s.terms.Count -= int64(ids.Len())
		s.terms.Bytes -= int64(len(reply.Messages))
		s.consumer.Deliver(ids, reply.Redelivered, reply.Messages)
	case rpc.Ranked:
		s.terms.Rank = uint64(reply.Count)
	case rpc.Wanted:
		s.consumer.Wanted()
	case rpc.Recalled:
		s.terms.Count -= reply.Count
		s.recalling, s.recallSent = false, false
		s.consumer.Recalled()
	case rpc.Cancelled:
		if delete(l.subscriptions, s.terms.ID); !s.cancelling {
			s.consumer.Cancelled()
		}
	default:
	}
}

// sortedSubscriptions lists the subscriptions, oldest first.
func (l *Line) sortedSubscriptions() []*Subscription {
	return slices.SortedFunc(maps.Values(l.subscriptions), func(a, b *Subscription) int { return cmp.Compare(a.terms.ID, b.terms.ID) })
}
