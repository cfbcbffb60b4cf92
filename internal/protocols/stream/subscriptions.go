package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

// updatePatience is how long a client has to answer a ConsumerUpdate. Its group waits meanwhile.
const updatePatience = time.Minute

// A subscription is a consumer, by the number that its client has chosen.
type subscription struct {
	id     uint8
	tag    string
	stream *broker.Stream
	start  broker.Place
}

// subscriptions are a connection's.
type subscriptions struct {
	conn  *connection
	byID  map[uint8]*subscription
	byTag map[string]*subscription
	// updates await their answers, by correlation id. The timer runs while there are any.
	updates    map[uint32]update
	lastUpdate uint32
	timer      *loop.Timer
}

// An update has told a subscription whether it is the active one of its group.
type update struct {
	subscription *subscription
	active       bool
}

// readPlace returns a Place of kind 0 for none, and false for an unknown kind.
func readPlace(f *wire.Frame) (broker.Place, bool) {
	switch f.Short() {
	case wire.OffsetNone:
		return broker.Place{}, true
	case wire.OffsetFirst:
		return broker.Place{Kind: broker.AtFirst}, true
	case wire.OffsetLast:
		return broker.Place{Kind: broker.AtLast}, true
	case wire.OffsetNext:
		return broker.Place{Kind: broker.AtNext}, true
	case wire.OffsetNumber:
		return broker.Place{Kind: broker.AtOffset, Number: uint64(max(int64(f.LongLong()), 0))}, true
	case wire.OffsetTime:
		return broker.Place{Kind: broker.AtTime, Number: uint64(max(int64(f.LongLong()), 0))}, true
	default:
		return broker.Place{}, false
	}
}

func subscribe(c *connection, f *wire.Frame) {
	correlation, s, stream := f.Long(), &subscription{id: f.Octet()}, f.Text()
	start, known := readPlace(f)
	credit, properties := int(f.Short()), map[string]string{}
	if len(f.Data) > 0 { // the first clients sent none
		properties = f.Map()
	}
	if !c.whole(f) {
		return
	}
	ss, answer := &c.subscriptions, func(code wire.Code) { c.send(response(wire.Subscribe, correlation, code)) }
	s.tag, s.start = "stream.subid-"+strconv.Itoa(int(s.id)), start
	request, err := s.terms(properties)
	if err == nil && (!known || start.Kind == 0) {
		err = errors.New("its offset is of no known kind")
	}
	ask(c, broker.FindStream{Name: stream, ToRead: true}, func(found *broker.Stream, refused error) {
		switch {
		case refused != nil:
			answer(translate(refused))
		case ss.byID[s.id] != nil:
			answer(wire.SubscriptionExists)
		case err != nil:
			c.Client.Note("a subscription is refused, since " + err.Error())
			answer(wire.PreconditionFailed)
		default:
			s.stream, request.Queue, request.Chunked.Credit = found, found.Name, credit
			request.Chunked.Turn = func(active bool) { ss.update(s, active) }
			ask(c, request, func(_ broker.Subscribed, err error) {
				if answer(translate(err)); err == nil {
					ss.add(s)
				}
			})
		}
	})
}

// terms reads a subscription's properties. The broker shows them as its arguments.
func (s *subscription) terms(properties map[string]string) (*broker.Subscribe, error) {
	chunked := &broker.Chunked{Number: int(s.id), Start: s.start, SuperStream: properties["super-stream"], Filter: broker.Filter{Unfiltered: properties["match-unfiltered"] == "true"}}
	request := &broker.Subscribe{Tag: s.tag, NoAck: true, Chunked: chunked}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if strings.HasPrefix(key, "filter.") {
			chunked.Filter.Values = append(chunked.Filter.Values, properties[key])
		}
		if len(key) <= maxName && !strings.HasPrefix(key, "x-") && len(request.Arguments) < handshakeFrameMax {
			request.Arguments = request.Arguments.With(key, field.String(properties[key]))
		}
	}
	switch name := properties["name"]; {
	case len(name) > maxName:
		return nil, fmt.Errorf("its name is longer than %d bytes", maxName)
	case len(chunked.Filter.Values) > broker.MaxFilterValues:
		return nil, fmt.Errorf("it has more than %d filter values", broker.MaxFilterValues)
	case properties["single-active-consumer"] != "true":
	case name == "":
		return nil, errors.New("a single active consumer needs a name")
	default:
		chunked.Group = name
	}
	return request, nil
}

func (ss *subscriptions) add(s *subscription) {
	if ss.byID == nil {
		ss.byID, ss.byTag, ss.updates = map[uint8]*subscription{}, map[string]*subscription{}, map[uint32]update{}
		ss.timer = ss.conn.Loop.NewTimer(func() {
			ss.conn.fail(wire.PreconditionFailed, "a consumer update was not answered within %v", updatePatience)
		})
	}
	ss.byID[s.id], ss.byTag[s.tag] = s, s
}

