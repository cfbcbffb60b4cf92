package amqp10

import (
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

// maxScratch is the most that a shard keeps for its next conversion.
const maxScratch = 64 << 10

var (
	outcomes       = []string{codec.Accepted.Symbol(), codec.Rejected.Symbol(), codec.Released.Symbol(), codec.Modified.Symbol()}
	streamFilters  = []string{"AMQP_FILTEX_PROP_V1_0", "AMQP_FILTEX_SQL_V1_0"}
	defaultOutcome = codec.Empty(codec.Released)
)

// A sender is a link on which the client consumes.
type sender struct {
	*link
	queue string
	// From a quorum queue, a delivery also counts as failed if it is rejected, or if its session ends, as on RabbitMQ.
	quorum bool
	// noAck says that the broker takes a settled delivery for done at once. Otherwise the link settles it, once it is written.
	noAck bool
	// overran is set once a message has been too large for the client. None may follow it.
	overran bool

	// deliveryCount has the deliveries that wait for the window too. It may go up to limit.
	deliveryCount, limit uint32
	// drain and echo are what the client has asked for, and has not been told the end of.
	drain, echo bool
	// report is nil unless a flow is to follow the deliveries that wait.
	report *codec.Flow
	// waiting counts the bytes of those.
	waiting int
}

func (s *sender) settled() bool { return s.reply.SettleMode == codec.Settled }

func (s *sender) credit() uint32 { return uint32(max(int32(s.limit-s.deliveryCount), 0)) }

func (s *sender) begin(request *codec.Attach) *codec.Error {
	source := request.Source
	if s.reply.MaxMessageSize = request.MaxMessageSize; !s.settled() {
		s.reply.SettleMode = codec.Unsettled
	}
	switch {
	case source == nil || source.Address == nil && !source.Dynamic:
		return codec.Errorf(codec.InvalidField, "Attach refused: the link has no source")
	case string(source.Address) == managementAddress:
		err := s.joinManager(request)
		if err == nil {
			s.reply.SettleMode, s.noAck = codec.Settled, true
			s.answer()
		}
		return err
	case slices.ContainsFunc(source.Outcomes, func(outcome string) bool { return !slices.Contains(outcomes, outcome) }):
		return codec.Errorf(codec.NotImplemented, "Outcomes not supported: %v", source.Outcomes)
	default:
		return s.resolve(request)
	}
}

// resolve finds or makes the source's queue.
func (s *sender) resolve(request *codec.Attach) *codec.Error {
	source := request.Source
	if source.DefaultOutcome = defaultOutcome; source.Outcomes == nil {
		source.Outcomes = outcomes
	}
	s.noAck = s.settled() && (request.MaxMessageSize == 0 || request.MaxMessageSize >= math.MaxInt32)
	subscription := &broker.Subscribe{NoAck: s.noAck}
	if priority, ok := request.Properties.Get("rabbitmq:priority").Field(); ok && priority.Kind != field.KindVoid {
		subscription.Arguments = subscription.Arguments.With("x-priority", priority)
	}
	if err := s.readFilters(source, subscription); err != nil {
		return err
	}
	subscribe := func(queue string) {
		subscription.Queue = queue
		ask(s.link, subscription, s.open)
	}
	if source.Dynamic && slices.Contains(source.Capabilities, volatileQueue) {
		if !s.settled() {
			return codec.Errorf(codec.NotImplemented, "Dynamic source not supported: a link for direct replies needs the sender settle mode 'settled'")
		}
		s.noAck, subscription.NoAck = true, true
		subscribe(broker.ReplyPrefix)
		return nil
	} else if source.Dynamic {
		s.makeTemporary(source, subscribe)
		return nil
	}
	from, err := parseSource(string(source.Address))
	switch name := string(from.Key); {
	case err != nil:
	case from.declares:
		ask(s.link, broker.EnsureQueue{Name: name, Durable: source.Durable > 0}, func(broker.None) { subscribe(name) })
	case from.ToQueue:
		subscribe(name)
	default:
		ask(s.link, &broker.DeclareTemporary{Prefix: "amq.gen-"}, func(queue string) {
			ask(s.link, broker.Bind{Source: string(from.Exchange), Destination: queue, Key: name}, func(broker.None) { subscribe(queue) })
		})
	}
	return err
}

func (s *sender) open(subscribed broker.Subscribed) {
	source, details := s.reply.Source, s.session.conn.Client.Details(subscribed.Queue)
	if s.queue = subscribed.Queue; source.Dynamic && source.Address == nil {
		describeDynamic(source, s.queue, volatileQueue)
	}
	if s.quorum = details.Type == "quorum"; details.Type == "stream" {
		s.reply.Offered = streamFilters
	} else if string(source.Distribution) == "copy" {
		// A browser would take the messages that it means to leave.
		s.fail(codec.Errorf(codec.NotImplemented, "the distribution mode 'copy' needs a stream; reading a queue takes its messages"))
		return
	}
	s.answer()
	s.passOnFlow()
}

// flow goes by the client's count of deliveries, which lacks those on their way.
func (s *sender) flow(flow *codec.Flow) {
	if flow.Credit.Set {
		s.limit = flow.DeliveryCount.N + min(flow.Credit.N, math.MaxInt32)
	}
	if s.drain, s.echo = flow.Drain, s.echo || flow.Echo; s.answered {
		s.passOnFlow()
	}
}

func (s *sender) passOnFlow() {
	flow := broker.Flow{Credit: int64(s.credit()), Drain: s.drain}
	if s.drain || s.echo {
		flow.Report = s.reportFlow
	}
	if s.manager == nil {
		s.broker.Deliveries.SetFlow(flow)
	} else if s.manager.proceed(); flow.Report != nil {
		flow.Report(0)
	}
}

// reportFlow ends a drain by using the credit up.
func (s *sender) reportFlow(available int) {
	if s.drain {
		s.deliveryCount += s.credit()
	}
	s.report = &codec.Flow{
		Handle: codec.Some(s.handle), DeliveryCount: codec.Some(s.deliveryCount), Credit: codec.Some(s.credit()),
		Available: codec.Some(uint32(min(available, math.MaxUint32))), Drain: s.drain,
	}
	s.drain, s.echo = false, false
	s.withhold(0)
}

// withhold follows a change of what waits for the session's window.
func (s *sender) withhold(bytes int) {
	s.waiting += bytes
	if s.broker.Deliveries.Withhold(s.waiting); s.waiting > 0 {
		return
	}
	if report := s.report; report != nil {
		s.report = nil
		s.session.sendFlow(report)
	}
}

// Deliver implements broker.Endpoint.
func (s *sender) Deliver(_ string, run broker.Run) (size int) {
	c := s.session.conn
	before, from := c.Writer.Backlog(), convert.Origin{Stream: run.Stream, Offset: run.ID, Redelivered: run.Redelivered}
	var last message.Message
	var tail []byte
	for tag, messages := run.Tag, run.Messages; len(messages) > 0 && !s.overran; tag, from.Offset = tag+1, from.Offset+1 {
		m := message.First(messages)
		messages = messages[len(m):]
		if tail = convert.SharedHead(m, last, len(tail)); tail == nil || run.Stream != "" {
			c.shard.head, tail = convert.To10(c.shard.head[:0], m, from)
		}
		last = m
		s.deliver(tag, c.shard.head, tail)
	}
	if cap(c.shard.head) > maxScratch {
		c.shard.head = nil
	}
	return c.Writer.Backlog() - before
}

// deliver borrows a message in two pieces. One that is too large for the client ends the link, which requeues it.
func (s *sender) deliver(tag uint64, head, tail []byte) {
	if size, limit := uint64(len(head)+len(tail)), s.reply.MaxMessageSize; limit > 0 && size > limit {
		s.overran = true
		s.session.conn.Loop.Later(func() {
			s.fail(codec.Errorf(codec.MessageSizeExceeded, "message size (%d bytes) > maximum message size (%d bytes)", size, limit))
		})
		return
	}
	s.deliveryCount++
	s.session.output.send(&delivery{sender: s, tag: tag, head: head, tail: tail})
}
