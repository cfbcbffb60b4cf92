package broker

import (
	"cmp"
	"math"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// SendBack takes a queue's first Count messages, and moves each to the queue where it last died.
type SendBack struct {
	Queue string
	Count int
	// Within ends it early, without an error.
	Within time.Duration
	// Sent counts the messages that it has moved so far, which holds even after an error.
	Sent int
}

// The result counts the messages that it has left, by the reason.
func (r *SendBack) attempt(c *call, answer func(map[string]int) error) error {
	return c.reading(r.Queue, func(_ *catalog.Queue, parts []part) error {
		// The default exchange reaches every queue too.
		if err := c.rights.onExchange(write, ""); err != nil {
			return err
		}
		r.fromParts(c, parts, sendBack{request: r, session: c.session, shard: c.shard, deadline: c.shard.loop.Now().Add(r.Within), remaining: r.Count, left: map[string]int{}}, answer)
		return nil
	})
}

// fromParts works through one part after another, each with its own copy of a sendBack.
func (r *SendBack) fromParts(c *call, parts []part, start sendBack, answer func(map[string]int) error) {
	s := start
	s.line, s.done = parts[0].line, then(c, func(outcome rpc.Outcome) error {
		if outcome != rpc.OK {
			return c.down(parts[0].record)
		} else if len(parts) == 1 || start.remaining == 0 {
			return answer(s.left)
		}
		r.fromParts(c, parts[1:], start, answer)
		return nil
	})
	s.line.Status(courier.AtOnce, func(status courier.Answer) {
		s.remaining = min(s.remaining, status.Count) // letters that die again meanwhile must not go round
		start.remaining -= s.remaining
		s.next(status.Outcome)
	})
}

const originGone = "its queue no longer exists"

// A sendBack takes one letter at a time, and acks it once its queue has confirmed it.
type sendBack struct {
	request  *SendBack
	session  *Session
	shard    *Shard
	line     *courier.Handle
	deadline time.Time
	done     func(rpc.Outcome)

	remaining int
	left      map[string]int
	// current is on its way to origin. The kept ones are held to the end, so that those behind them get their turn.
	current message.Range
	origin  ident.Queue
	kept    message.Set
}

func (s *sendBack) next(outcome rpc.Outcome) {
	if outcome == rpc.OK && s.remaining > 0 && s.session.state == sessionOpen && s.shard.loop.Now().Before(s.deadline) {
		s.remaining--
		s.line.Get(courier.AtOnce, s.got)
		return
	}
	for _, ids := range s.kept.Ranges() {
		s.line.Requeue(ids)
	}
	s.line.Barrier(func(settled rpc.Outcome) { s.done(cmp.Or(outcome, settled)) })
}

func (s *sendBack) got(answer courier.Answer) {
	if len(answer.Message) == 0 {
		s.remaining = 0
		s.next(answer.Outcome)
		return
	}
	s.current = message.One(answer.ID)
	name, m := readdress(answer.Message)
	switch origin := s.session.client.rights.vhost.Queue(name); {
	case name == "":
		s.keep("it has no x-death header")
	case origin == nil || origin.Internal():
		s.keep(originGone)
	case name == clean(s.request.Queue):
		s.keep("it died in this queue")
	case origin.Settings().Deduplication != nil && !m.Dead():
		s.keep("its queue might drop it as a duplicate")
	default:
		s.publish(origin, m)
	}
}

// publish first asks a queue that drops its head whether it has room, so that a letter pushes out no live message.
func (s *sendBack) publish(origin *catalog.Queue, m message.Message) {
	routing := route.Message{Spreader: &s.shard.spreader}
	exchange := (&draft{message: m}).read(&routing)
	s.origin = s.shard.Router.RouteTo(origin.ID, len(exchange) == 0, &routing)
	send := func() { s.shard.Courier.Publish([]ident.Queue{s.origin}, m, s, 1) }
	limits, line := origin.Settings(), s.shard.Courier.Handle(s.origin)
	if line == nil || limits.Overflow != catalog.DropHead || limits.MaxLength == catalog.None && limits.MaxBytes == catalog.None {
		send()
		return
	}
	line.Status(courier.AfterPublishes, func(answer courier.Answer) {
		switch {
		case answer.Outcome != rpc.OK:
			s.Failed(0, m, courier.Down)
		case limits.MaxLength != catalog.None && int64(answer.Count) >= limits.MaxLength,
			limits.MaxBytes != catalog.None && answer.Bytes+int64(m.BodySize()) > limits.MaxBytes:
			s.Failed(0, m, courier.Full)
		default:
			send()
		}
	})
}

func (s *sendBack) keep(reason string) {
	s.kept.Add(s.current)
	s.left[reason]++
	s.shard.loop.Later(func() { s.next(rpc.OK) })
}

// readdress returns the queue where a letter last died, and the letter as that queue had it.
// Only a history that Warren wrote is trusted to name an exchange. The key always returns, since the next death is routed by it.
func readdress(letter message.Message) (queue string, m message.Message) {
	envelope, body := letter.Unpack()
	headers := message.HeadersOf(envelope.Properties)
	history, _ := headers.Get(message.DeathHeader)
	death := first(history)
	if death.Kind != field.KindTable {
		return "", nil
	}
	lookUp := func(name string) field.Value {
		value, _ := field.Table(death.Data).Get(name)
		return value
	}
	name := lookUp("queue")
	if !isName(name) {
		return "", nil
	}
	if envelope.Exchange, envelope.RoutingKey = nil, name.Data; envelope.Dead {
		envelope.Exchange = lookUp("exchange").Data
	}
	if key := first(lookUp("routing-keys")); isName(key) {
		envelope.RoutingKey = key.Data
	}
	envelope.Deadline, envelope.Redelivered = time.Time{}, false
	envelope.Properties = message.ReplaceHeaders(envelope.Properties, headers.Without(message.DeliveryCountHeader))
	return string(name.Data), append(message.Begin(nil, &envelope, len(body)), body...)
}

// isName takes both kinds of text, since some clients read a string and write it back as bytes.
func isName(value field.Value) bool {
	return (value.Kind == field.KindString || value.Kind == field.KindBytes) && len(value.Data) <= math.MaxUint8
}

func first(array field.Value) field.Value {
	for element := range array.Elements() {
		return element
	}
	return field.Value{}
}

// Stored implements courier.Publisher.
func (s *sendBack) Stored(uint64, int, int) {
	// A queue that is deleted confirms what it has not stored.
	if s.shard.Catalog.Queue(s.origin) == nil {
		s.keep(originGone)
		return
	}
	s.line.Ack(s.current)
	s.request.Sent++
	s.shard.loop.Later(func() { s.next(rpc.OK) })
}

// Failed implements courier.Publisher.
func (s *sendBack) Failed(_ uint64, _ message.Message, why courier.Failure) {
	if why == courier.Full {
		s.keep("its queue is full")
	} else {
		s.keep("its queue is down, or did not answer")
	}
}

// Held implements courier.Publisher.
func (*sendBack) Held(ident.Queue, rpc.Outcome) {}

// Terms implements courier.Publisher.
func (*sendBack) Terms() courier.Terms { return courier.Terms{} }
