package queue

import (
	"time"

	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
)

// Output is how a queue reaches its messages and its consumers.
type Output interface {
	// Read returns a message, or false if it has to be fetched first.
	Read(message.ID) (message.Message, bool)
	// Deliverable reports whether the delivery mark allows a message out.
	Deliverable(message.ID, message.Message) bool
	Deliver(*Consumer, Delivery)
	// Wanted says that a consumer was passed over for lack of credit.
	Wanted(*Consumer)
	// Expired says that a message has left the queue undelivered.
	Expired(message.ID)
	// ExpiresAt says when the first message will have expired.
	ExpiresAt(time.Time)
}

// Delivery is a message on its way out.
type Delivery struct {
	ID          message.ID
	Redelivered bool
	Message     message.Message
}

// Dispatch delivers until the messages or the consumers' credit run out, or a message must be waited for.
func (q *Queue) Dispatch(now time.Time, out Output) {
	for q.ready.Len() > 0 {
		consumer, level := q.nextConsumer(out)
		if consumer == nil {
			q.fresh = q.end
			q.watchHead(now, out)
			return
		}
		delivery, ok := q.take(consumer.Node, now, out)
		if !ok {
			return
		}
		consumer.Count--
		consumer.Bytes -= int64(len(delivery.Message))
		q.passTurn(level)
		out.Deliver(consumer, delivery)
	}
}

// Get gives the first message to a node. If there is none yet, Ready tells
// whether the queue is empty or the message must be waited for.
func (q *Queue) Get(node ident.Node, now time.Time, out Output) (Delivery, bool) {
	return q.take(node, now, out)
}

func (q *Queue) take(node ident.Node, now time.Time, out Output) (Delivery, bool) {
	id, m, ok := q.head(now, out)
	if !ok || !out.Deliverable(id, m) {
		return Delivery{}, false
	}
	q.ready.Remove(message.One(id))
	q.heldBy(node).Add(message.One(id))
	delivery := Delivery{ID: id, Redelivered: id < q.cursor, Message: m}
	q.cursor = max(q.cursor, id+1)
	return delivery, true
}

// head returns the first message that has not expired. One that finds a
// consumer waiting is delivered even with no time to live.
func (q *Queue) head(now time.Time, out Output) (message.ID, message.Message, bool) {
	for q.ready.Len() > 0 {
		id := q.ready.First()
		m, ok := out.Read(id)
		if !ok {
			break
		}
		if deadline, expires := m.Deadline(); !expires || now.Before(deadline) || id >= max(q.fresh, q.cursor) {
			return id, m, true
		}
		q.ready.Remove(message.One(id))
		out.Expired(id)
	}
	return 0, nil, false
}

func (q *Queue) watchHead(now time.Time, out Output) {
	if _, m, ok := q.head(now, out); ok {
		if deadline, expires := m.Deadline(); expires {
			out.ExpiresAt(deadline)
		}
	}
}
