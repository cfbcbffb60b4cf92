package queue

import (
	"math"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Output is how a queue reaches its messages and its consumers.
type Output interface {
	// Read returns a message, or false if it has to be fetched first.
	Read(message.ID) (message.Message, bool)
	// Deliverable reports whether a message may go out now, and Fits whether a node has room for it.
	Deliverable(message.ID, message.Message) bool
	Fits(ident.Node, message.Message) bool
	// Deliver may not keep the Delivery.
	Deliver(*Consumer, *Delivery)
	// Wanted says that a consumer was passed over for lack of credit.
	Wanted(*Consumer)
	// ExpiresAt says when the first message will have expired.
	ExpiresAt(time.Time)
}

// Delivery is a message on its way out.
type Delivery struct {
	ID          message.ID
	Redelivered bool
	// Returns is how often it has come back, in a queue that counts that.
	Returns int64
	Message message.Message
}

// Dispatch delivers until the messages or the consumers' credit run out, or a message must be waited for.
func (q *Queue) Dispatch(now time.Time, out Output) {
	defer q.measure(now, out)
	if q.part != nil {
		if q.part.beginDispatch(now); q.rules.SingleActive {
			q.shareOut()
		} else {
			defer q.askForCredit(now, out)
		}
	}
	waiting := false
	defer func() { q.gauges.waiting.Set(now, waiting) }()
	// The consumers of a crowded node are passed over, as if they had no credit.
	var crowded []ident.Node
	for q.ready.Len() > 0 {
		consumer := q.nextConsumer(out, crowded)
		if consumer == nil {
			for i := range q.subqueues {
				q.subqueues[i].fresh = q.subqueues[i].end
			}
			q.trim(now, out)
			q.watchHead(now, out)
			waiting = q.ready.Len() > 0
			return
		}
		switch id, m, ok := q.head(now, out); {
		case !ok || !out.Deliverable(id, m):
			return
		case !out.Fits(consumer.Node, m):
			crowded = append(crowded, consumer.Node)
		default:
			consumer.Count--
			consumer.Bytes -= int64(len(m))
			q.passTurn(consumer, id)
			q.take(&q.delivery, consumer.Node, id, m)
			out.Deliver(consumer, &q.delivery)
			q.delivery.Message = nil
		}
	}
}

// Get gives the first message to a node. If there is none yet, Ready tells
// whether the queue is empty or the message must be waited for.
func (q *Queue) Get(node ident.Node, now time.Time, out Output) (Delivery, bool) {
	id, m, ok := q.head(now, out)
	if !ok || !out.Deliverable(id, m) || !out.Fits(node, m) {
		return Delivery{}, false
	}
	var delivery Delivery
	q.take(&delivery, node, id, m)
	return delivery, true
}

// NextReady returns the first ready message from an id on, and whether it has been delivered before.
func (q *Queue) NextReady(from message.ID) (id message.ID, redelivered, found bool) {
	for ids := range q.ready.Within(message.Range{First: from, End: math.MaxUint64}) {
		return ids.First, q.wasDelivered(ids.First), true
	}
	return 0, false, false
}

func (q *Queue) take(d *Delivery, node ident.Node, id message.ID, m message.Message) {
	l := q.subqueue(id.Subqueue())
	d.ID, d.Redelivered, d.Returns, d.Message = id, id < l.cursor && q.wasDelivered(id) || m.Redelivered(), q.returns.Of(id), m
	q.takeReady(id, m)
	q.heldBy(node).Add(message.One(id))
	l.cursor = max(l.cursor, id+1)
}

// maxSteps is how many messages a queue drops or measures at one time. Unlike deliveries, no credit bounds those.
const maxSteps = 50_000

// hasSteps asks to be called again at once if it reports false.
func (q *Queue) hasSteps(now time.Time, out Output) bool {
	switch {
	case q.steps < maxSteps:
	case q.restedAt.IsZero() || q.restedAt.Equal(now):
		q.restedAt = now
		out.ExpiresAt(now)
		return false
	default:
		q.steps, q.restedAt = 0, time.Time{}
	}
	return true
}

// head returns the first message that has not expired. One that finds a
// consumer waiting is delivered even with no time to live.
func (q *Queue) head(now time.Time, out Output) (message.ID, message.Message, bool) {
	for q.ready.Len() > 0 && q.hasSteps(now, out) {
		id := q.ready.First()
		m, ok := out.Read(id)
		if !ok {
			break
		}
		if deadline, expires := m.Deadline(); !expires || now.Before(deadline) || id >= max(q.subqueue(id.Subqueue()).fresh, q.Cursor(id.Subqueue())) {
			return id, m, true
		}
		q.takeReady(id, m)
		q.die(id, message.Expired)
		q.steps++
	}
	return 0, nil, false
}

// watchHead remembers a first message that never expires, which may be large and on disk.
func (q *Queue) watchHead(now time.Time, out Output) {
	if q.ready.Len() > 0 && q.lasting == message.One(q.ready.First()) {
		return
	}
	if id, m, ok := q.head(now, out); ok {
		q.gauges.noteHead(id, m)
		if deadline, expires := m.Deadline(); expires {
			out.ExpiresAt(deadline)
		} else {
			q.lasting = message.One(id)
		}
	}
}
