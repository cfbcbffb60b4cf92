package courier

import (
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Consumer receives a subscription's messages and news.
type Consumer interface {
	// Deliver borrows a run of messages. They stay held until they are settled through its handle.
	Deliver(ids message.Range, redelivered bool, messages []byte)
	// Wanted says that messages wait for shared credit.
	Wanted()
	// Recalled says how much of the credit which Recall asked for is back.
	Recalled(count int64)
	// Turn says that a member of a stream's group is the active one now, or else should Yield.
	Turn(active bool)
	// Cancelled says that the subscription has ended without being asked to.
	Cancelled()
}

// Subscription is a consumer's place at a queue, as its port sees it.
type Subscription struct {
	handle   *Handle
	consumer Consumer
	// atLine belongs to the queue's shard.
	atLine *subscription

	credit                        int64
	rank                          uint64
	shared, recalling, cancelling bool
}

// Subscribe adds a consumer, on terms that have no id and no credit. Credit granted in the same iteration goes with the request.
func (h *Handle) Subscribe(consumer Consumer, terms rpc.Subscription, order Order, done func(Answer)) *Subscription {
	s := &Subscription{handle: h, consumer: consumer, rank: terms.Rank}
	s.atLine = &subscription{holder: s, terms: terms}
	h.ask(func(c *shard) { h.line.subscribe(s.atLine, order, h.answering(c, done)) })
	return s
}

// Cancel ends a subscription whose Subscribe has been answered. Deliveries may come until done.
func (s *Subscription) Cancel(done func(Answer)) {
	s.cancelling = true
	s.handle.ask(func(c *shard) { s.atLine.cancel(s.handle.answering(c, done)) })
}

func (s *Subscription) cancelled() {
	if !s.cancelling {
		s.consumer.Cancelled()
	}
}

// ID tells a subscription that has been answered from this node's others to its queue.
func (s *Subscription) ID() uint64 { return s.atLine.terms.ID }

// Rank is its place among those that wait to be the single active one, or 0.
func (s *Subscription) Rank() uint64 { return s.rank }

// Credit is how many more messages may arrive.
func (s *Subscription) Credit() int64 { return s.credit }

// Grant adds credit. Shared says that the owner should ask when it wants more.
func (s *Subscription) Grant(count, size int64, shared bool) {
	s.credit, s.shared = s.credit+count, shared
	s.handle.send(request{kind: toGrant, subscription: s.atLine, count: count, size: size, shared: shared})
}

// Shared is what the last Grant said.
func (s *Subscription) Shared() bool { return s.shared }

// Recall asks for the unused count of shared credit back.
func (s *Subscription) Recall() {
	s.recalling = true
	s.handle.ask(func(*shard) {
		s.atLine.recalling = true
		s.atLine.change()
	})
}

// Recalling reports whether a Recall is under way.
func (s *Subscription) Recalling() bool { return s.recalling }

func (s *Subscription) recalled(count int64) {
	s.credit, s.recalling = s.credit-count, false
	s.consumer.Recalled(count)
}

// Yield gives up the turn, behind the publishes so far. The next member then finds the offset that this one has stored.
func (s *Subscription) Yield() {
	s.handle.ask(func(*shard) {
		atLine := s.atLine
		yield := rpc.Request{Kind: rpc.Yield, Subscription: rpc.Subscription{ID: atLine.terms.ID}}
		atLine.line.call(&call{request: yield, done: func(Answer) { atLine.terms.Active = false }}, AfterPublishes)
	})
}

// Available asks how many messages, from an id on, wait for a subscription that has been answered. For a stream, the answer's ID is its end.
func (s *Subscription) Available(from message.ID, done func(Answer)) {
	s.handle.call(rpc.Request{Kind: rpc.Available, From: from, Subscription: rpc.Subscription{ID: s.ID()}}, AtOnce, done)
}
