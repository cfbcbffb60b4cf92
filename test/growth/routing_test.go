package growth_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func withCopies(body string, count int) amqp091.Publishing {
	keys := make([]any, count)
	for number := range keys {
		keys[number] = strconv.Itoa(number)
	}
	return client.Headed(body, "CC", keys)
}

func TestThousandsOfBlindHeadersAreAllRemoved(t *testing.T) {
	t.Parallel()
	s := &stage{TB: t, count: 2}
	s.start()
	s.declare(nil)
	headers := slices.Repeat(field.Table{}.With("BCC", field.Array()), 14_000).With("BCC", field.Array(field.String(name(1)))).With("kept", field.Bool(true))
	wire.Open(t, s.node.URL()).Publish(1, &codec.BasicPublish{RoutingKey: name(0)}, message.Properties{Headers: headers}, "blind")
	for number := range s.count {
		if got := s.channel.Subscribe(name(number)).Expect("blind")[0].Headers; len(got) != 1 || got["kept"] != true {
			t.Errorf("got the headers %v", got)
		}
	}
}

func TestAMessageThatIsTooCostlyToRoute(t *testing.T) {
	t.Parallel()
	s := &stage{TB: t, count: 300}
	s.start()
	end := s.channel.Declare(client.Queue{Name: "end"})
	s.each(s.channel.Connection, func(channel *amqp091.Channel, name string) error {
		if err := channel.ExchangeDeclare(name, "topic", true, false, false, false, nil); err != nil {
			return err
		} else if err := channel.ExchangeBind(name, "", "amq.fanout", false, nil); err != nil {
			return err
		}
		return channel.QueueBind(end, "#", name, false, nil)
	})
	costly := withCopies("costly", 10_000)

	refused := s.channel.Connection.Open()
	harness.Check(t, refused.Publish("amq.fanout", "", false, false, costly))
	refused.ExpectClose(nil, codec.PreconditionFailed, "routing the message takes more than 2000000 steps; give it fewer CC and BCC keys, or its exchanges fewer bindings")
	s.channel.SendMessage("amq.fanout", "", withCopies("modest", 100))
	s.channel.ExpectContents(end, "modest")

	// Nobody can be told of a dead letter, so it waits for a cheaper route.
	dying := s.channel.Declare(client.Queue{Name: "dying", Arguments: amqp091.Table{"x-max-length": 0, "x-dead-letter-exchange": "amq.fanout"}})
	s.channel.SendMessage("", dying, withCopies("costly", 5000))
	s.channel.SendMessage("", dying, withCopies("modest", 100))
	arrivals := s.channel.Subscribe(end)
	arrivals.Expect("modest")
	s.each(s.channel.Connection, func(channel *amqp091.Channel, exchange string) error {
		if exchange == name(0) {
			return nil
		}
		return channel.ExchangeDelete(exchange, false, false)
	})
	arrivals.Expect("costly")
}

func TestKeysThatAreTooCostlyToCheck(t *testing.T) {
	t.Parallel()
	s := &stage{TB: t}
	s.start()
	s.request("permit", http.MethodPut, "/api/topic-permissions/%2F/guest", fmt.Sprintf(`{"exchange":"amq.topic","write":%q,"read":""}`, `^\d{1,900}$`))
	s.channel.SendMessage("amq.topic", "1", withCopies("modest", 100))
	harness.Check(t, s.channel.Publish("amq.topic", "1", false, false, withCopies("costly", 10_000)))
	s.channel.ExpectClose(nil, codec.PreconditionFailed, "checking the message's keys against the topic permission may take more than 2000000 steps; give it fewer CC and BCC keys")
}

func TestMethodsWithLargeArgumentsAreAllCarriedOut(t *testing.T) {
	t.Parallel()
	node, arguments := harness.StartNode(t), field.Table{}
	for number := range 5000 {
		arguments = arguments.With(name(number), field.Bool(true))
	}
	c := wire.Open(t, node.URL())
	wire.Call[*codec.QueueDeclareOk](c, 1, &codec.QueueDeclare{Queue: "large", Arguments: arguments})
	const channels = 8
	var frames [][]byte
	for number := uint16(2); number < 2+channels; number++ {
		c.OpenChannel(number)
		frames = append(frames,
			wire.Method(number, &codec.BasicConsume{Queue: "large", NoWait: true}),
			wire.Method(number, &codec.QueueBind{Queue: "large", Exchange: "amq.headers", Arguments: arguments, NoWait: true}),
			wire.Method(number, &codec.QueueDeclare{Queue: "large", Arguments: arguments}))
	}
	c.Write(frames...)
	for range channels {
		if frame, _ := c.Frame(); codec.PeekMethod(frame.Payload) != codec.QueueDeclareOkID {
			t.Fatalf("got %v", codec.PeekMethod(frame.Payload))
		}
	}
	harness.Equal(t, "consumers", wire.Call[*codec.QueueDeclareOk](c, 1, &codec.QueueDeclare{Queue: "large", Passive: true}).ConsumerCount, channels)
}
