package simulation_test

import (
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/storage/message"
)

type feature uint8

const (
	plain feature = iota
	priorities
	// A rejecting queue has a limit, and must never deliver what it said it rejected.
	rejecting
	// A deduplicating queue is sent some messages twice.
	deduplicating
	// A mortal queue loses messages to its sink in every way there is.
	mortal
	// A delaying queue is a delayed exchange's, which is bound to its sink.
	delaying
	// A sink stores each message once.
	sink
)

func (w *world) declareFeatures() {
	for range w.Random.IntN(3) {
		switch kind := pick(w, priorities, rejecting, deduplicating, mortal, mortal, delaying); kind {
		case priorities:
			w.declare(kind, pick(w, 2, 3), 0, field.Table{}.With("x-max-priority", field.Int(3)))
		case rejecting:
			w.declare(kind, 2, 0, field.Table{}.With("x-overflow", field.String("reject-publish")).
				With(pick(w, "x-max-length", "x-max-length-bytes"), field.Int(pick[int64](w, 5, 300))))
		case deduplicating:
			w.declare(kind, 2, 0, field.Table{}.With("x-message-deduplication", field.Bool(true)).With("x-cache-size", field.Int(100_000)))
		case mortal:
			target := w.declare(sink, pick(w, 1, 2, 2), 0, nil)
			target.source = w.declare(kind, pick(w, 2, 3), 0, field.Table{}.
				With("x-dead-letter-exchange", field.String("")).With("x-dead-letter-routing-key", field.String(target.name)).
				With("x-message-ttl", field.Int(pick[int64](w, 0, 50, 2000))).With("x-delivery-limit", field.Int(pick[int64](w, 0, 1))).
				With("x-overflow", field.String(pick(w, "drop-head", "drop-head", "reject-publish-dlx"))).
				With(pick(w, "x-max-length", "x-max-length-bytes"), field.Int(pick[int64](w, 5, 300))))
		default:
			w.declareDelays(w.declare(sink, 2, 0, nil))
		}
	}
}

func (w *world) declareDelays(target *ledger) {
	queue := w.newLedger(delaying, 2)
	exchange := &catalog.Exchange{
		Vhost: catalog.DefaultVhost, Name: queue.name, Type: catalog.Delayed, Factor: 2,
		Arguments: field.Table{}.With(catalog.DelayedType, field.String("fanout")),
	}
	w.commit(catalog.Command{DeclareExchange: exchange})
	w.commit(catalog.Command{Bind: &catalog.Binding{Vhost: exchange.Vhost, Source: exchange.Name, Queue: target.id}})
	target.source = w.track(queue, w.newest().Vhost(exchange.Vhost).Exchange(exchange.Name).Queue)
}

// takesTransient is false where the checks of a feature count on every message coming through a crash.
func (l *ledger) takesTransient() bool {
	return l.feature != mortal && !l.holdsAll && (!l.managed || l.feature != deduplicating && l.feature != delaying)
}

// compose draws what the queue's feature needs to know of a new message.
func (l *ledger) compose(e *entry) {
	switch w := l.world; l.feature {
	case priorities:
		e.priority = uint8(w.Random.IntN(4))
	case delaying:
		e.delay = w.anyScale(5*time.Second).Truncate(time.Millisecond) + time.Millisecond
		e.due = w.Now().Add(e.delay)
	default:
	}
}

func (l *ledger) encode(e *entry) (*broker.Header, []byte) {
	properties := message.Properties{Priority: e.priority}
	if l.feature == deduplicating {
		properties.Headers = field.Table{}.With("x-deduplication-header", field.String(e.body))
	} else if e.delay > 0 {
		properties.Headers = field.Table{}.With(queue.DelayHeader, field.Int(e.delay.Milliseconds()))
	}
	if e.persistent {
		properties.DeliveryMode = message.Persistent
	}
	header := &broker.Header{Key: []byte(l.name), Properties: properties, Encoded: properties.Append(nil)}
	if l.feature == delaying {
		header.Exchange = header.Key
	}
	return header, []byte(e.body + strings.Repeat(" ", l.world.Random.IntN(100)))
}

// arrived is delivered for a sink.
func (l *ledger) arrived(body string, id message.ID, redelivered bool, timeline ident.Epoch) *entry {
	w, e := l.world, l.source.byBody[body]
	switch {
	case e == nil:
		w.fail("%s delivered %q, which nobody published", l.name, body)
		return nil
	case w.Now().Before(e.due):
		w.fail("%s came %v early", body, e.due.Sub(w.Now()))
	case e.unflaggedInSink && !redelivered:
		w.fail("promise 2: %s came to %s twice without the flag", body, l.name)
	case e.inSink && e.sinkTimeline == timeline && e.sinkID != id && !l.hadGap && !l.source.hadGap:
		w.fail("%s is stored twice in %s, as %d and %d", body, l.name, e.sinkID, id)
	}
	e.inSink = true
	e.unflaggedInSink, e.sinkID, e.sinkTimeline = e.unflaggedInSink || !redelivered, id, timeline
	return e
}