func (ss *subscriptions) remove(s *subscription) {
	delete(ss.byID, s.id)
	delete(ss.byTag, s.tag)
	if maps.DeleteFunc(ss.updates, func(_ uint32, u update) bool { return u.subscription == s }); len(ss.updates) == 0 {
		ss.timer.Stop()
	}
}

// drop reports whether the stream had any.
func (ss *subscriptions) drop(stream string) (had bool) {
	for _, id := range slices.Sorted(maps.Keys(ss.byID)) {
		if s := ss.byID[id]; s.stream.Name == stream {
			had = true
			ss.remove(s)
			broker.Do(ss.conn.session, broker.Cancel{Tag: s.tag}, func(broker.None, error) {})
		}
	}
	return had
}

func unsubscribe(c *connection, f *wire.Frame) {
	correlation, s := f.Long(), c.subscriptions.byID[f.Octet()]
	if !c.whole(f) {
		return
	} else if s == nil {
		c.send(response(wire.Unsubscribe, correlation, wire.NoSubscription))
		return
	}
	c.subscriptions.remove(s)
	ask(c, broker.Cancel{Tag: s.tag}, func(_ broker.None, err error) { c.send(response(wire.Unsubscribe, correlation, translate(err))) })
}

// credit is answered only if it fails.
func credit(c *connection, f *wire.Frame) {
	id, chunks := f.Octet(), int(f.Short())
	if s := c.subscriptions.byID[id]; c.whole(f) && s != nil {
		c.session.Deliveries.Grant(s.tag, chunks)
	} else {
		c.send(begin(wire.Credit | wire.Response).Code(wire.NoSubscription).Octet(id))
	}
}

func (ss *subscriptions) update(s *subscription, active bool) {
	ss.lastUpdate++
	ss.updates[ss.lastUpdate] = update{s, active}
	ss.timer.Start(updatePatience)
	frame := begin(wire.ConsumerUpdate).Long(ss.lastUpdate).Octet(s.id)
	if active {
		ss.conn.send(frame.Octet(1))
	} else {
		ss.conn.send(frame.Octet(0))
	}
}

// updated takes the answer to a ConsumerUpdate. A subscription that names no offset goes back to its first one.
func updated(c *connection, f *wire.Frame) {
	ss, correlation := &c.subscriptions, f.Long()
	f.Short() // on RabbitMQ too, the code changes nothing
	start, known := readPlace(f)
	u, awaited := ss.updates[correlation]
	if !c.whole(f) || !awaited {
		return
	}
	if delete(ss.updates, correlation); len(ss.updates) > 0 {
		ss.timer.Reset(updatePatience)
	} else {
		ss.timer.Stop()
	}
	if !u.active {
		c.session.Deliveries.Yield(u.subscription.tag)
		return
	} else if !known || start.Kind == 0 {
		start = u.subscription.start
	}
	ask(c, broker.Resume{Tag: u.subscription.tag, Start: start}, func(_ broker.None, err error) {
		if err != nil {
			c.forsake(u.subscription.stream.Name)
		}
	})
}

// deliver sends a run as one chunk, and returns the size of that.
func (ss *subscriptions) deliver(tag string, run broker.Run) int {
	c, s := ss.conn, ss.byTag[tag]
	if s == nil || c.state != running {
		return 0
	}
	const headSize = 17
	out := c.Writer.Reserve(headSize + wire.ChunkHeaderSize + len(run.Messages))
	before, frame := len(out), wire.Begin(out, wire.Deliver, c.deliverVersion).Octet(s.id)
	if c.deliverVersion >= 2 {
		frame = frame.LongLong(uint64(run.End - 1))
	}
	chunk, start := wire.Chunk{Time: message.First(run.Messages).Appended(), First: uint64(run.ID)}, len(frame.Data)
	out = append(frame.Data, make([]byte, wire.ChunkHeaderSize)...)
	for rest := run.Messages; len(rest) > 0; chunk.Count++ {
		m := message.First(rest)
		if rest = rest[len(m):]; m.Unaddressed() {
			_, _, _, sections := m.Open()
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(sections))), sections...)
			continue
		}
		var tail []byte
		c.shard.converted, tail = convert.To10(c.shard.converted[:0], m, convert.Origin{})
		size := len(c.shard.converted) + len(tail)
		out = append(append(binary.BigEndian.AppendUint32(buffer.Grow(out, wire.SizeLength+size+len(rest)), uint32(size)), c.shard.converted...), tail...)
	}
	chunk.PutHeader(out[start:])
	frame.Data = out
	c.Commit(frame.End())
	return len(out) - before
}
