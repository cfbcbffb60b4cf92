package protocol_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func (s suite) GreetingOffersWhatClientsLookFor(t *testing.T) {
	start := wire.Dial(t, s.url).Greet()
	harness.Equal(t, "protocol version", [2]uint8{start.VersionMajor, start.VersionMinor}, [2]uint8{0, 9})
	harness.Equal(t, "locales", start.Locales, "en_US")
	for _, mechanism := range []string{"PLAIN", "AMQPLAIN", "ANONYMOUS"} {
		if !slices.Contains(strings.Fields(start.Mechanisms), mechanism) {
			t.Errorf("mechanisms %q lack %s", start.Mechanisms, mechanism)
		}
	}

	properties := start.ServerProperties.Map()
	harness.Equal(t, "product", properties["product"], "RabbitMQ")
	for _, name := range []string{"version", "cluster_name", "platform", "copyright", "information"} {
		if text, _ := properties[name].(string); text == "" {
			t.Errorf("server property %s is %#v, want a text", name, properties[name])
		}
	}
	capabilities, _ := properties["capabilities"].(map[string]any)
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify",
		"connection.blocked", "consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		harness.Equal(t, "capability "+name, capabilities[name], true)
	}
}

func (s suite) TuneProposesTheUsualLimits(t *testing.T) {
	harness.Equal(t, "connection.tune", *wire.Dial(t, s.url).Login(), codec.ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60})
}

func (s suite) user(t *testing.T) (name, password string) {
	uri, err := amqp091.ParseURI(s.url)
	harness.Check(t, err)
	return uri.Username, uri.Password
}

func login(connection *wire.Connection, mechanism, user, password string) *codec.ConnectionStartOk {
	credentials := connection.Credentials()
	credentials.Mechanism, credentials.Response = mechanism, "\x00"+user+"\x00"+password
	if mechanism == "AMQPLAIN" {
		credentials.Response = string(field.Table{}.With("LOGIN", field.String(user)).With("PASSWORD", field.String(password)))
	}
	return credentials
}

func (s suite) LoginWithAMQPLAIN(t *testing.T) {
	user, password := s.user(t)
	connection := wire.Dial(t, s.url)
	connection.Greet()
	wire.Call[*codec.ConnectionTune](connection, 0, login(connection, "AMQPLAIN", user, password))
}

func (s suite) WrongCredentials(t *testing.T) {
	user, password := s.user(t)
	for name, attempt := range map[string]struct{ mechanism, user, password string }{
		"PLAIN password":    {"PLAIN", user, password + "!"},
		"AMQPLAIN password": {"AMQPLAIN", user, password + "!"},
		"unknown user":      {"PLAIN", "nobody", password},
	} {
		t.Run(name, func(t *testing.T) {
			connection := wire.Dial(t, s.url)
			connection.Greet()
			connection.Send(0, login(connection, attempt.mechanism, attempt.user, attempt.password))
			connection.ExpectClose(codec.AccessRefused,
				"Login was refused using authentication mechanism "+attempt.mechanism+". For details see the broker logfile.")
		})
	}
}

func (s suite) WrongPasswordIsSilentWithoutTheCapability(t *testing.T) {
	user, password := s.user(t)
	connection := wire.Dial(t, s.url)
	connection.Greet()
	credentials := login(connection, "PLAIN", user, password+"!")
	credentials.ClientProperties = nil
	connection.Send(0, credentials)
	connection.ExpectEnd()
}

func (s suite) UnknownVhost(t *testing.T) {
	for _, vhost := range []string{"nowhere", ""} {
		connection := wire.Dial(t, s.url)
		connection.Login()
		connection.Send(0, &codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: wire.FrameMax}, &codec.ConnectionOpen{VirtualHost: vhost})
		harness.Equal(t, "blamed method", connection.ExpectClose(codec.NotAllowed, "vhost "+vhost+" not found"), codec.ConnectionOpenID)
	}
}

func (s suite) UnknownProtocolVersion(t *testing.T) {
	connection := wire.Dial(t, s.url)
	connection.Write([]byte("AMQP\x00\x00\x09\x07"))
	harness.Equal(t, "answer", connection.Remainder(), codec.ProtocolHeader)
}

