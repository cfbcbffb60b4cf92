package protocol_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) PredeclaredExchangesMayBeRedeclared(t *testing.T) {
	channel := s.open(t)
	for name, kind := range map[string]string{
		"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
	} {
		harness.Check(t, channel.TryInspectExchange(name))
		channel.DeclareExchange(client.Exchange{Name: name, Type: kind, Durable: true})
	}
}

func (s suite) DefaultExchangeCannotBeChanged(t *testing.T) {
	queue, exchange := s.queue(t), s.exchange(t, "fanout")
	for name, call := range map[string]func(*client.Channel) error{
		"declare": func(c *client.Channel) error {
			return c.TryDeclareExchange(client.Exchange{Type: "direct", Durable: true})
		},
		"delete":              func(c *client.Channel) error { return c.ExchangeDelete("", false, false) },
		"bind":                func(c *client.Channel) error { return c.QueueBind(queue, "key", "", false, nil) },
		"unbind":              func(c *client.Channel) error { return c.QueueUnbind(queue, queue, "", nil) },
		"bind as source":      func(c *client.Channel) error { return c.ExchangeBind(exchange, "key", "", false, nil) },
		"bind as destination": func(c *client.Channel) error { return c.ExchangeBind("", "key", exchange, false, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			channel := s.open(t)
			channel.ExpectClose(call(channel), codec.AccessRefused, "operation not permitted on the default exchange")
		})
	}
}

func (s suite) SystemExchangeCannotBeDeleted(t *testing.T) {
	channel := s.open(t)
	channel.ExpectClose(channel.ExchangeDelete("amq.direct", false, false),
		codec.AccessRefused, "deletion of system "+client.ExchangeText("amq.direct")+" not allowed")
}

func (s suite) ReservedExchangeName(t *testing.T) {
	channel := s.open(t)
	channel.ExpectClose(channel.TryDeclareExchange(client.Exchange{Name: "amq.a", Type: "direct"}),
		codec.AccessRefused, "exchange name 'amq.a' contains reserved prefix 'amq.*'")
}

func (s suite) UnknownExchangeType(t *testing.T) {
	channel := s.open(t)
	channel.ExpectClose(channel.TryDeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: "x-no-such-type"}),
		codec.PreconditionFailed, "unknown exchange type 'x-no-such-type'")
}

func (s suite) MissingExchange(t *testing.T) {
	queue, exchange, missing := s.queue(t), s.exchange(t, "fanout"), client.Name("missing")
	for name, call := range map[string]func(*client.Channel) error{
		"passive declare":     func(c *client.Channel) error { return c.TryInspectExchange(missing) },
		"publish":             func(c *client.Channel) error { return c.Publish(missing, "", false, false, client.Persistent("")) },
		"bind":                func(c *client.Channel) error { return c.QueueBind(queue, "", missing, false, nil) },
		"bind as source":      func(c *client.Channel) error { return c.ExchangeBind(exchange, "", missing, false, nil) },
		"bind as destination": func(c *client.Channel) error { return c.ExchangeBind(missing, "", exchange, false, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			channel := s.open(t)
			channel.ExpectClose(call(channel), codec.NotFound, "no "+client.ExchangeText(missing))
		})
	}
}

func (s suite) InequivalentExchange(t *testing.T) {
	name := s.exchangeName(t)
	alternate := amqp091.Table{"alternate-exchange": "spare"}
	s.open(t).DeclareExchange(client.Exchange{Name: name, Type: "direct", Durable: true, Arguments: alternate})
	for argument, redeclare := range map[string]struct {
		change func(*client.Exchange)
		detail string
	}{
		"type":        {func(e *client.Exchange) { e.Type = "topic" }, "received 'topic' but current is 'direct'"},
		"durable":     {func(e *client.Exchange) { e.Durable = false }, "received 'false' but current is 'true'"},
		"auto_delete": {func(e *client.Exchange) { e.AutoDelete = true }, "received 'true' but current is 'false'"},
		"internal":    {func(e *client.Exchange) { e.Internal = true }, "received 'true' but current is 'false'"},
		"alternate-exchange": {func(e *client.Exchange) { e.Arguments = nil },
			"received none but current is the value 'spare' of type 'longstr'"},
	} {
		t.Run(argument, func(t *testing.T) {
			exchange := client.Exchange{Name: name, Type: "direct", Durable: true, Arguments: alternate}
			redeclare.change(&exchange)
			channel := s.open(t)
			channel.ExpectClose(channel.TryDeclareExchange(exchange),
				codec.PreconditionFailed, "inequivalent arg '"+argument+"' for "+client.ExchangeText(name)+": "+redeclare.detail)
		})
	}
}

