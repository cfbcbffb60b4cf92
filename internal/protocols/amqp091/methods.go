package amqp091

import (
	"math"
	"strings"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/convert"
)

// ask has the channel wait for a request. Reply makes the method that answers it, or returns nil if it has sent one itself.
func ask[T any](ch *channel, method codec.Method, noWait bool, request broker.Request[T], reply func(T) codec.Method) *codec.Error {
	ch.state = channelWaiting
	broker.Do(ch.session, request, func(result T, err error) {
		var answer codec.Method
		if err == nil {
			answer = reply(result)
		}
		ch.answer(method.ID(), noWait, answer, err)
	})
	return nil
}

// just is a reply that does not depend on the result.
func just(reply codec.Method) func(broker.None) codec.Method {
	return func(broker.None) codec.Method { return reply }
}

// reply answers a method that needs no wait, unless the broker has refused it.
func reply(ch *channel, noWait bool, method codec.Method, err error) *codec.Error {
	if err == nil && !noWait {
		ch.send(method)
	}
	return translate(err)
}

func count(n int) uint32 { return uint32(min(n, math.MaxUint32)) }

func refused(requeue bool) broker.Settlement {
	if requeue {
		return broker.Requeue
	}
	return broker.Reject
}

// carryOut turns a method into a call on the broker.
func carryOut(ch *channel, method codec.Method) *codec.Error {
	if err := nameQueue(ch, method); err != nil {
		return err
	}
	switch s := ch.session; m := method.(type) {
	case *codec.ChannelOpen:
		return codec.Errorf(codec.ChannelError, "second 'channel.open' seen")
	case *codec.ChannelClose:
		ch.state, ch.awaitsOk = channelClosing, true
		s.Close()
		return nil
	case *codec.ChannelFlow:
		if !m.Active {
			return codec.Errorf(codec.NotImplemented, "active=false")
		}
		return reply(ch, false, &codec.ChannelFlowOk{Active: true}, nil)
	case *codec.AccessRequest:
		return reply(ch, false, &codec.AccessRequestOk{Ticket: 1}, nil)
	case *codec.BasicQos:
		if m.PrefetchSize != 0 {
			return codec.Errorf(codec.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
		}
		s.Deliveries.SetPrefetch(int(m.PrefetchCount), m.Global)
		return reply(ch, false, &codec.BasicQosOk{}, nil)
	case *codec.BasicConsume:
		request := &broker.Subscribe{Queue: m.Queue, Tag: m.ConsumerTag, NoAck: m.NoAck, Exclusive: m.Exclusive, Arguments: m.Arguments}
		return ask(ch, m, m.NoWait, request, func(named broker.Subscribed) codec.Method { return &codec.BasicConsumeOk{ConsumerTag: named.Tag} })
	case *codec.BasicCancel:
		return ask(ch, m, m.NoWait, broker.Cancel{Tag: m.ConsumerTag}, just(&codec.BasicCancelOk{ConsumerTag: m.ConsumerTag}))
	case *codec.BasicGet:
		return ask(ch, m, false, broker.Get{Queue: m.Queue, NoAck: m.NoAck}, func(got broker.Got) codec.Method {
			if len(got.Messages) == 0 {
				return &codec.BasicGetEmpty{}
			}
			exchange, key, properties, body := convert.To091(nil, got.Messages, convert.Origin{}, codec.MaxProperties(ch.conn.frameMax))
			ch.sendContent(&codec.BasicGetOk{
				DeliveryTag: got.Tag, Redelivered: got.Redelivered, Exchange: string(exchange), RoutingKey: string(key), MessageCount: count(got.Remaining),
			}, properties, body)
			return nil
		})
	case *codec.BasicReject:
		return translate(s.Deliveries.Settle(m.DeliveryTag, false, refused(m.Requeue)))
	case *codec.BasicNack:
		return translate(s.Deliveries.Settle(m.DeliveryTag, m.Multiple, refused(m.Requeue)))
	case *codec.BasicRecover:
		return recoverAll(ch, m.Requeue, false)
	case *codec.BasicRecoverAsync:
		return recoverAll(ch, m.Requeue, true)
	case *codec.ConfirmSelect:
		return reply(ch, m.NoWait, &codec.ConfirmSelectOk{}, s.Publisher.EnableConfirms())
	case *codec.TxSelect:
		return reply(ch, false, &codec.TxSelectOk{}, s.EnableTransactions())
	case *codec.TxCommit:
		return ask(ch, m, false, broker.Commit{}, just(&codec.TxCommitOk{}))
	case *codec.TxRollback:
		return reply(ch, false, &codec.TxRollbackOk{}, s.RollBack())
	case *codec.BasicCancelOk, *codec.ChannelFlowOk, *codec.ChannelCloseOk:
		return nil // answers that some clients give unasked
	default:
		return changeTopology(ch, method)
	}
}

func recoverAll(ch *channel, requeue, silent bool) *codec.Error {
	if !requeue {
		return codec.Errorf(codec.NotImplemented, "requeue=false")
	}
	ch.session.Deliveries.Recover()
	return reply(ch, silent, &codec.BasicRecoverOk{}, nil)
}

func changeTopology(ch *channel, method codec.Method) *codec.Error {
	switch m := method.(type) {
	case *codec.ExchangeDeclare:
		var request broker.Request[broker.None] = broker.InspectExchange{Name: m.Exchange}
		if !m.Passive {
			request = broker.DeclareExchange{Name: m.Exchange, Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments}
		}
		return ask(ch, m, m.NoWait, request, just(&codec.ExchangeDeclareOk{}))
	case *codec.ExchangeDelete:
		return ask(ch, m, m.NoWait, broker.DeleteExchange{Name: m.Exchange, IfUnused: m.IfUnused}, just(&codec.ExchangeDeleteOk{}))
	case *codec.ExchangeBind:
		request := broker.Bind{Source: m.Source, Destination: m.Destination, Key: m.RoutingKey, Arguments: m.Arguments, ToExchange: true}
		return ask(ch, m, m.NoWait, request, just(&codec.ExchangeBindOk{}))
	case *codec.ExchangeUnbind:
		request := broker.Bind{Source: m.Source, Destination: m.Destination, Key: m.RoutingKey, Arguments: m.Arguments, ToExchange: true, Remove: true}
		return ask(ch, m, m.NoWait, request, just(&codec.ExchangeUnbindOk{}))
	case *codec.QueueDeclare:
		var request broker.Request[broker.QueueStatus] = broker.InspectQueue{Name: m.Queue}
		if !m.Passive {
			request = &broker.DeclareQueue{Name: m.Queue, Durable: m.Durable, AutoDelete: m.AutoDelete, Exclusive: m.Exclusive, Arguments: m.Arguments}
		}
		return ask(ch, m, m.NoWait, request, func(status broker.QueueStatus) codec.Method {
			if !strings.HasPrefix(status.Name, broker.ReplyPrefix) {
				ch.lastQueue = status.Name
			}
			return &codec.QueueDeclareOk{Queue: status.Name, MessageCount: count(status.Messages), ConsumerCount: count(status.Consumers)}
		})
	case *codec.QueueBind:
		return ask(ch, m, m.NoWait, broker.Bind{Source: m.Exchange, Destination: m.Queue, Key: m.RoutingKey, Arguments: m.Arguments}, just(&codec.QueueBindOk{}))
	case *codec.QueueUnbind:
		request := broker.Bind{Source: m.Exchange, Destination: m.Queue, Key: m.RoutingKey, Arguments: m.Arguments, Remove: true}
		return ask(ch, m, false, request, just(&codec.QueueUnbindOk{}))
	case *codec.QueuePurge:
		return ask(ch, m, m.NoWait, broker.PurgeQueue{Name: m.Queue}, func(purged int) codec.Method { return &codec.QueuePurgeOk{MessageCount: count(purged)} })
	case *codec.QueueDelete:
		request := broker.DeleteQueue{Name: m.Queue, IfUnused: m.IfUnused, IfEmpty: m.IfEmpty}
		return ask(ch, m, m.NoWait, request, func(deleted int) codec.Method { return &codec.QueueDeleteOk{MessageCount: count(deleted)} })
	default:
		return codec.Errorf(codec.CommandInvalid, "unexpected method %v on channel %d", m.ID(), ch.number)
	}
}

// nameQueue has the empty name of a queue stand for the channel's last declared one. A binding's empty key then does too.
func nameQueue(ch *channel, method codec.Method) *codec.Error {
	var name, key *string
	switch m := method.(type) {
	case *codec.QueueDeclare:
		if m.Passive {
			name = &m.Queue
		}
	case *codec.QueueBind:
		name, key = &m.Queue, &m.RoutingKey
	case *codec.QueueUnbind:
		name, key = &m.Queue, &m.RoutingKey
	case *codec.QueuePurge:
		name = &m.Queue
	case *codec.QueueDelete:
		name = &m.Queue
	case *codec.BasicConsume:
		name = &m.Queue
	case *codec.BasicGet:
		name = &m.Queue
	}
	if name == nil || *name != "" {
		return nil
	} else if ch.lastQueue == "" {
		return codec.Errorf(codec.NotFound, "no previously declared queue")
	}
	if *name = ch.lastQueue; key != nil && *key == "" {
		*key = ch.lastQueue
	}
	return nil
}
