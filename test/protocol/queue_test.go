package protocol_test

import (
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

// queueUses are the calls that need an existing queue and the right to use it.
func queueUses(queue string) map[string]func(*client.Channel) error {
	return map[string]func(*client.Channel) error{
		"passive declare": func(c *client.Channel) error { return c.TryInspect(queue) },
		"bind":            func(c *client.Channel) error { return c.QueueBind(queue, "key", "amq.direct", false, nil) },
		"purge":           func(c *client.Channel) error { return client.Failure(c.QueuePurge(queue, false)) },
		"get":             func(c *client.Channel) error { return c.TryGet(queue) },
		"consume": func(c *client.Channel) error {
			return client.Failure(c.TrySubscribe(client.Subscription{Queue: queue}))
		},
	}
}

func (s suite) RedeclareCountsReadyMessagesAndConsumers(t *testing.T) {
	for _, durable := range []bool{true, false} {
		channel := s.open(t)
		queue := channel.Declare(client.Queue{Name: s.queueName(t), Durable: durable})
		harness.Equal(t, "new queue", channel.Inspect(queue), amqp091.Queue{Name: queue})
		channel.Send("", queue, "0", "1", "2")
		channel.Prefetch(1)
		channel.Subscribe(queue).Expect("0")
		state, err := s.open(t).QueueDeclare(queue, durable, false, false, false, nil)
		harness.Check(t, err)
		harness.Equal(t, "queue in use", state, amqp091.Queue{Name: queue, Messages: 2, Consumers: 1})
	}
}

func (s suite) ServerNamedQueues(t *testing.T) {
	channel := s.open(t)
	first, second := channel.Declare(client.Queue{}), channel.Declare(client.Queue{})
	harness.Match(t, "name", first, "amq.gen-…")
	if first == second {
		t.Fatalf("two queues were named %s", first)
	}
	for _, queue := range []string{first, second} {
		channel.Send("", queue, "body")
		s.open(t).ExpectContents(queue, "body")
		harness.Check(t, client.Failure(channel.QueueDelete(queue, false, false, false)))
	}
}

func (s suite) ReservedQueueName(t *testing.T) {
	channel := s.open(t)
	channel.ExpectClose(channel.TryDeclare(client.Queue{Name: "amq.a"}), codec.AccessRefused, "queue name 'amq.a' contains reserved prefix 'amq.*'")
}

func (s suite) NewlinesAreStrippedFromQueueNames(t *testing.T) {
	name := s.queueName(t)
	harness.Equal(t, "name", s.open(t).Declare(client.Queue{Name: name[:3] + "\n" + name[3:] + "\r\n"}), name)
}

func (s suite) QueueNamesAreNotFileNames(t *testing.T) {
	channel := s.open(t)
	for _, prefix := range []string{"a/../b/", "with space %2F ü ", strings.Repeat("n", 255-len(client.Name("")))} {
		queue := channel.Declare(client.Queue{Name: client.Name(prefix), Durable: true})
		channel.Send("", queue, "body")
		channel.ExpectContents(queue, "body")
		harness.Check(t, client.Failure(channel.QueueDelete(queue, false, false, false)))
	}
}

func (s suite) LongReplyTextIsCut(t *testing.T) {
	channel := s.open(t)
	channel.ExpectClose(channel.TryInspect(strings.Repeat("n", 255)), codec.NotFound, "no queue 'nnn…nnn...")
}

func (s suite) MissingQueue(t *testing.T) {
	missing := client.Name("missing")
	for name, call := range queueUses(missing) {
		t.Run(name, func(t *testing.T) {
			channel := s.open(t)
			channel.ExpectClose(call(channel), codec.NotFound, "no "+client.QueueText(missing))
		})
	}
}

func (s suite) EmptyNameNeedsAnEarlierDeclare(t *testing.T) {
	uses := queueUses("")
	delete(uses, "passive declare")
	for name, call := range uses {
		t.Run(name, func(t *testing.T) {
			channel := s.open(t)
			channel.ExpectClose(call(channel), codec.NotFound, "no previously declared queue")
		})
	}
}

func (s suite) EmptyNameIsTheLastDeclaredQueue(t *testing.T) {
	exchange := s.exchange(t, "direct")
	channel := s.open(t)
	channel.Declare(client.Queue{Name: s.queueName(t)})
	queue := channel.Declare(client.Queue{Name: s.queueName(t)})
	channel.Bind("", exchange, "key")
	channel.Bind("", exchange, "")
	channel.Send(exchange, "key", "by key")
	channel.Send(exchange, "", "by the empty key")
	channel.Send(exchange, queue, "by name")
	channel.ExpectContents("", "by key", "by name")
	harness.Check(t, client.Failure(channel.QueueDelete("", false, false, false)))
	channel.Connection.ExpectNoQueue(queue)
}

func (s suite) InequivalentQueue(t *testing.T) {
	original := client.Queue{Name: s.queueName(t), Durable: true, Arguments: amqp091.Table{"x-queue-leader-locator": "balanced"}}
	s.open(t).Declare(original)
	for argument, redeclare := range map[string]struct {
		change func(*client.Queue)
		detail string
	}{
		"durable":     {func(q *client.Queue) { q.Durable = false }, "received 'false' but current is 'true'"},
		"auto_delete": {func(q *client.Queue) { q.AutoDelete = true }, "received 'true' but current is 'false'"},
		"x-queue-leader-locator": {func(q *client.Queue) { q.Arguments = nil },
			"received none but current is the value 'balanced' of type 'longstr'"},
	} {
		t.Run(argument, func(t *testing.T) {
			queue := original
			redeclare.change(&queue)
			channel := s.open(t)
			channel.ExpectClose(channel.TryDeclare(queue),
				codec.PreconditionFailed, "inequivalent arg '"+argument+"' for "+client.QueueText(queue.Name)+": "+redeclare.detail)
		})
	}
}

func (s suite) QueueEquivalenceIgnoresUnknownArgumentsAndPassiveIgnoresAll(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	channel.Declare(client.Queue{Name: queue, Durable: true, Arguments: amqp091.Table{"x-unknown": int32(1), "x-queue-type": "classic"}})
	harness.Check(t, client.Failure(channel.QueueDeclarePassive(queue, false, true, true, false, nil)))
}

func (s suite) BadQueueArgument(t *testing.T) {
	for _, value := range []any{"nowhere", int32(1)} {
		queue := s.queueName(t)
		channel := s.open(t)
		channel.ExpectClose(channel.TryDeclare(client.Queue{Name: queue, Arguments: amqp091.Table{"x-queue-leader-locator": value}}),
			codec.PreconditionFailed, "invalid arg 'x-queue-leader-locator' for "+client.QueueText(queue)+": …")
	}
}

func (s suite) ExclusiveQueueIsLockedToOtherConnections(t *testing.T) {
	owner := s.open(t)
	queue := owner.Declare(client.Queue{Name: client.Name("exclusive"), Exclusive: true})
	uses := queueUses(queue)
	uses["declare"] = func(c *client.Channel) error { return c.TryDeclare(client.Queue{Name: queue, Exclusive: true}) }
	uses["delete"] = func(c *client.Channel) error { return client.Failure(c.QueueDelete(queue, false, false, false)) }
	for name, call := range uses {
		t.Run(name, func(t *testing.T) {
			channel := s.open(t)
			channel.ExpectClose(call(channel), codec.ResourceLocked, client.LockedText(queue))
		})
	}
	s.open(t).Send("", queue, "anyone may publish")
	harness.Check(t, owner.Close())
	sibling := owner.Connection.Open()
	sibling.Declare(client.Queue{Name: queue, Exclusive: true})
	sibling.ExpectContents(queue, "anyone may publish")
}

func (s suite) ExclusivityCannotChange(t *testing.T) {
	for _, exclusive := range []bool{true, false} {
		channel := s.open(t)
		queue := client.Name("exclusive")
		if !exclusive {
			queue = s.queueName(t)
		}
		channel.Declare(client.Queue{Name: queue, Exclusive: exclusive})
		channel.ExpectClose(channel.TryDeclare(client.Queue{Name: queue, Exclusive: !exclusive}), codec.ResourceLocked, client.LockedText(queue))
	}
}

func (s suite) ExclusiveQueueGoesWithItsConnection(t *testing.T) {
	closed, dropped := s.open(t), s.open(t)
	first := closed.Declare(client.Queue{Exclusive: true, Durable: true})
	second := dropped.Declare(client.Queue{Exclusive: true})
	observer := client.Dial(t, s.url)
	harness.Check(t, closed.Connection.Close())
	observer.ExpectNoQueue(first)
	dropped.Connection.Drop()
	observer.AwaitNoQueue(second)
}

func (s suite) AutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	for name, end := range map[string]func(*client.Consumer) error{
		"cancel":        func(c *client.Consumer) error { return c.Channel.Cancel(c.Tag, false) },
		"channel close": func(c *client.Consumer) error { return c.Channel.Close() },
		"client crash":  func(c *client.Consumer) error { c.Channel.Connection.Drop(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			channel := s.open(t)
			queue := channel.Declare(client.Queue{Name: s.queueName(t), AutoDelete: true})
			first, last := channel.Subscribe(queue), s.open(t).Subscribe(queue)
			first.Cancel()
			channel.Send("", queue, "still there")
			last.Expect("still there")
			harness.Check(t, end(last))
			channel.Connection.AwaitNoQueue(queue)
		})
	}
}

