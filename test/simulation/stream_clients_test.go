package simulation_test

import (
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/storage/message"
)

// useStream keeps a writer and a reader on the client's node.
func (c *client) useStream() {
	w, s := c.world, c.world.stream
	if c.closed {
		return
	} else if c.machine.loop.After(w.upTo(150*time.Millisecond), c.useStream); s == nil {
		return
	}
	if c.writer == nil || c.writer.ended {
		c.writer = c.newStreamWriter()
	}
	if c.writer.act(); c.reader != nil && !c.reader.ended && (w.draining || !w.chance(1, 30)) {
		return
	} else if c.reader != nil && !c.reader.ended {
		c.reader.close()
	}
	c.reader = c.newStreamReader(pick(w,
		broker.Place{Kind: broker.AtNext}, broker.Place{Kind: broker.AtLast}, broker.Place{Kind: broker.AtOffset, Number: w.Random.Uint64N(uint64(len(s.byOffset) + 1))},
		broker.Place{Kind: broker.AtTime, Number: uint64(w.Now().Add(-w.upTo(5 * time.Second)).UnixMilli())},
	))
}

// A streamWriter is one connection of a producer. It ends with its first failure.
type streamWriter struct {
	*connection
	producer *producer
	stream   *broker.Stream
	// next is the id to send, and after as in a Track.
	next, after int
	// outcomes has what to do for each of its publishes, until that is confirmed.
	outcomes []func()
}

func (c *client) newStreamWriter() *streamWriter {
	k := &streamWriter{connection: c.connect(func(error) {}), producer: c.world.stream.producerOn(c.machine)}
	k.next, k.confirm = k.producer.confirmed, k.confirmed
	must(k.Publisher.EnableConfirms())
	request(k.connection, broker.FindStream{Name: streamName, ToWrite: true}, func(found *broker.Stream, err error) {
		if k.stream = found; err != nil {
			k.close()
		}
	})
	return k
}

func (k *streamWriter) act() {
	w, p, name := k.client.world, k.producer, k.client.machine.name
	if k.ended || k.stream == nil || !k.stoppedAt.IsZero() {
		return
	}
	if w.publishing && p.issued-p.confirmed < maxUnconfirmed {
		p.issued += w.Random.IntN(4)
	}
	if first, end := k.next, p.issued; first < end {
		tracked := message.BeginTracked(nil, &message.Track{Name: []byte(name), Number: uint64(first), After: uint64(k.after)})
		for id := first; id < end; id++ {
			body, envelope := record{name, id}.String(), message.Envelope{Persistent: true, AMQP10: true}
			envelope.SetProducer([]byte(name), uint64(id), 1)
			tracked = append(message.Begin(tracked, &envelope, len(body)), body...)
		}
		k.next, k.after = end, end
		k.track(tracked, end-first, func() { p.confirmed = max(p.confirmed, end) })
	}
	// The offset only rises, within this connection and from one to the next.
	if offset := uint64(w.Now().UnixMilli()); w.publishing && !k.ended && k.stoppedAt.IsZero() && w.chance(1, 5) {
		k.track(message.BeginTracked(nil, &message.Track{Kind: message.StoredOffset, Name: []byte(name), Number: offset}), 0, func() { p.stored = max(p.stored, offset+1) })
	}
}

func (k *streamWriter) track(tracked []byte, count int, confirmed func()) {
	k.outcomes = append(k.outcomes, confirmed)
	k.send(len(tracked), func() { must(k.Publisher.Track(k.stream, message.EndTracked(tracked), count)) })
}

func (k *streamWriter) confirmed(number uint64, count int, outcome broker.Outcome) {
	if w := k.client.world; outcome != broker.Stored {
		if w.calm {
			w.fail("promise 6: a publish to %s was nacked", streamName)
		}
		k.stream = nil
		k.loop.After(0, func() { k.Fail(nil) })
	}
	for place := int(number) - 1; count > 0; place-- {
		if stored := k.outcomes[place]; stored != nil {
			if k.outcomes[place], count = nil, count-1; outcome == broker.Stored {
				stored()
			}
		}
	}
}

// A streamReader takes chunks or, from an offset, single messages under a prefetch.
type streamReader struct {
	*connection
	// next is where its next run must begin, once it is known.
	next    message.ID
	known   bool
	records []record
}

func (c *client) newStreamReader(start broker.Place) *streamReader {
	w, r := c.world, &streamReader{connection: c.connect(func(error) {})}
	r.deliver, r.cancelled = r.receive, func() { r.loop.After(0, func() { r.Fail(nil) }) }
	subscribe := &broker.Subscribe{Queue: streamName, Tag: consumerTag, NoAck: true, Chunked: &broker.Chunked{Start: start, Credit: pick(w, 1, 5)}}
	if start.Kind == broker.AtOffset {
		r.next, r.known = message.ID(start.Number), true
		r.Deliveries.SetPrefetch(prefetch, false)
		subscribe = &broker.Subscribe{Queue: streamName, Tag: consumerTag, Arguments: field.Table{}.With(message.OffsetHeader, field.Int(int64(start.Number)))}
	}
	request(r.connection, subscribe, func(_ broker.Subscribed, err error) {
		if err != nil {
			r.close()
		}
	})
	return r
}

func (r *streamReader) receive(run broker.Run) {
	w, s := r.client.world, r.client.world.stream
	if r.known && (run.ID < r.next || run.ID > r.next && !s.limited) {
		w.fail("a reader of %s got offset %d where %d was due", streamName, run.ID, r.next)
	}
	records := s.delivered(run)
	r.next, r.known, r.records = run.ID+message.ID(len(records)), true, append(r.records, records...)
	r.loop.After(w.anyScale(20*time.Millisecond), func() {
		r.do(func() {
			for i := range uint64(len(records)) {
				if run.Tag != 0 {
					must(r.Deliveries.Settle(run.Tag+i, false, broker.Accept))
				}
			}
			r.Deliveries.Grant(consumerTag, 1)
		})
	})
}
