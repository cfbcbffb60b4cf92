package gateway

import (
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// consuming is a channel's consumers, and what it has delivered.
type consuming struct {
	consumers roster
	lastTag   uint64
	unacked   unacked
	// runs is what the budget knows of unacked.
	runs int
	// lines have delivered here, so closing waits for their settles. The ended ones go once there are sweepAt.
	lines   map[*courier.Line]struct{}
	sweepAt int
	// due consumers may have room for more credit.
	due []*consumer
	// overdue consumers have had their timers fire in this turn.
	overdue []*consumer

	// prefetch is for consumers to come. The pool is the global prefetch, of which pooled is in use.
	prefetch, pool, pooled int64
	replenish              *loop.Task
	starved, poolChanged   bool
	turn                   int
	recalledAt             time.Time
	recallTimer            *loop.Timer
}

type consumer struct {
	channel          *channel
	place            int
	tag              string
	queue            ident.Queue
	line             *courier.Line
	subscription     *courier.Subscription
	arguments        field.Table
	noAck, exclusive bool
	// active is set between the answer to the subscription and its cancel.
	active, cancelling bool
	// revoked consumers have lost their permission, and get nothing that is still on its way.
	revoked bool

	prefetch, unacked int64
	// window is the bytes that may be on their way, and owed those of it that are not granted.
	window, owed int64
	hungry, due  bool

	// replyTo is the address of a direct reply consumer.
	replyTo           []byte
	timeout           time.Duration
	timer             *loop.Timer
	timedOut, overdue bool
}

func (ch *channel) consume(m *codec.BasicConsume) *codec.Error {
	if m.Queue == catalog.ReplyPrefix {
		return ch.consumeReplies(m)
	}
	if err := ch.onQueue(read, m.Queue); err != nil && !ch.named {
		return err
	}
	if m.ConsumerTag == "" {
		m.ConsumerTag = generateName("amq.ctag-")
	}
	if ch.consumers.byTag[m.ConsumerTag] != nil {
		return codec.Errorf(codec.NotAllowed, "attempt to reuse consumer tag '%s'", m.ConsumerTag)
	}
	return ch.withLine(m.Queue, func(record *catalog.Queue, line *courier.Line) *codec.Error {
		c := &consumer{channel: ch, tag: m.ConsumerTag, queue: record.ID, line: line, arguments: m.Arguments, noAck: m.NoAck, exclusive: m.Exclusive, window: firstWindow, owed: firstWindow}
		priority, timeout, err := topology.ReadConsumer(m.Arguments, record)
		if err != nil {
			return err
		}
		if c.timeout = ch.gateway.ConsumerTimeout; timeout != catalog.None {
			c.timeout = catalog.Milliseconds(timeout)
		}
		if ch.named {
			c.replyTo = []byte(record.Name)
		}
		if !m.NoAck {
			c.prefetch = ch.prefetch
		}
		answered := ch.answered(record, func(answer courier.Answer) *codec.Error {
			if answer.Outcome == rpc.InUse {
				return codec.Errorf(codec.AccessRefused, "%s in exclusive use", ch.queueText(record.Name))
			}
			return ch.reply(m.NoWait, &codec.BasicConsumeOk{ConsumerTag: c.tag})
		})
		c.subscription = line.Subscribe(c, priority, m.Exclusive, ch.order(), func(answer courier.Answer) {
			if c.active = answer.Outcome == rpc.OK; !c.active {
				c.remove()
			} else if ch.released {
				c.cancel(func() {})
			}
			answered(answer)
			c.checkAccess() // it may have changed since the subscription was sent
		})
		ch.consumers.add(c)
		ch.use(line)
		c.review()
		ch.grantCredit()
		return nil
	})
}

func (ch *channel) use(line *courier.Line) {
	if _, known := ch.lines[line]; known {
		return
	}
	if ch.lines == nil {
		ch.lines = map[*courier.Line]struct{}{}
	}
	if len(ch.lines) >= ch.sweepAt {
		for old := range ch.lines {
			if old.Ended() {
				delete(ch.lines, old)
			}
		}
		ch.sweepAt = max(2*len(ch.lines), 64)
	}
	ch.lines[line] = struct{}{}
}

func (ch *channel) cancel(m *codec.BasicCancel) *codec.Error {
	answer := func(struct{}) *codec.Error {
		return ch.reply(m.NoWait, &codec.BasicCancelOk{ConsumerTag: m.ConsumerTag})
	}
	c := ch.consumers.byTag[m.ConsumerTag]
	if c == nil {
		return answer(struct{}{})
	}
	cancelled := then(ch, answer)
	c.cancel(func() { cancelled(struct{}{}) })
	return nil
}

// cancel calls done once the owner has answered and, if that ends an auto-delete queue, the queue is gone.
func (c *consumer) cancel(done func()) {
	g := c.channel.gateway
	c.active, c.cancelling = false, true
	c.channel.consumers.freeTag(c)
	c.subscription.Cancel(func(answer courier.Answer) {
		c.remove()
		if record := g.Catalog.Queue(c.queue); answer.Outcome == rpc.Dying && record != nil && g.Consensus.InTouch() {
			g.Consensus.Propose(finishOff(record.ID, answer), func(catalog.Outcome) { done() })
		} else {
			done()
		}
	})
}

func (c *consumer) remove() {
	c.channel.consumers.remove(c)
	c.channel.replenish.Schedule()
}

// Cancelled implements courier.Consumer.
func (c *consumer) Cancelled() {
	c.active = false
	c.remove()
	if ch := c.channel; !ch.released && ch.conn.can(cancelNotify) {
		ch.send(&codec.BasicCancel{ConsumerTag: c.tag, NoWait: true})
	}
}

// Deliver implements courier.Consumer.
func (c *consumer) Deliver(ids message.Range, redelivered bool, messages []byte) {
	ch, conn := c.channel, c.channel.conn
	if ch.released || c.timedOut || c.revoked {
		c.line.Requeue(ids)
		return
	}
	first := ch.lastTag + 1
	for rest := messages; len(rest) > 0; {
		m := message.First(rest)
		rest = rest[len(m):]
		exchange, key, properties, body := m.Open()
		ch.lastTag++
		out := conn.writer.Reserve(codec.MaxDeliverSize + codec.ContentSize(properties, body, conn.frameMax))
		out = codec.AppendDeliver(out, ch.number, c.tag, ch.lastTag, redelivered, exchange, key)
		conn.commit(codec.AppendContent(out, ch.number, properties, body, conn.frameMax))
	}
	ch.delivered(delivery{tag: first, ids: ids, line: c.line, consumer: c, deadline: c.deadline()}, c.noAck, redelivered)
	if c.owed += int64(len(messages)); c.owed >= c.window/4 {
		c.review()
	}
}

func (ch *channel) get(m *codec.BasicGet) *codec.Error {
	if err := ch.onQueue(read, m.Queue); err != nil {
		return err
	}
	return ch.withLine(m.Queue, func(record *catalog.Queue, line *courier.Line) *codec.Error {
		answered := ch.answered(record, func(answer courier.Answer) *codec.Error {
			if len(answer.Message) == 0 {
				ch.countAt(line, meter.GetEmpty, 1)
				return ch.reply(false, &codec.BasicGetEmpty{})
			}
			exchange, key, _, _ := answer.Message.Open()
			ch.lastTag++
			ch.sendContent(&codec.BasicGetOk{
				DeliveryTag: ch.lastTag, Redelivered: answer.Redelivered,
				Exchange: string(exchange), RoutingKey: string(key), MessageCount: count(answer.Count),
			}, answer.Message)
			ch.use(line)
			ch.delivered(delivery{tag: ch.lastTag, ids: message.One(answer.ID), line: line}, m.NoAck, answer.Redelivered)
			return nil
		})
		line.Get(ch.order(), func(answer courier.Answer) {
			if ch.released && len(answer.Message) > 0 {
				line.Requeue(message.One(answer.ID))
			}
			answered(answer)
		})
		return nil
	})
}
