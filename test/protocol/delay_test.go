package protocol_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (d departures) delayedExchange(t *testing.T, kind string, arguments ...table) string {
	t.Helper()
	return d.broker.open(t).DeclareExchange(client.Exchange{
		Name: d.broker.exchangeName(t), Type: "x-delayed-message", Durable: true,
		Arguments: merged(table{"x-delayed-type": kind}, merged(arguments...)),
	})
}

func delayed(body string, milliseconds int64) amqp091.Publishing {
	return client.Headed(body, "x-delay", milliseconds)
}

func (d departures) DelayedMessagesAreNeverEarly(t *testing.T) {
	exchange, channel := d.delayedExchange(t, "topic"), d.broker.open(t)
	consumer := channel.Subscribe(d.broker.boundQueue(t, exchange, "a.*"))
	channel.SendMessage(exchange, "a.b", delayed("not in this test", 1<<33))
	channel.SendMessage(exchange, "other", delayed("matches nothing", 1))
	for _, delay := range []int64{1, 31, 33, 255, 1023} {
		sent := time.Now()
		channel.SendMessage(exchange, "a.b", delayed("due", delay))
		delivery := consumer.Expect("due")[0]
		if waited := time.Since(sent); waited < time.Duration(delay)*time.Millisecond {
			t.Fatalf("a delay of %d ms ended after %v", delay, waited)
		}
		harness.Equal(t, "exchange and key", delivery.Exchange+" "+delivery.RoutingKey, exchange+" a.b")
		client.ExpectFields(t, delivery.Headers, table{"x-delay": int32(-delay), "x-death": nil})
	}
}

func (d departures) EqualDelaysKeepTheirOrder(t *testing.T) {
	exchange, channel := d.delayedExchange(t, "fanout"), d.broker.open(t)
	consumer, bodies := channel.Subscribe(d.broker.boundQueue(t, exchange, "")), client.Numbers(0, 1000)
	for _, body := range bodies {
		harness.Check(t, channel.Publish(exchange, "", false, false, delayed(body, 255)))
	}
	consumer.Expect(bodies...)
}

func (d departures) MessagesWithoutADelayPassAtOnce(t *testing.T) {
	exchange, channel := d.delayedExchange(t, "direct"), d.broker.open(t)
	queue := d.broker.boundQueue(t, exchange, "key")
	channel.SendAll(exchange, "key", delayed("held", 600_000), client.Persistent("none"), delayed("zero", 0), delayed("negative", -600_000))
	channel.ExpectContents(queue, "none", "zero", "negative")
}

func (d departures) DelayedMessagesAreOutOfClientsReach(t *testing.T) {
	queue := "amq.delayed." + d.delayedExchange(t, "direct")
	uses := queueUses(queue)
	uses["declare"] = func(c *client.Channel) error { return c.TryDeclare(client.Queue{Name: queue, Durable: true}) }
	uses["delete"] = func(c *client.Channel) error { return client.Failure(c.QueueDelete(queue, false, false, false)) }
	for name, call := range uses {
		t.Run(name, func(t *testing.T) {
			channel := d.broker.open(t)
			channel.ExpectClose(call(channel), codec.AccessRefused, "…"+queue+"…")
		})
	}
	channel := d.broker.open(t)
	channel.Offer("", queue, true, client.Persistent("smuggled"))
	harness.Await(t, "basic.return", channel.Returns)
	harness.Check(t, channel.ExchangeDelete(strings.TrimPrefix(queue, "amq.delayed."), false, false))
	channel.Connection.ExpectNoQueue(queue)
}

func (d departures) DelayedExchangeArguments(t *testing.T) {
	existing := d.delayedExchange(t, "direct", table{"x-replication-factor": 1})
	for _, refused := range []struct {
		name      string
		arguments table
		text      string
	}{
		{d.broker.exchangeName(t), nil, "…'x-delayed-type'…"},
		{d.broker.exchangeName(t), table{"x-delayed-type": "x-delayed-message"}, "…'x-delayed-type'…"},
		{d.broker.exchangeName(t), table{"x-delayed-type": "direct", "x-replication-factor": 0}, "invalid arg 'x-replication-factor' …"},
		{existing, table{"x-delayed-type": "topic", "x-replication-factor": 1}, "inequivalent arg 'x-delayed-type' …"},
		{existing, table{"x-delayed-type": "direct", "x-replication-factor": 2}, "inequivalent arg 'x-replication-factor' …"},
	} {
		channel := d.broker.open(t)
		exchange := client.Exchange{Name: refused.name, Type: "x-delayed-message", Durable: true, Arguments: refused.arguments}
		channel.ExpectClose(channel.TryDeclareExchange(exchange), codec.PreconditionFailed, refused.text)
	}
}
