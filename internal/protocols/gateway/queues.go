package gateway

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// countTimeout is how long a delete waits for the number of messages. It must work without the owner.
const countTimeout = 2 * time.Second

func (ch *channel) declareQueue(m *codec.QueueDeclare) *codec.Error {
	if strings.HasPrefix(m.Queue, catalog.ReplyPrefix) {
		return ch.inspectReplyQueue(m)
	}
	if m.Passive {
		if err := onInspect(ch.onQueue, m.Queue); err != nil {
			return err
		}
		return ch.inspectQueue(m)
	}
	if m.Queue = lineBreaks.Replace(m.Queue); m.Queue == "" {
		m.Queue, ch.named = generateName(topology.GeneratedPrefix), true
	}
	command := &catalog.DeclareQueue{Definition: catalog.Definition{
		Vhost: ch.conn.vhost, Name: m.Queue, Durable: m.Durable, AutoDelete: m.AutoDelete, Arguments: m.Arguments,
	}}
	if m.Exclusive {
		command.Exclusive = ch.conn.id
	}
	if err := cmp.Or(ch.onQueue(configure, m.Queue), ch.gateway.Defaults.ReadQueue(command, ch.vhost().VhostRecord, ch.named)); err != nil {
		return err
	}
	if !ch.caughtUp {
		ch.gateway.churn.queuesDeclared.Add(ch.gateway.loop.Now(), 1)
	}
	if record := ch.vhost().Queue(m.Queue); record != nil {
		return ch.redeclareQueue(m, &command.Definition, record)
	}
	if strings.HasPrefix(m.Queue, topology.ReservedPrefix) && !ch.named {
		return codec.Errorf(codec.AccessRefused, "queue name '%s' contains reserved prefix 'amq.*'", m.Queue)
	}
	if settings, _ := command.Settings(); settings.DeadLetters != nil {
		if err := cmp.Or(ch.onQueue(read, m.Queue), ch.onExchange(write, settings.DeadLetters.Exchange)); err != nil {
			return err
		}
	}
	command.Seed, command.Home = rand.Uint64(), ch.conn.home
	for _, member := range ch.gateway.Catalog.Members() {
		if member.Health.Alive() && ch.gateway.Consensus.Contact(member.ID).Refused {
			command.Avoid = append(command.Avoid, member.ID)
		}
	}
	ch.conn.hasExclusive = ch.conn.hasExclusive || m.Exclusive
	return ch.propose(catalog.Command{DeclareQueue: command}, func(outcome catalog.Outcome) *codec.Error {
		switch outcome {
		case catalog.NoRoom:
			return codec.Errorf(codec.ResourceError, "no running node can hold %s", ch.queueText(m.Queue))
		case catalog.OverLimit:
			return codec.Errorf(codec.PreconditionFailed, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", m.Queue, ch.conn.vhost, ch.vhost().Limits[catalog.MaxQueues])
		default:
			ch.lastQueue = m.Queue
			return ch.reply(m.NoWait, &codec.QueueDeclareOk{Queue: m.Queue})
		}
	})
}

// redeclareQueue asks the owner before it refuses: the queue may be about to go with its node or its last consumer.
func (ch *channel) redeclareQueue(m *codec.QueueDeclare, wanted *catalog.Definition, record *catalog.Queue) *codec.Error {
	clash := topology.CompareQueues(wanted, &record.Definition)
	if record.Exclusive != wanted.Exclusive {
		clash = ch.locked(record)
	}
	if clash == nil {
		return ch.inspectQueue(m)
	}
	line := ch.gateway.Courier.Line(record.ID)
	if line == nil {
		return ch.down(record)
	}
	line.Status(courier.AtOnce, ch.answered(record, func(courier.Answer) *codec.Error { return clash }))
	return nil
}

func (ch *channel) inspectQueue(m *codec.QueueDeclare) *codec.Error {
	return ch.withLine(m.Queue, func(record *catalog.Queue, line *courier.Line) *codec.Error {
		if ch.unsettled(record.Created) {
			return ch.catchUp()
		}
		line.Status(ch.order(), ch.answered(record, func(answer courier.Answer) *codec.Error {
			ch.lastQueue = record.Name
			return ch.reply(m.NoWait, &codec.QueueDeclareOk{Queue: record.Name, MessageCount: count(answer.Count), ConsumerCount: count(answer.Consumers)})
		}))
		return nil
	})
}

func (ch *channel) purge(m *codec.QueuePurge) *codec.Error {
	if err := ch.onQueue(read, m.Queue); err != nil {
		return err
	}
	return ch.withLine(m.Queue, func(record *catalog.Queue, line *courier.Line) *codec.Error {
		line.Purge(ch.order(), ch.answered(record, func(answer courier.Answer) *codec.Error {
			return ch.reply(m.NoWait, &codec.QueuePurgeOk{MessageCount: count(answer.Count)})
		}))
		return nil
	})
}

func (ch *channel) deleteQueue(m *codec.QueueDelete) *codec.Error {
	name, err := ch.queueName(m.Queue)
	if err = cmp.Or(err, ch.onQueue(configure, name)); err != nil {
		return err
	}
	remove := func(command catalog.Command, messages int) *codec.Error {
		return ch.propose(command, func(catalog.Outcome) *codec.Error {
			return ch.reply(m.NoWait, &codec.QueueDeleteOk{MessageCount: count(messages)})
		})
	}
	if ch.vhost().Queue(name) == nil {
		if !ch.caughtUp {
			return ch.catchUp() // another client's delete may not have reached every node
		}
		return ch.reply(m.NoWait, &codec.QueueDeleteOk{})
	}
	if m.IfEmpty || m.IfUnused {
		return ch.deleteQueueIf(m, remove)
	}
	return ch.withQueue(name, func(record *catalog.Queue) *codec.Error {
		command := catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: record.ID}}
		line := ch.gateway.Courier.Line(record.ID)
		if line == nil {
			return remove(command, 0)
		}
		counted := then(ch, func(messages int) *codec.Error { return remove(command, messages) })
		once := func(messages int) {
			if done := counted; done != nil {
				counted = nil
				done(messages)
			}
		}
		timer := ch.gateway.loop.After(countTimeout, func() { once(0) })
		line.Status(ch.order(), func(answer courier.Answer) {
			timer.Stop()
			line.Drain(func() { once(answer.Count) })
		})
		return nil
	})
}

func (ch *channel) deleteQueueIf(m *codec.QueueDelete, remove func(catalog.Command, int) *codec.Error) *codec.Error {
	return ch.withLine(m.Queue, func(record *catalog.Queue, line *courier.Line) *codec.Error {
		line.Delete(m.IfUnused, m.IfEmpty, ch.order(), ch.answered(record, func(answer courier.Answer) *codec.Error {
			switch answer.Outcome {
			case rpc.InUse:
				return codec.Errorf(codec.PreconditionFailed, "%s in use", ch.queueText(record.Name))
			case rpc.NotEmpty:
				return codec.Errorf(codec.PreconditionFailed, "%s not empty", ch.queueText(record.Name))
			default:
				return remove(finishOff(record.ID, answer), answer.Count)
			}
		}))
		return nil
	})
}