func (s suite) HeartbeatsKeepAConnectionAndSilenceEndsIt(t *testing.T) {
	limits := codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: wire.FrameMax, Heartbeat: 1}
	// The lively one is older, so it would be cut first if its heartbeats did not count.
	lively := wire.OpenTuned(t, s.url, limits)
	silent := wire.OpenTuned(t, s.url, limits)
	opened, heartbeats := time.Now(), 0
	for frame, open := silent.Frame(); open; frame, open = silent.Frame() {
		if time.Since(opened) > harness.Patience {
			t.Fatal("the silent connection was not cut")
		}
		if frame.Type == codec.FrameHeartbeat {
			heartbeats++
			lively.Write(codec.AppendHeartbeat(nil))
		}
	}
	if lasted := time.Since(opened); heartbeats == 0 || lasted < time.Second {
		t.Fatalf("the silent connection was cut after %v and %d heartbeats", lasted, heartbeats)
	}
	lively.OpenChannel(2)
}

func (s suite) CloseIsAnswered(t *testing.T) {
	wire.Call[*codec.ConnectionCloseOk](s.wire(t), 0, &codec.ConnectionClose{Code: codec.Success})
}

func (s suite) ChannelMaxLimitsTheCountNotTheNumbers(t *testing.T) {
	connection := wire.OpenTuned(t, s.url, codec.ConnectionTuneOk{ChannelMax: 2, FrameMax: wire.FrameMax})
	connection.OpenChannel(65535)
	connection.Send(2, &codec.ChannelOpen{})
	connection.ExpectClose(codec.NotAllowed, "number of channels opened (2) has reached the negotiated channel_max (2)")
}

func (s suite) ReopenedChannelStartsAfresh(t *testing.T) {
	queue := s.queue(t, "held")
	connection := s.wire(t)
	for round := range 20 {
		message := wire.Call[*codec.BasicGetOk](connection, 1, &codec.BasicGet{Queue: queue})
		harness.Equal(t, "get-ok", *message, codec.BasicGetOk{DeliveryTag: 1, Redelivered: round > 0, RoutingKey: queue})
		connection.ExpectContent(1)
		wire.Call[*codec.BasicRecoverOk](connection, 1, &codec.BasicRecover{Requeue: true})
		wire.Call[*codec.ChannelCloseOk](connection, 1, &codec.ChannelClose{Code: codec.Success})
		connection.OpenChannel(1)
	}
}

func (s suite) FailedChannelIgnoresInputUntilCloseOk(t *testing.T) {
	queue, missing := s.queue(t), client.Name("missing")
	connection := s.wire(t)
	connection.OpenChannel(2)
	connection.Send(1, &codec.BasicGet{Queue: missing}, &codec.BasicQos{PrefetchCount: 1})
	connection.Publish(1, &codec.BasicPublish{RoutingKey: queue}, message.Properties{}, "ignored")
	connection.ExpectChannelClose(1, codec.NotFound, "no "+client.QueueText(missing))
	wire.Call[*codec.BasicGetEmpty](connection, 2, &codec.BasicGet{Queue: queue})
	connection.OpenChannel(1)
}

func (s suite) RefusalsBlameTheirMethod(t *testing.T) {
	queue, missing := s.queue(t), client.Name("missing")
	s.open(t).SubscribeWith(client.Subscription{Queue: queue, Exclusive: true})
	connection := s.wire(t)
	for i, refused := range []struct {
		method codec.Method
		code   codec.Code
	}{
		{&codec.QueueDeclare{Queue: missing, Passive: true}, codec.NotFound},
		{&codec.QueueDeclare{Queue: queue}, codec.PreconditionFailed},
		{&codec.ExchangeDeclare{Exchange: missing, Passive: true}, codec.NotFound},
		{&codec.ExchangeDeclare{Exchange: "amq.direct", Type: "topic", Durable: true}, codec.PreconditionFailed},
		{&codec.QueueBind{Queue: queue, Exchange: missing}, codec.NotFound},
		{&codec.BasicConsume{Queue: queue}, codec.AccessRefused},
		{&codec.BasicAck{DeliveryTag: 1}, codec.PreconditionFailed},
	} {
		channel := uint16(i + 2)
		connection.OpenChannel(channel)
		connection.Send(channel, refused.method)
		harness.Equal(t, "blamed method", connection.ExpectChannelClose(channel, refused.code, "…"), refused.method.ID())
	}
}

func (s suite) FlowOnIsAccepted(t *testing.T) {
	harness.Equal(t, "active", wire.Call[*codec.ChannelFlowOk](s.wire(t), 1, &codec.ChannelFlow{Active: true}).Active, true)
}

func (s suite) FeaturesNotImplemented(t *testing.T) {
	for text, frames := range map[string][][]byte{
		"immediate=true":        {wire.Method(1, &codec.BasicPublish{Immediate: true}), wire.Header(1, 0, message.Properties{})},
		"prefetch_size!=0 (10)": {wire.Method(1, &codec.BasicQos{PrefetchSize: 10})},
		"requeue=false":         {wire.Method(1, &codec.BasicRecover{})},
		"active=false":          {wire.Method(1, &codec.ChannelFlow{})},
	} {
		t.Run(text, func(t *testing.T) {
			connection := s.wire(t)
			connection.Write(frames...)
			connection.ExpectClose(codec.NotImplemented, text)
		})
	}
}