func (s suite) AutoDeleteQueueStaysUntilItHasHadAConsumer(t *testing.T) {
	channel := s.open(t)
	queue := channel.Declare(client.Queue{Name: s.queueName(t), AutoDelete: true})
	channel.Send("", queue, "body")
	channel.Take(queue, "body")
	harness.Check(t, channel.Connection.Close())
	s.open(t).Subscribe(queue).Expect("body")
}

func (s suite) PurgeSparesUnackedMessages(t *testing.T) {
	queue := s.queue(t, "unacked", "1", "2")
	channel := s.open(t)
	unacked := channel.Take(queue, "unacked")
	count, err := channel.QueuePurge(queue, false)
	harness.Check(t, err)
	harness.Equal(t, "purged messages", count, 2)
	channel.Send("", queue, "later")
	harness.Check(t, unacked.Reject(true))
	channel.ExpectContents(queue, "unacked", "later")
}

func (s suite) DeletedQueueLeavesNothingToItsSuccessor(t *testing.T) {
	exchange := s.exchange(t, "fanout")
	queue := s.boundQueue(t, exchange, "")
	channel := s.open(t)
	channel.Send(exchange, "", "acked", "requeued", "2", "3", "4")
	acked, requeued := channel.Take(queue, "acked"), channel.Take(queue, "requeued")
	count, err := channel.QueueDelete(queue, false, false, false)
	harness.Check(t, err)
	harness.Equal(t, "deleted messages", count, 3)
	channel.Connection.ExpectNoQueue(queue)

	channel.Declare(client.Queue{Name: queue, Durable: true})
	channel.Send(exchange, "", "through the old binding")
	channel.Send("", queue, "new")
	harness.Check(t, acked.Ack(false))
	harness.Check(t, requeued.Reject(true))
	channel.ExpectContents(queue, "new")
}

