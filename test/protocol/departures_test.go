package protocol_test

import (
	"regexp"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

// departures are the tests that RabbitMQ fails. Each exported method is one.
type departures struct{ broker suite }

func (d departures) GreetingNamesWarrenInAFormThatClientsParse(t *testing.T) {
	if version := serverProperty(t, d.broker.url, "version"); !regexp.MustCompile(`^4\.2\.5-warren\.\d+$`).MatchString(version) {
		t.Errorf("version is %q, want 4.2.5-warren.N", version)
	}
	if information := serverProperty(t, d.broker.url, "information"); !regexp.MustCompile(`Warren.*\d+\.\d+\.\d+`).MatchString(information) {
		t.Errorf("information is %q, want Warren and its version", information)
	}
}

func (d departures) OtherProtocolsAreToldTheOneThatIsSpoken(t *testing.T) {
	for _, opening := range []string{"GET / HT", "AMQP\x00\x01\x00\x00"} {
		connection := wire.Dial(t, d.broker.url)
		connection.Write([]byte(opening))
		harness.Equal(t, "answer", connection.Remainder(), amqp.ProtocolHeader)
	}
}

func (d departures) SmallestFrameMaxIsAccepted(t *testing.T) {
	queue, body := d.broker.queue(t), patterned(20_000)
	connection := wire.OpenTuned(t, d.broker.url, amqp.ConnectionTuneOk{ChannelMax: 1, FrameMax: amqp.MinFrameMax})
	connection.Publish(1, &amqp.BasicPublish{RoutingKey: queue}, amqp.Properties{}, body)
	wire.Call[*amqp.BasicGetOk](connection, 1, &amqp.BasicGet{Queue: queue, NoAck: true})
	if content := connection.ExpectContent(1); content.Body != body || content.LargestFrame > amqp.MinFrameMax {
		t.Fatalf("a body of %d bytes came as %d bytes in frames of up to %d", len(body), len(content.Body), content.LargestFrame)
	}
}

func (d departures) BadLimitsAreRefusedWithAReason(t *testing.T) {
	for name, refused := range map[string]struct {
		limits amqp.ConnectionTuneOk
		text   string
	}{
		"frames too small":  {amqp.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: amqp.MinFrameMax - 1}, "…frame…"},
		"frames too large":  {amqp.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: wire.FrameMax + 1}, "…frame…"},
		"too many channels": {amqp.ConnectionTuneOk{ChannelMax: wire.ChannelMax + 1, FrameMax: wire.FrameMax}, "…channel…"},
	} {
		t.Run(name, func(t *testing.T) {
			connection := wire.Dial(t, d.broker.url)
			connection.Login()
			connection.Send(0, &refused.limits)
			connection.ExpectCloseSaying(refused.text)
		})
	}
}

func (d departures) UnknownMechanismIsRefusedWithAReason(t *testing.T) {
	connection := wire.Dial(t, d.broker.url)
	connection.Greet()
	credentials := connection.Credentials()
	credentials.Mechanism = "HANDSHAKE-AND-A-WINK"
	connection.Send(0, credentials)
	connection.ExpectCloseSaying("…mechanism…")
}

func (d departures) UnknownMethodIsRefusedWithAReason(t *testing.T) {
	const unknownClass, unknownBasicMethod = 999<<16 | 10, 60<<16 | 999
	for _, id := range []amqp.MethodID{unknownClass, unknownBasicMethod} {
		connection := d.broker.wire(t)
		connection.Write(wire.RawMethod(1, id, ""))
		connection.ExpectCloseSaying("…999…")
	}
}

func (d departures) AutoAckPassesAFullGlobalPrefetch(t *testing.T) {
	channel := d.broker.open(t)
	harness.Check(t, channel.Qos(1, 0, true))
	channel.Subscribe(d.broker.queue(t, "held")).Expect("held")
	channel.SubscribeWith(client.Subscription{Queue: d.broker.queue(t, "0", "1"), AutoAck: true}).Expect("0", "1")
}

// To accept one of these and not act on it would lose or keep messages silently.
func (d departures) UnimplementedQueueArgumentsAreRefusedByName(t *testing.T) {
	for argument, value := range map[string]any{
		"x-message-ttl": int32(1000), "x-expires": int32(60_000),
		"x-max-length": int32(10), "x-max-length-bytes": int32(1000), "x-overflow": "reject-publish",
		"x-dead-letter-exchange": "amq.direct", "x-dead-letter-routing-key": "key",
		"x-max-priority": int32(5), "x-single-active-consumer": true,
		"x-delivery-limit": int32(3), "x-queue-type": "stream",
	} {
		t.Run(argument, func(t *testing.T) {
			queue := client.Queue{Name: d.broker.queueName(t), Durable: true, Arguments: amqp091.Table{argument: value}}
			channel := d.broker.open(t)
			channel.ExpectClose(channel.TryDeclare(queue), amqp.PreconditionFailed, "…"+argument+"…")
			channel.Connection.ExpectNoQueue(queue.Name)
		})
	}
}

func (d departures) TransactionsAreNotImplemented(t *testing.T) {
	connection := d.broker.wire(t)
	connection.Send(1, &amqp.TxSelect{})
	harness.Equal(t, "blamed method", connection.ExpectClose(amqp.NotImplemented, "…"), amqp.TxSelectID)
}

func (d departures) DirectReplyToIsNotImplemented(t *testing.T) {
	connection := d.broker.wire(t)
	connection.Send(1, &amqp.BasicConsume{Queue: "amq.rabbitmq.reply-to", NoAck: true})
	connection.ExpectClose(amqp.NotImplemented, "…reply-to…")
}