func (s suite) CommitAndRollbackNeedATransaction(t *testing.T) {
	for _, method := range []codec.Method{&codec.TxCommit{}, &codec.TxRollback{}} {
		connection := s.wire(t)
		connection.Send(1, method)
		connection.ExpectChannelClose(1, codec.PreconditionFailed, "channel is not transactional")
	}
}

func (s suite) NoWaitMethodsActAndStaySilent(t *testing.T) {
	queue, source, destination := s.queueName(t), s.exchangeName(t), s.exchangeName(t)
	connection := s.wire(t)
	ready := func() uint32 {
		t.Helper()
		return wire.Call[*codec.QueueDeclareOk](connection, 1, &codec.QueueDeclare{Queue: queue, Passive: true}).MessageCount
	}
	publish := func() {
		t.Helper()
		connection.Publish(1, &codec.BasicPublish{Exchange: source}, message.Properties{}, "body")
		wire.Expect[*codec.BasicAck](connection, 1)
	}

	connection.Send(1,
		&codec.ConfirmSelect{NoWait: true},
		&codec.ExchangeDeclare{Exchange: source, Type: "fanout", NoWait: true},
		&codec.ExchangeDeclare{Exchange: destination, Type: "fanout", NoWait: true},
		&codec.QueueDeclare{Queue: queue, Durable: true, NoWait: true},
		&codec.ExchangeBind{Source: source, Destination: destination, NoWait: true},
		&codec.QueueBind{Queue: queue, Exchange: destination, NoWait: true})
	publish()
	harness.Equal(t, "messages after binding", ready(), 1)

	connection.Send(1, &codec.QueuePurge{Queue: queue, NoWait: true}, &codec.ExchangeUnbind{Source: source, Destination: destination, NoWait: true})
	publish()
	harness.Equal(t, "messages after purging and unbinding", ready(), 0)

	connection.Send(1, &codec.BasicConsume{Queue: queue, ConsumerTag: "quiet", NoAck: true, NoWait: true})
	s.open(t).Send("", queue, "body")
	harness.Equal(t, "consumer", wire.Expect[*codec.BasicDeliver](connection, 1).ConsumerTag, "quiet")
	connection.ExpectContent(1)

	connection.Send(1,
		&codec.BasicCancel{ConsumerTag: "quiet", NoWait: true},
		&codec.QueueDelete{Queue: queue, IfUnused: true, NoWait: true},
		&codec.ExchangeDelete{Exchange: source, NoWait: true},
		&codec.ExchangeDeclare{Exchange: source, Passive: true})
	connection.ExpectChannelClose(1, codec.NotFound, "no "+client.ExchangeText(source))
	client.Dial(t, s.url).ExpectNoQueue(queue)
}

func (s suite) NoWaitMethodsStillReportErrors(t *testing.T) {
	missing := client.Name("missing")
	channel := s.open(t)
	channel.ExpectClose(channel.QueueBind(missing, "", "amq.fanout", true, nil), codec.NotFound, "no "+client.QueueText(missing))
}

func (s suite) PipelinedMethodsAreAnsweredInOrder(t *testing.T) {
	queue := s.queueName(t)
	connection := s.wire(t)
	publish := func(body string) []byte {
		return slices.Concat(wire.Method(1, &codec.BasicPublish{RoutingKey: queue}),
			wire.Header(1, uint64(len(body)), message.Properties{DeliveryMode: message.Persistent}), wire.Body(1, body))
	}
	connection.Write(
		wire.Method(1, &codec.QueueDeclare{Queue: queue, Durable: true}),
		publish("purged"), publish("purged"),
		wire.Method(1, &codec.QueuePurge{Queue: queue}),
		publish("fetched"), publish("deleted"),
		wire.Method(1, &codec.BasicGet{Queue: queue, NoAck: true}),
		wire.Method(1, &codec.QueueDelete{Queue: queue}))

	wire.Expect[*codec.QueueDeclareOk](connection, 1)
	harness.Equal(t, "purged messages", wire.Expect[*codec.QueuePurgeOk](connection, 1).MessageCount, 2)
	harness.Equal(t, "messages left by get", wire.Expect[*codec.BasicGetOk](connection, 1).MessageCount, 1)
	harness.Equal(t, "body", connection.ExpectContent(1).Body, "fetched")
	harness.Equal(t, "deleted messages", wire.Expect[*codec.QueueDeleteOk](connection, 1).MessageCount, 1)
}
