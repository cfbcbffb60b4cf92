package stream

import (
	"maps"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// maxName is the length of the longest name of a producer, of a consumer, or of a stored offset.
	maxName = math.MaxUint8
	// A frame's messages go to the broker in runs of at most so many ids, and about so many bytes.
	maxRunLength, maxRunSize = 4096, 64 << 10
)

// A publisher writes to one stream. With a name, that takes each of its ids once.
type publisher struct {
	id     uint8
	name   []byte
	stream *broker.Stream
	// after is one above the highest id that it has sent, or 0.
	after  uint64
	failed bool
	counts broker.ProducerCounts
}

// publishers are a connection's.
type publishers struct {
	conn *connection
	byID map[uint8]*publisher
	// awaited has the session's publishes after number answered.
	awaited  []awaited
	answered uint64
	// deferred is what has to wait until none is left. No frame is carried out meanwhile.
	deferred []func()
}

// An awaited publish is some consecutive ids. It has no publisher if it stores an offset.
type awaited struct {
	publisher     *publisher
	first         uint64
	ids, messages int
	done          bool
}

func declarePublisher(c *connection, f *wire.Frame) {
	ps := &c.publishers
	correlation, p, stream := f.Long(), &publisher{id: f.Octet(), name: slices.Clone(f.Name())}, f.Text()
	if !c.whole(f) {
		return
	}
	ask(c, broker.FindStream{Name: stream, ToWrite: true}, func(found *broker.Stream, err error) {
		code := translate(err)
		if err == nil && (len(p.name) > maxName || ps.byID[p.id] != nil || ps.has(found.Name, p.name)) {
			code = wire.PreconditionFailed
		} else if err == nil {
			if p.stream = found; ps.byID == nil {
				ps.byID = map[uint8]*publisher{}
			}
			ps.byID[p.id] = p
		}
		c.send(response(wire.DeclarePublisher, correlation, code))
	})
}

func (ps *publishers) has(stream string, name []byte) bool {
	for _, p := range ps.byID {
		if len(name) > 0 && p.stream.Name == stream && string(p.name) == string(name) {
			return true
		}
	}
	return false
}

func deletePublisher(c *connection, f *wire.Frame) {
	correlation, id, code := f.Long(), f.Octet(), wire.OK
	if !c.whole(f) {
		return
	} else if c.publishers.byID[id] == nil {
		code = wire.NoPublisher
	}
	// Its id may be taken again at once, so the client must have had its confirms by then.
	c.publishers.onceAnswered(func() {
		delete(c.publishers.byID, id)
		c.send(response(wire.DeletePublisher, correlation, code))
	})
}

// onceAnswered calls a function when no publish is under way any more.
func (ps *publishers) onceAnswered(then func()) {
	if len(ps.awaited) == 0 {
		then()
	} else {
		ps.deferred = append(ps.deferred, then)
	}
}

func (ps *publishers) forsakeOnceAnswered(stream string) {
	ps.onceAnswered(func() { ps.conn.forsake(stream) })
}

// drop reports whether the stream had any.
func (ps *publishers) drop(stream string) bool {
	before := len(ps.byID)
	maps.DeleteFunc(ps.byID, func(_ uint8, p *publisher) bool { return p.stream.Name == stream })
	return len(ps.byID) < before
}

func (ps *publishers) statuses() (all []broker.ProducerStatus) {
	for _, id := range slices.Sorted(maps.Keys(ps.byID)) {
		p := ps.byID[id]
		all = append(all, broker.ProducerStatus{ID: int(id), Stream: p.stream.Name, Name: string(p.name), ProducerCounts: p.counts})
	}
	return all
}

// A packedPublish has compressed sub-batches. It aliases its frame.
type packedPublish struct {
	publisher uint8
	entries   []wire.Entry
}

// unpack belongs off the loop. It stops at a sub-batch that is damaged, or with which they would take more than some bytes.
func (p *packedPublish) unpack(room int) {
	for i := range p.entries {
		if e := &p.entries[i]; e.Compression != wire.Uncompressed {
			if room -= e.Size; room < 0 || e.Unpack() != nil {
				return
			}
		}
	}
}

// receive carries out a Publish, unless that has to be unpacked first.
func (ps *publishers) receive(f *wire.Frame) *packedPublish {
	c, s, id := ps.conn, ps.conn.shard, f.Octet()
	if f.Version != 1 && f.Version != 2 {
		c.fail(wire.UnknownFrame, "version %d of command %d is unknown", f.Version, f.Key)
		return nil
	}
	s.entries = f.Entries(s.entries[:0])
	defer func() { clear(s.entries) }()
	if !c.whole(f) {
		return nil
	} else if slices.ContainsFunc(s.entries, func(e wire.Entry) bool { return e.Compression != wire.Uncompressed }) {
		return &packedPublish{id, slices.Clone(s.entries)}
	}
	ps.publish(id, s.entries)
	return nil
}

// publish refuses all from a bad entry on, or the stream would have a gap in the producer's ids.
func (ps *publishers) publish(id uint8, entries []wire.Entry) {
	p, code := ps.byID[id], wire.NoPublisher
	for p != nil && len(entries) > 0 {
		length := ps.runLength(p, entries)
		if length == 0 {
			ps.conn.Client.Note("a publish is refused, since a message is above the limit on size, or a sub-batch is damaged or unpacks to more than that")
			code = wire.PreconditionFailed
			break
		} else if code = translate(ps.sendRun(p, entries[:length])); code != wire.OK {
			break
		}
		entries = entries[length:]
	}
	if len(entries) == 0 {
		return
	} else if p != nil {
		p.counts.Errored += uint64(len(entries))
	}
	frame := begin(wire.PublishError).Octet(id).Long(uint32(len(entries)))
	for i := range entries {
		frame = frame.LongLong(entries[i].ID).Code(code)
	}
	ps.conn.send(frame)
}

