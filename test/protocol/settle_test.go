package protocol_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

// expectLeftovers closes a channel and requires exactly these messages to come
// back from it. They arrive together, so a later message marks their end.
func (s suite) expectLeftovers(t *testing.T, channel *client.Channel, queue string, bodies ...string) {
	t.Helper()
	harness.Check(t, channel.Close())
	observer := s.open(t)
	consumer := observer.Subscribe(queue)
	for _, delivery := range consumer.Expect(bodies...) {
		harness.Equal(t, "redelivered", delivery.Redelivered, true)
	}
	observer.Send("", queue, "end")
	consumer.Expect("end")
}

func (s suite) Settling(t *testing.T) {
	for name, settle := range map[string]struct {
		call func(*client.Channel) error
		left []string
	}{
		"ack":             {func(c *client.Channel) error { return c.Ack(3, false) }, []string{"1", "2", "4"}},
		"ack multiple":    {func(c *client.Channel) error { return c.Ack(3, true) }, []string{"4"}},
		"ack everything":  {func(c *client.Channel) error { return c.Ack(0, true) }, nil},
		"reject":          {func(c *client.Channel) error { return c.Reject(3, false) }, []string{"1", "2", "4"}},
		"nack":            {func(c *client.Channel) error { return c.Nack(3, false, false) }, []string{"1", "2", "4"}},
		"nack multiple":   {func(c *client.Channel) error { return c.Nack(3, true, false) }, []string{"4"}},
		"nack everything": {func(c *client.Channel) error { return c.Nack(0, true, false) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			queue := s.queue(t, "1", "2", "3", "4")
			channel := s.open(t)
			channel.Subscribe(queue).Expect("1", "2", "3", "4")
			harness.Check(t, settle.call(channel))
			s.expectLeftovers(t, channel, queue, settle.left...)
		})
	}
}

func (s suite) AckMultipleSpansQueuesAndGaps(t *testing.T) {
	first, second := s.queue(t, "1", "3", "5"), s.queue(t, "2", "4")
	channel := s.open(t)
	for i, body := range client.Numbers(1, 6) {
		channel.Take([]string{first, second}[i%2], body)
	}
	harness.Check(t, channel.Ack(2, false))
	harness.Check(t, channel.Ack(4, true))
	s.expectLeftovers(t, channel, first, "5")
	s.open(t).ExpectContents(second)
}

func (s suite) AutoAckedMessagesAreGone(t *testing.T) {
	queue := s.queue(t, "0", "1")
	channel := s.open(t)
	channel.SubscribeWith(client.Subscription{Queue: queue, AutoAck: true}).Expect("0", "1")
	s.expectLeftovers(t, channel, queue)
}

func (s suite) RequeuedMessagesReturnToTheirPlaces(t *testing.T) {
	bodies := client.Numbers(1, 7)
	queue := s.queue(t, bodies...)
	channel := s.open(t)
	for _, body := range bodies[:5] {
		channel.Take(queue, body)
	}
	harness.Check(t, channel.Reject(5, true))
	harness.Check(t, channel.Nack(2, true, true))
	harness.Check(t, channel.Ack(3, false))
	harness.Check(t, channel.Nack(4, false, true))
	harness.Equal(t, "redelivered", client.Flags(channel.ExpectContents(queue, "1", "2", "4", "5", "6")), "RRRR-")
}

func (s suite) RequeuedMessageMayGoToTheSameConsumer(t *testing.T) {
	consumer := s.open(t).Subscribe(s.queue(t, "again"))
	for round := range uint64(3) {
		delivery := consumer.Expect("again")[0]
		harness.Equal(t, "tag", delivery.DeliveryTag, round+1)
		harness.Equal(t, "redelivered", delivery.Redelivered, round > 0)
		harness.Check(t, delivery.Reject(true))
	}
}

func (s suite) UnackedMessagesReturnWhenTheirChannelEnds(t *testing.T) {
	for name, end := range map[string]func(*client.Channel) error{
		"channel close":    func(c *client.Channel) error { return c.Close() },
		"channel error":    func(c *client.Channel) error { return c.Ack(99, false) },
		"connection close": func(c *client.Channel) error { return c.Connection.Close() },
		"client crash":     func(c *client.Channel) error { c.Connection.Drop(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			queue := s.queue(t, "0", "1", "2")
			channel := s.open(t)
			channel.Subscribe(queue).Expect("0", "1", "2")
			heir := s.open(t).Subscribe(queue)
			harness.Check(t, end(channel))
			harness.Equal(t, "redelivered", client.Flags(heir.Expect("0", "1", "2")), "RRR")
		})
	}
}

func (s suite) RecoverRequeuesEverythingUnacked(t *testing.T) {
	queue := s.queue(t, "0", "1", "2")
	connection := s.wire(t)
	for range 2 {
		wire.Call[*codec.BasicGetOk](connection, 1, &codec.BasicGet{Queue: queue})
		connection.ExpectContent(1)
	}
	wire.Call[*codec.BasicRecoverOk](connection, 1, &codec.BasicRecover{Requeue: true})
	harness.Equal(t, "ready messages", wire.Call[*codec.QueueDeclareOk](connection, 1, &codec.QueueDeclare{Queue: queue, Passive: true}).MessageCount, 3)
	harness.Equal(t, "redelivered", client.Flags(s.open(t).ExpectContents(queue, "0", "1", "2")), "RR-")
	connection.Send(1, &codec.BasicAck{DeliveryTag: 1})
	connection.ExpectChannelClose(1, codec.PreconditionFailed, "unknown delivery tag 1")
}

func (s suite) UnknownDeliveryTag(t *testing.T) {
	histories := map[string]func(*testing.T, *client.Channel){
		"never issued": func(*testing.T, *client.Channel) {},
		"settled":      func(t *testing.T, c *client.Channel) { harness.Check(t, c.Take(s.queue(t, "body"), "body").Ack(false)) },
		"auto-acked":   func(t *testing.T, c *client.Channel) { c.ExpectContents(s.queue(t, "body"), "body") },
		"of another channel": func(t *testing.T, c *client.Channel) {
			c.Connection.Open().Take(s.queue(t, "body"), "body")
		},
	}
	for history, prepare := range histories {
		for method, settle := range map[string]func(*client.Channel) error{
			"ack":          func(c *client.Channel) error { return c.Ack(1, false) },
			"ack multiple": func(c *client.Channel) error { return c.Ack(1, true) },
			"nack":         func(c *client.Channel) error { return c.Nack(1, false, true) },
			"reject":       func(c *client.Channel) error { return c.Reject(1, true) },
		} {
			t.Run(method+" "+history, func(t *testing.T) {
				channel := s.open(t)
				prepare(t, channel)
				channel.ExpectClose(settle(channel), codec.PreconditionFailed, "unknown delivery tag 1")
			})
		}
	}
}
