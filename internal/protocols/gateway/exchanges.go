package gateway

import (
	"cmp"
	"strings"

	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

func defaultExchange() *codec.Error {
	return codec.Errorf(codec.AccessRefused, "operation not permitted on the default exchange")
}

func (ch *channel) declareExchange(m *codec.ExchangeDeclare) *codec.Error {
	name := lineBreaks.Replace(m.Exchange)
	if name == "" {
		return defaultExchange()
	}
	if m.Passive {
		if err := onInspect(ch.onExchange, name); err != nil {
			return err
		}
	}
	text, record := ch.exchangeText(name), ch.vhost().Exchange(name)
	wanted := &catalog.Exchange{
		Vhost: ch.conn.vhost, Name: name, Type: catalog.ExchangeType(m.Type),
		Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
	}
	done := func(outcome catalog.Outcome) *codec.Error {
		if outcome == catalog.NoRoom {
			return codec.Errorf(codec.ResourceError, "no running node can hold the messages of %s", text)
		}
		return ch.reply(m.NoWait, &codec.ExchangeDeclareOk{})
	}
	switch err := cmp.Or(ch.onExchange(configure, name), ch.gateway.Defaults.ReadExchange(wanted)); {
	case m.Passive && record == nil:
		return ch.notFound(text)
	case m.Passive:
	case err != nil:
		return err
	case record != nil:
		if err := topology.CompareExchanges(wanted, record); err != nil {
			return err
		}
	case strings.HasPrefix(name, topology.ReservedPrefix):
		return codec.Errorf(codec.AccessRefused, "exchange name '%s' contains reserved prefix 'amq.*'", name)
	default:
		if alternate, set := wanted.Alternate(); set {
			if err := cmp.Or(ch.onExchange(read, name), ch.onExchange(write, string(alternate))); err != nil {
				return err
			}
		}
		return ch.propose(catalog.Command{DeclareExchange: wanted}, done)
	}
	if ch.unsettled(record.Created) {
		return ch.catchUp()
	}
	return done(catalog.Done)
}

func (ch *channel) deleteExchange(m *codec.ExchangeDelete) *codec.Error {
	name := lineBreaks.Replace(m.Exchange)
	if name == "" {
		return defaultExchange()
	}
	if strings.HasPrefix(name, topology.ReservedPrefix) {
		return codec.Errorf(codec.AccessRefused, "deletion of system %s not allowed", ch.exchangeText(name))
	}
	if err := ch.onExchange(configure, name); err != nil {
		return err
	}
	command := &catalog.DeleteExchange{Vhost: ch.conn.vhost, Name: name, IfUnused: m.IfUnused}
	return ch.propose(catalog.Command{DeleteExchange: command}, func(outcome catalog.Outcome) *codec.Error {
		if outcome == catalog.InUse {
			return codec.Errorf(codec.PreconditionFailed, "%s in use", ch.exchangeText(name))
		}
		return ch.reply(m.NoWait, &codec.ExchangeDeleteOk{})
	})
}

func (ch *channel) bindExchange(m *codec.ExchangeBind, add bool) *codec.Error {
	binding := &catalog.Binding{Source: m.Source, Exchange: lineBreaks.Replace(m.Destination), Key: m.RoutingKey, Arguments: m.Arguments}
	switch refusal := cmp.Or(ch.onExchange(write, binding.Exchange), ch.onSource(binding)); {
	case binding.Source == "" || binding.Exchange == "":
		return defaultExchange()
	case refusal != nil:
		return refusal
	case !add:
		return ch.changeBinding(binding, false, m.NoWait, &codec.ExchangeUnbindOk{})
	case ch.vhost().Exchange(binding.Exchange) == nil:
		return ch.notFound(ch.exchangeText(binding.Exchange))
	default:
		return ch.changeBinding(binding, true, m.NoWait, &codec.ExchangeBindOk{})
	}
}

func (ch *channel) bindQueue(m *codec.QueueBind, add bool) *codec.Error {
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	binding := &catalog.Binding{Source: m.Exchange, Key: m.RoutingKey, Arguments: m.Arguments}
	if m.Queue == "" && m.RoutingKey == "" {
		binding.Key = name
	}
	switch refusal := cmp.Or(ch.onQueue(write, name), ch.onSource(binding)); {
	case m.Exchange == "":
		return defaultExchange()
	case refusal != nil:
		return refusal
	case !add && ch.vhost().Queue(name) == nil && !ch.mayBeBehind():
		return ch.reply(false, &codec.QueueUnbindOk{})
	}
	return ch.withQueue(name, func(record *catalog.Queue) *codec.Error {
		if binding.Queue = record.ID; add {
			return ch.changeBinding(binding, true, m.NoWait, &codec.QueueBindOk{})
		}
		return ch.changeBinding(binding, false, false, &codec.QueueUnbindOk{})
	})
}

func (ch *channel) onSource(binding *catalog.Binding) *codec.Error {
	return cmp.Or(ch.onExchange(read, binding.Source), ch.onTopic(read, ch.vhost().Exchange(lineBreaks.Replace(binding.Source)), []byte(binding.Key)))
}

func (ch *channel) changeBinding(binding *catalog.Binding, add, noWait bool, answer codec.Method) *codec.Error {
	binding.Vhost, binding.Source, binding.Arguments = ch.conn.vhost, lineBreaks.Replace(binding.Source), binding.Arguments.Sorted()
	done := func(catalog.Outcome) *codec.Error { return ch.reply(noWait, answer) }
	if !add {
		return ch.propose(catalog.Command{Unbind: binding}, done)
	}
	source := ch.vhost().Exchange(binding.Source)
	if source == nil {
		return ch.notFound(ch.exchangeText(binding.Source))
	}
	if err := topology.CheckBinding(binding, source); err != nil {
		return err
	}
	// Out of touch, the binding may be gone elsewhere, and messages would go astray in silence.
	if record := ch.vhost().Binding(binding); record != nil && !ch.mayBeBehind() && !ch.unsettled(record.Created) {
		return done(catalog.Done)
	}
	return ch.propose(catalog.Command{Bind: binding}, done)
}