// runLength counts the first entries that go together: one sub-batch, or messages with consecutive ids. It is 0 if the first is bad.
func (ps *publishers) runLength(p *publisher, entries []wire.Entry) (length int) {
	limit, size := ps.conn.Broker.MaxMessageSize, 0
	for ; length < min(len(entries), maxRunLength) && size < maxRunSize; length++ {
		e := &entries[length]
		// Each of a sub-batch's messages is stored with its filter value and its producer's name.
		if size += len(e.Data) + e.Count*(len(e.Filter)+len(p.name)); len(e.Data) > limit || e.Count*(len(e.Filter)+len(p.name)) > limit || !e.Whole() ||
			length > 0 && (e.SubBatch || entries[0].SubBatch || e.ID != entries[0].ID+uint64(length) || e.ID == 0) {
			break
		}
	}
	return length
}

func (ps *publishers) sendRun(p *publisher, entries []wire.Entry) error {
	first := &entries[0]
	track, run, size := message.Track{Name: p.name, Number: first.ID, After: p.after}, awaited{publisher: p, first: first.ID, ids: len(entries)}, 0
	if first.SubBatch {
		track.Kind = message.SubBatch
	}
	overhead := 24 + len(p.name) // a guess, which only spares the buffer a move
	for i := range entries {
		run.messages, size = run.messages+entries[i].Count, size+len(entries[i].Data)+overhead*entries[i].Count
	}
	out := message.BeginTracked(buffer.Get(size+message.MaxEnvelopeSize), &track)
	defer func() { buffer.Put(out) }()
	envelope := message.Envelope{Persistent: true, AMQP10: true}
	for i := range entries {
		if envelope.Properties = nil; entries[i].Filter != nil {
			envelope.Properties = (&message.Properties{Headers: field.Table{}.With(message.FilterHeader, field.Value{Kind: field.KindString, Data: entries[i].Filter})}).Append(nil)
		}
		place := 0
		for body := range entries[i].Messages {
			if place++; len(p.name) > 0 {
				envelope.SetProducer(p.name, entries[i].ID, place)
			}
			out = append(message.Begin(buffer.Grow(out, overhead+len(envelope.Properties)+len(body)), &envelope, len(body)), body...)
		}
	}
	if err := ps.send(p.stream, message.EndTracked(out), run); err != nil {
		return err
	}
	p.after, p.counts.Published = max(p.after, entries[len(entries)-1].ID+1), p.counts.Published+uint64(run.messages)
	return nil
}

func (ps *publishers) send(stream *broker.Stream, tracked message.Message, run awaited) error {
	err := ps.conn.session.Publisher.Track(stream, tracked, run.messages)
	if err == nil {
		ps.awaited = append(ps.awaited, run)
	}
	return err
}

// confirm takes the outcome of count publishes up to a number. Those among them that have had theirs are not counted.
func (ps *publishers) confirm(number uint64, count int, outcome broker.Outcome) {
	last := int(number - ps.answered - 1)
	first := last
	if count > 1 {
		first = 0
	}
	for i := first; i <= last; i++ {
		if run := &ps.awaited[i]; !run.done {
			if run.done = true; run.publisher != nil && ps.conn.state < closing {
				ps.tell(run, outcome)
			}
		}
	}
	for len(ps.awaited) > 0 && ps.awaited[0].done {
		ps.awaited[0], ps.awaited, ps.answered = awaited{}, ps.awaited[1:], ps.answered+1
	}
	if deferred := ps.deferred; len(ps.awaited) == 0 && len(deferred) > 0 {
		ps.deferred = nil
		for _, then := range deferred {
			then()
		}
		ps.conn.GoOn()
	}
}

func (ps *publishers) tell(run *awaited, outcome broker.Outcome) {
	c, p := ps.conn, run.publisher
	if outcome == broker.Stored {
		const headSize, idSize = 13, 8
		size := headSize + idSize*run.ids
		frame := wire.Begin(c.Writer.Reserve(size), wire.PublishConfirm, 1).Octet(p.id).Long(uint32(run.ids))
		for i := range uint64(run.ids) {
			frame = frame.LongLong(run.first + i)
		}
		c.Reply(frame.End(), size)
		p.counts.Confirmed += uint64(run.messages)
		c.session.Publisher.CountConfirmed(run.messages)
		return
	}
	frame := begin(wire.PublishError).Octet(p.id).Long(uint32(run.ids))
	for i := range uint64(run.ids) {
		frame = frame.LongLong(run.first + i).Code(wire.StreamUnavailable)
	}
	c.send(frame)
	// The stream refuses a named producer's later ids until it has these, so that one has to begin again.
	if p.counts.Errored += uint64(run.messages); ps.byID[p.id] == p && !p.failed && (len(p.name) > 0 || p.stream.Gone()) {
		p.failed = true
		ps.forsakeOnceAnswered(p.stream.Name)
	}
}

// storeOffset gets no answer, whatever becomes of it.
func storeOffset(c *connection, f *wire.Frame) {
	track, stream := message.Track{Kind: message.StoredOffset, Name: slices.Clone(f.Name())}, f.Text()
	if track.Number = f.LongLong(); !c.whole(f) {
		return
	} else if len(track.Name) > maxName {
		c.Client.Note("an offset is not stored, since its name is too long")
		return
	}
	ask(c, broker.FindStream{Name: stream, ToRead: true}, func(found *broker.Stream, err error) {
		if err == nil {
			err = c.publishers.send(found, message.EndTracked(message.BeginTracked(nil, &track)), awaited{})
		}
		if err != nil {
			c.Client.Note("an offset is not stored: " + err.Error())
		}
	})
}