func (s suite) DeleteQueueIfEmpty(t *testing.T) {
	queue := s.queue(t, "body")
	channel := s.open(t)
	channel.ExpectClose(client.Failure(channel.QueueDelete(queue, false, true, false)), codec.PreconditionFailed, client.QueueText(queue)+" not empty")

	channel = s.open(t)
	channel.Send("", queue, "after the refusal")
	channel.ExpectContents(queue, "body", "after the refusal")
	harness.Check(t, client.Failure(channel.QueueDelete(queue, false, true, false)))
	channel.Connection.ExpectNoQueue(queue)
}

func (s suite) DeleteQueueIfUnused(t *testing.T) {
	queue := s.queue(t)
	consumer := s.open(t).Subscribe(queue)
	channel := s.open(t)
	channel.ExpectClose(client.Failure(channel.QueueDelete(queue, true, false, false)), codec.PreconditionFailed, client.QueueText(queue)+" in use")

	channel = s.open(t)
	channel.Send("", queue, "after the refusal")
	consumer.Expect("after the refusal")
	consumer.Cancel()
	harness.Check(t, client.Failure(channel.QueueDelete(queue, true, false, false)))
	channel.Connection.ExpectNoQueue(queue)
}

func (s suite) DeletingAQueueCancelsItsConsumers(t *testing.T) {
	queue := s.queue(t)
	connection := s.wire(t)
	wire.Call[*codec.BasicConsumeOk](connection, 1, &codec.BasicConsume{Queue: queue, ConsumerTag: "tag"})
	harness.Check(t, client.Failure(s.open(t).QueueDelete(queue, false, false, false)))
	harness.Equal(t, "basic.cancel", *wire.Expect[*codec.BasicCancel](connection, 1), codec.BasicCancel{ConsumerTag: "tag", NoWait: true})
	// The channel lives on, and the tag is free again.
	wire.Call[*codec.BasicConsumeOk](connection, 1, &codec.BasicConsume{Queue: s.queue(t), ConsumerTag: "tag"})
}