func (s suite) ExchangeEquivalenceIgnoresUnknownArgumentsAndPassiveIgnoresAll(t *testing.T) {
	name := s.exchange(t, "topic")
	channel := s.open(t)
	channel.DeclareExchange(client.Exchange{Name: name, Type: "topic", Arguments: amqp091.Table{"x-unknown": "anything"}})
	harness.Check(t, channel.ExchangeDeclarePassive(name, "no such type", true, true, true, false, nil))
}

func (s suite) AlternateExchangeMustBeAString(t *testing.T) {
	name := s.exchangeName(t)
	channel := s.open(t)
	channel.ExpectClose(channel.TryDeclareExchange(client.Exchange{Name: name, Type: "direct", Arguments: amqp091.Table{"alternate-exchange": int32(1)}}),
		codec.PreconditionFailed, "invalid type 'signedint' for arg 'alternate-exchange' in "+client.ExchangeText(name))
}

func (s suite) InternalExchangeTakesMessagesOnlyFromExchanges(t *testing.T) {
	channel := s.open(t)
	front := s.exchange(t, "fanout")
	internal := channel.DeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: "fanout", Internal: true})
	queue := s.boundQueue(t, internal, "")
	harness.Check(t, channel.ExchangeBind(internal, "", front, false, nil))
	channel.Send(front, "", "routed")
	channel.ExpectClose(channel.Publish(internal, "", false, false, client.Persistent("direct")),
		codec.AccessRefused, "cannot publish to internal "+client.ExchangeText(internal))
	s.open(t).ExpectContents(queue, "routed")
}

func (s suite) DeletingAnExchangeRemovesItsBindings(t *testing.T) {
	front, exchange := s.exchange(t, "fanout"), s.exchange(t, "fanout")
	queue := s.boundQueue(t, exchange, "")
	channel := s.open(t)
	harness.Check(t, channel.ExchangeBind(exchange, "", front, false, nil))
	harness.Check(t, channel.ExchangeDelete(exchange, false, false))
	channel.DeclareExchange(client.Exchange{Name: exchange, Type: "fanout"})
	channel.Send(exchange, "", "through the old queue binding")
	channel.Bind(queue, exchange, "")
	channel.Send(front, "", "through the old exchange binding")
	channel.ExpectContents(queue)
}

func (s suite) DeleteExchangeIfUnused(t *testing.T) {
	exchange := s.exchange(t, "direct")
	queue := s.boundQueue(t, exchange, "key")
	channel := s.open(t)
	channel.ExpectClose(channel.ExchangeDelete(exchange, true, false), codec.PreconditionFailed, client.ExchangeText(exchange)+" in use")

	channel = s.open(t)
	harness.Check(t, channel.QueueUnbind(queue, "key", exchange, nil))
	harness.Check(t, channel.ExchangeDelete(exchange, true, false))
	channel.ExpectClose(channel.TryInspectExchange(exchange), codec.NotFound, "no "+client.ExchangeText(exchange))
}

func (s suite) AutoDeleteExchangeGoesWithItsLastBinding(t *testing.T) {
	channel := s.open(t)
	exchange := channel.DeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: "direct", AutoDelete: true})
	queue := s.boundQueue(t, exchange, "first")
	channel.Bind(queue, exchange, "last")
	harness.Check(t, channel.QueueUnbind(queue, "first", exchange, nil))
	harness.Check(t, channel.TryInspectExchange(exchange))
	harness.Check(t, channel.QueueUnbind(queue, "last", exchange, nil))
	channel.ExpectClose(channel.TryInspectExchange(exchange), codec.NotFound, "no "+client.ExchangeText(exchange))
}

func (s suite) AutoDeleteExchangesFallInAChain(t *testing.T) {
	channel := s.open(t)
	front := channel.DeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: "fanout", AutoDelete: true})
	back := channel.DeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: "fanout", AutoDelete: true})
	harness.Check(t, channel.ExchangeBind(back, "", front, false, nil))
	harness.Check(t, client.Failure(channel.QueueDelete(s.boundQueue(t, back, ""), false, false, false)))
	channel.Connection.AwaitNoExchange(back)
	channel.Connection.AwaitNoExchange(front)
}

func (s suite) RemovingWhatIsMissingSucceeds(t *testing.T) {
	queue, exchange, missing := s.queue(t), s.exchange(t, "direct"), client.Name("missing")
	channel := s.open(t)
	harness.Check(t, channel.ExchangeDelete(missing, false, false))
	harness.Check(t, channel.QueueUnbind(queue, "unbound", exchange, nil))
	harness.Check(t, channel.QueueUnbind(queue, "", missing, nil))
	harness.Check(t, channel.QueueUnbind(missing, "", exchange, nil))
	harness.Check(t, channel.ExchangeUnbind(exchange, "unbound", "amq.direct", false, nil))
	harness.Check(t, channel.Cancel(missing, false))
	count, err := channel.QueueDelete(missing, false, false, false)
	harness.Check(t, err)
	harness.Equal(t, "deleted messages", count, 0)
}
