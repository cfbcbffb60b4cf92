package protocol_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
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
	for _, opening := range []string{"GET / HT", "AMQP\x01\x01\x00\x0a", "AMQP\x00\x00\x08\x00"} {
		connection := wire.Dial(t, d.broker.url)
		connection.Write([]byte(opening))
		harness.Equal(t, "answer", connection.Remainder(), codec.ProtocolHeader)
	}
}

func (d departures) SmallestFrameMaxIsAccepted(t *testing.T) {
	queue, body := d.broker.queue(t), patterned(20_000)
	connection := wire.OpenTuned(t, d.broker.url, codec.ConnectionTuneOk{ChannelMax: 1, FrameMax: codec.MinFrameMax})
	connection.Publish(1, &codec.BasicPublish{RoutingKey: queue}, message.Properties{}, body)
	wire.Call[*codec.BasicGetOk](connection, 1, &codec.BasicGet{Queue: queue, NoAck: true})
	if content := connection.ExpectContent(1); content.Body != body || content.LargestFrame > codec.MinFrameMax {
		t.Fatalf("a body of %d bytes came as %d bytes in frames of up to %d", len(body), len(content.Body), content.LargestFrame)
	}
}

func (d departures) BadLimitsAreRefusedWithAReason(t *testing.T) {
	for name, refused := range map[string]struct {
		limits codec.ConnectionTuneOk
		text   string
	}{
		"frames too small":  {codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: codec.MinFrameMax - 1}, "…frame…"},
		"frames too large":  {codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: wire.FrameMax + 1}, "…frame…"},
		"too many channels": {codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax + 1, FrameMax: wire.FrameMax}, "…channel…"},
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
	for _, id := range []codec.MethodID{unknownClass, unknownBasicMethod} {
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

func (d departures) DamagedTableValueIsRefusedWithAReason(t *testing.T) {
	connection := d.broker.wire(t)
	connection.Write(wire.RawMethod(1, codec.QueueDeclareID, "\x00\x00\x01q\x00\x00\x00\x00\x04\x01a?\x00"))
	connection.ExpectClose(codec.FrameError, "cannot decode …")
}

// To accept one of these and not act on it would lose or keep messages silently.
func (d departures) OtherQueuesRefuseTheArgumentsOfStreams(t *testing.T) {
	d.broker.expectRefused(t, table{"x-max-age": "1D"}, "invalid arg 'x-max-age' for %s: …stream…")
	channel := d.broker.open(t)
	subscription := client.Subscription{Queue: d.broker.queue(t), Arguments: table{"x-stream-offset": "first"}}
	channel.ExpectClose(client.Failure(channel.TrySubscribe(subscription)), codec.PreconditionFailed, "invalid arg 'x-stream-offset' …stream…")
}

func (d departures) GlobalPrefetchWorksOnQuorumQueues(t *testing.T) {
	queue := d.broker.queueWith(t, quorum)
	channel := d.broker.open(t)
	channel.Send("", queue, client.Numbers(0, 5)...)
	harness.Check(t, channel.Qos(1, 0, true))
	consumer := channel.Subscribe(queue)
	consumer.Expect("0")
	channel.ExpectReady(queue, 4)
	harness.Check(t, channel.Qos(3, 0, true))
	consumer.Expect("1", "2")
	channel.ExpectReady(queue, 2)
}

func (d departures) DeleteQuorumQueueIfEmpty(t *testing.T) {
	queue := d.broker.queueWith(t, quorum)
	channel := d.broker.open(t)
	channel.Send("", queue, "body")
	channel.ExpectClose(client.Failure(channel.QueueDelete(queue, false, true, false)), codec.PreconditionFailed, client.QueueText(queue)+" not empty")
	channel = d.broker.open(t)
	channel.ExpectContents(queue, "body")
	harness.Check(t, client.Failure(channel.QueueDelete(queue, false, true, false)))
	channel.Connection.ExpectNoQueue(queue)
}

func (d departures) OutdatedArgumentsAreAcceptedOnAnyQueue(t *testing.T) {
	channel := d.broker.open(t)
	for _, kind := range queueTypes {
		queue := d.broker.queueWith(t, kind, table{"x-queue-mode": "lazy", "x-queue-version": 1, "x-queue-master-locator": "min-masters"})
		channel.Send("", queue, "body")
		channel.ExpectContents(queue, "body")
	}
}

func (d departures) CommitThatAQueueRefusesLeavesNeitherPublishesNorAcksThere(t *testing.T) {
	queue := d.broker.queueWith(t, table{"x-max-length": 2, "x-overflow": "reject-publish", "x-message-deduplication": true, "x-cache-size": 10})
	other, channel := d.broker.open(t), client.Dial(t, d.broker.url).Transact()
	other.Send("", queue, "job")
	harness.Check(t, channel.Take(queue, "job").Ack(false))
	for _, body := range client.Numbers(0, 3) {
		harness.Check(t, channel.Publish("", queue, false, false, client.Headed(body, "x-deduplication-header", body)))
	}
	channel.ExpectClose(channel.TxCommit(), codec.PreconditionFailed, "partial tx completion")
	other.AwaitReady(queue, 1)
	other.SendMessage("", queue, client.Headed("0", "x-deduplication-header", "0")) // it is no duplicate
	other.ExpectContents(queue, "job", "0")
}

func (d departures) LargeCommitJoinsItsQueueAllAtOnce(t *testing.T) {
	queue, bodies := d.broker.queue(t), client.Large(1000, 10<<10)
	watcher, channel := d.broker.open(t), client.Dial(t, d.broker.url).Transact()
	channel.Post("", queue, bodies...)
	committed := make(chan error, 1)
	go func() { committed <- channel.TxCommit() }()
	for ready := 0; ready != len(bodies); {
		if ready = watcher.Inspect(queue).Messages; ready != 0 && ready != len(bodies) {
			t.Fatalf("the queue has %d of the commit's %d messages", ready, len(bodies))
		}
	}
	harness.Check(t, harness.Await(t, "the commit", committed))
	harness.Equal(t, "flags", strings.Contains(client.Flags(watcher.Subscribe(queue).Expect(bodies...)), "R"), false)
}

func (d departures) WhenDownTakesOnlyWhatItCanHonour(t *testing.T) {
	for text, queue := range map[string]client.Queue{
		"…'wait' is not one of…": {Durable: true, Arguments: table{"x-when-down": "wait"}},
		"…durable…":              {Arguments: table{"x-when-down": "hold"}},
	} {
		channel := d.broker.open(t)
		queue.Name = client.Name("queue")
		channel.ExpectClose(channel.TryDeclare(queue), codec.PreconditionFailed, text)
	}
}
