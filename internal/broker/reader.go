package broker

import (
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

type (
	// A Place is where in a stream something is.
	Place = rpc.Place
	// A Filter chooses among a stream's messages.
	Filter = rpc.Filter
)

// The kinds of Place.
const (
	AtFirst, AtLast, AtNext, AtOffset, AtTime = rpc.AtFirst, rpc.AtLast, rpc.AtNext, rpc.AtOffset, rpc.AtTime
	AtStored, AtSequence                      = rpc.AtStored, rpc.AtSequence
)

// MaxFilterValues bounds those of a Filter.
const MaxFilterValues = rpc.MaxFilterValues

// Chunks begin with firstChunkLength messages at most, and grow with what their consumer has taken. So a little credit brings few messages, as on RabbitMQ.
const firstChunkLength = 32

// Chunked are the terms of a stream's consumer that acknowledges nothing. It has credit instead, of which each Run takes one.
type Chunked struct {
	// Number is the one by which its client knows it.
	Number int
	Start  Place
	Filter Filter
	Credit int
	// Group, unless it is empty, names the consumers of which one is active at a time. Within a SuperStream, its streams share them out.
	Group, SuperStream string
	// Turn is called for such a consumer. It reads from a Resume on if it is active, and must otherwise Yield.
	Turn func(active bool)
}

// A reader is a consumer's place in a stream. It asks for as much as the consumer has room for, one request at a time.
// The consumer's feed only shows the owner that it is there, and gets no credit. It is a courier.Reader.
type reader struct {
	consumer  *consumer
	stream    string
	next, end message.ID
	consumed  uint64
	filter    Filter
	// chunked is nil for a consumer with a prefetch.
	chunked    *Chunked
	membership rpc.Membership
	// A member of a group is paused unless it has the turn, and knows where to read from.
	paused, hasTurn bool
	// read is nil unless one is under way. It may bring window bytes, and has brought received.
	read             *courier.Read
	window, received int
}

// newReader checks a consumer's terms, and returns where it wants to start.
func (r *Subscribe) newReader(c *call, k *consumer, record *catalog.Queue) (start Place, err error) {
	k.reader = &reader{consumer: k, stream: record.Name, chunked: r.Chunked, window: firstWindow}
	switch subject := c.rights.queueText(record.Name); {
	case r.Chunked != nil:
		k.reader.filter, k.reader.paused = r.Chunked.Filter, r.Chunked.Group != ""
		k.reader.membership = rpc.Membership{Group: r.Chunked.Group, Partition: max(slices.Index(partitionsOf(c.shard.Catalog, c.rights.vhost, r.Chunked.SuperStream), record), 0)}
		return r.Chunked.Start, nil
	case k.linkCredit != nil:
	case k.deliveries.credit.prefetch == 0:
		return start, refusal.Errorf(refusal.Invalid, "consumer prefetch count is not set for stream %s", subject)
	case r.NoAck:
		return start, refusal.Errorf(refusal.Unsupported, "automatic acknowledgement not supported by stream %s", subject)
	case k.deliveries.credit.pool > 0:
		return start, refusal.Errorf(refusal.Unsupported, "%s does not support global qos", subject)
	}
	start, k.reader.filter, err = topology.ReadReader(r.Arguments, record, c.shard.loop.Now())
	k.reader.filter.Expressions = r.Expressions
	return start, err
}

// seek sets where the reader goes on. As on RabbitMQ, an offset that is yet to come is waited for, but stands for the next one if the consumer takes chunks.
func (r *reader) seek(c *call, p part, place Place, next func() error) error {
	if place.Kind == AtOffset && r.chunked == nil {
		r.next = message.ID(place.Number)
		return next()
	}
	p.line.Seek(place, c.order(), c.answered(p.record, func(found courier.Answer) error {
		r.next = found.ID
		return next()
	}))
	return nil
}

// ask reports false if it has to wait for the client to read.
func (r *reader) ask(f *feed) bool {
	c, d := r.consumer, r.consumer.deliveries
	count, chunkLength := int(c.room()), 0
	if r.chunked != nil {
		count, chunkLength = r.chunked.Credit, int(min(firstChunkLength+r.consumed, math.MaxUint16))
	}
	switch {
	case c.state != consumerActive || r.paused || r.read != nil || count <= 0:
	case c.holdsTooMuch() || !d.credit.outputHasRoom():
		return false
	default:
		r.read, r.received = f.line.Read(rpc.Reading{From: r.next, Count: count, Bytes: r.window, ChunkLength: chunkLength, Filter: r.filter}, r), 0
	}
	return true
}

// stop allows a nil reader.
func (r *reader) stop() {
	if r != nil && r.read != nil {
		r.read.Withdraw()
		r.read = nil
	}
}

func (r *reader) Run(ids message.Range, messages []byte, end message.ID) {
	c, d, s := r.consumer, r.consumer.deliveries, r.consumer.deliveries.session
	if s.state != sessionOpen || c.state != consumerActive {
		return
	} else if r.received == 0 && !d.credit.outputHasRoom() {
		// The client's other readers have filled its output while this one waited.
		r.stop()
		d.credit.reviewConsumer(c)
		return
	}
	run, line := Run{Messages: messages, ID: ids.First, Stream: r.stream, End: end}, c.feeds[0].line
	r.consumed, r.end = r.consumed+uint64(ids.Len()), end
	if r.next, r.received = ids.End, r.received+len(messages); r.chunked != nil {
		r.chunked.Credit--
		s.countAt(line, meter.DeliverNoAck, ids.Len())
	} else {
		c.linkCredit.spend(ids.Len())
		run.Tag = d.add(delivery{ids: ids, line: line, consumer: c, deadline: c.deadline()}, c.noAck, false)
	}
	s.client.Output.added(s.endpoint.Deliver(c.tag, run), len(messages) >= rpc.BulkySize)
}

// Done lets the window grow as long as the client fills it, and shrink while memory is short.
func (r *reader) Done(next message.ID) {
	d := r.consumer.deliveries
	if r.read, r.next = nil, next; d.session.shard.Memory.Output.Full() {
		r.window = max(r.window/2, firstWindow)
	} else if r.received >= r.window {
		r.window = min(2*r.window, maxWindow)
	}
	d.credit.reviewConsumer(r.consumer)
}

// Turn implements courier.Consumer. A new link or owner may repeat what has been said.
func (f *feed) Turn(active bool) {
	r := f.consumer.reader
	if f.gone() || f.consumer.state != consumerActive || r.hasTurn == active {
		return
	}
	r.hasTurn, r.paused = active, true
	r.stop()
	r.chunked.Turn(active)
}

// chunkedReader is nil unless the session has such a consumer.
func (d *Deliveries) chunkedReader(tag string) *reader {
	if c := d.byTag[tag]; c != nil && c.state == consumerActive && c.reader != nil && c.reader.chunked != nil {
		return c.reader
	}
	return nil
}

// Grant adds to the credit of a Chunked consumer.
func (d *Deliveries) Grant(tag string, credit int) {
	if r := d.chunkedReader(tag); r != nil {
		r.chunked.Credit = min(r.chunked.Credit+credit, math.MaxInt32)
		d.credit.reviewConsumer(r.consumer)
	}
}

// Yield says that a Chunked consumer has stopped, as it was asked to.
func (d *Deliveries) Yield(tag string) {
	if r := d.chunkedReader(tag); r != nil && !r.hasTurn {
		r.consumer.feeds[0].subscription.Yield()
	}
}

// Resume has a Chunked consumer that has got the turn read from a place on.
type Resume struct {
	Tag   string
	Start Place
}

func (q Resume) attempt(c *call, answer func(None) error) error {
	r := c.session.Deliveries.chunkedReader(q.Tag)
	if r == nil || !r.hasTurn || !r.paused {
		return answer(None{})
	}
	record := c.shard.Catalog.Queue(r.consumer.queue)
	if record == nil || r.consumer.feeds[0].line.Ended() {
		return answer(None{}) // the consumer is about to be cancelled
	}
	return r.seek(c, part{record, r.consumer.feeds[0].line}, q.Start, func() error {
		r.paused = !r.hasTurn
		r.consumer.deliveries.credit.reviewConsumer(r.consumer)
		return answer(None{})
	})
}
