package gateway

import (
	"strings"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
)

func defaultExchange() *amqp.Error {
	return amqp.Errorf(amqp.AccessRefused, "operation not permitted on the default exchange")
}

func (ch *channel) declareExchange(m *amqp.ExchangeDeclare) *amqp.Error {
	name := lineBreaks.Replace(m.Exchange)
	if name == "" {
		return defaultExchange()
	}
	text, record := ch.exchangeText(name), ch.vhost().Exchange(name)
	wanted := &catalog.Exchange{
		Vhost: ch.conn.vhost, Name: name, Type: catalog.ExchangeType(m.Type),
		Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
	}
	done := func(outcome catalog.Outcome) *amqp.Error {
		if outcome == catalog.NoRoom {
			return amqp.Errorf(amqp.ResourceError, "no running node can hold the messages of %s", text)
		}
		return ch.reply(m.NoWait, &amqp.ExchangeDeclareOk{})
	}
	switch err := readExchangeArguments(wanted, ch.gateway.DefaultFactor, text); {
	case m.Passive && record == nil:
		return ch.notFound(text)
	case m.Passive:
	case err != nil:
		return err
	case record != nil:
		if err := compareExchanges(wanted, record, text); err != nil {
			return err
		}
	case strings.HasPrefix(name, reservedPrefix):
		return amqp.Errorf(amqp.AccessRefused, "exchange name '%s' contains reserved prefix 'amq.*'", name)
	default:
		return ch.propose(catalog.Command{DeclareExchange: wanted}, done)
	}
	if ch.unsettled(record.Created) {
		return ch.catchUp()
	}
	return done(catalog.Done)
}

func (ch *channel) deleteExchange(m *amqp.ExchangeDelete) *amqp.Error {
	name := lineBreaks.Replace(m.Exchange)
	if name == "" {
		return defaultExchange()
	}
	if strings.HasPrefix(name, reservedPrefix) {
		return amqp.Errorf(amqp.AccessRefused, "deletion of system %s not allowed", ch.exchangeText(name))
	}
	command := &catalog.DeleteExchange{Vhost: ch.conn.vhost, Name: name, IfUnused: m.IfUnused}
	return ch.propose(catalog.Command{DeleteExchange: command}, func(outcome catalog.Outcome) *amqp.Error {
		if outcome == catalog.InUse {
			return amqp.Errorf(amqp.PreconditionFailed, "%s in use", ch.exchangeText(name))
		}
		return ch.reply(m.NoWait, &amqp.ExchangeDeleteOk{})
	})
}

func (ch *channel) bindExchange(m *amqp.ExchangeBind, add bool) *amqp.Error {
	binding := &catalog.Binding{Source: m.Source, Exchange: lineBreaks.Replace(m.Destination), Key: m.RoutingKey, Arguments: m.Arguments}
	switch {
	case binding.Source == "" || binding.Exchange == "":
		return defaultExchange()
	case !add:
		return ch.changeBinding(binding, false, m.NoWait, &amqp.ExchangeUnbindOk{})
	case ch.vhost().Exchange(binding.Exchange) == nil:
		return ch.notFound(ch.exchangeText(binding.Exchange))
	default:
		return ch.changeBinding(binding, true, m.NoWait, &amqp.ExchangeBindOk{})
	}
}

func (ch *channel) bindQueue(m *amqp.QueueBind, add bool) *amqp.Error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	binding := &catalog.Binding{Source: m.Exchange, Key: m.RoutingKey, Arguments: m.Arguments}
	if m.Queue == "" && m.RoutingKey == "" {
		binding.Key = name
	}
	switch {
	case m.Exchange == "":
		return defaultExchange()
	case !add && ch.vhost().Queue(name) == nil && !ch.mayBeBehind():
		return ch.reply(false, &amqp.QueueUnbindOk{})
	}
	return ch.withQueue(name, func(record *catalog.Queue) *amqp.Error {
		if binding.Queue = record.ID; add {
			return ch.changeBinding(binding, true, m.NoWait, &amqp.QueueBindOk{})
		}
		return ch.changeBinding(binding, false, false, &amqp.QueueUnbindOk{})
	})
}

func (ch *channel) changeBinding(binding *catalog.Binding, add, noWait bool, answer amqp.Method) *amqp.Error {
	binding.Vhost, binding.Source, binding.Arguments = ch.conn.vhost, lineBreaks.Replace(binding.Source), binding.Arguments.Sorted()
	done := func(catalog.Outcome) *amqp.Error { return ch.reply(noWait, answer) }
	if !add {
		return ch.propose(catalog.Command{Unbind: binding}, done)
	}
	source := ch.vhost().Exchange(binding.Source)
	if source == nil {
		return ch.notFound(ch.exchangeText(binding.Source))
	}
	if err := checkBinding(binding, source); err != nil {
		return err
	}
	// Out of touch, the binding may be gone elsewhere, and messages would go astray in silence.
	if record := ch.vhost().Binding(binding); record != nil && !ch.mayBeBehind() && !ch.unsettled(record.Created) {
		return done(catalog.Done)
	}
	return ch.propose(catalog.Command{Bind: binding}, done)
}
