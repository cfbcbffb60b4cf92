package protocol_test

import (
	"strconv"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func (s suite) DeliveriesFollowConsumeOk(t *testing.T) {
	exchange := s.exchange(t, "fanout")
	queue := s.boundQueue(t, exchange, "")
	s.open(t).Send(exchange, "key", "0", "1")
	connection := s.wire(t)
	tag := wire.Call[*codec.BasicConsumeOk](connection, 1, &codec.BasicConsume{Queue: queue}).ConsumerTag
	harness.Match(t, "generated tag", tag, "amq.ctag-…")
	for i := range 2 {
		harness.Equal(t, "basic.deliver", *wire.Expect[*codec.BasicDeliver](connection, 1),
			codec.BasicDeliver{ConsumerTag: tag, DeliveryTag: uint64(i + 1), Exchange: exchange, RoutingKey: "key"})
		harness.Equal(t, "body", connection.ExpectContent(1).Body, strconv.Itoa(i))
	}
}

func (s suite) ConsumerTagIsUniqueWithinItsChannel(t *testing.T) {
	consume := &codec.BasicConsume{Queue: s.queue(t), ConsumerTag: "t"}
	connection := s.wire(t)
	connection.OpenChannel(2)
	wire.Call[*codec.BasicConsumeOk](connection, 1, consume)
	wire.Call[*codec.BasicConsumeOk](connection, 2, consume)
	harness.Equal(t, "cancelled tag", wire.Call[*codec.BasicCancelOk](connection, 1, &codec.BasicCancel{ConsumerTag: "t"}).ConsumerTag, "t")
	wire.Call[*codec.BasicConsumeOk](connection, 1, consume)
	connection.Send(1, consume)
	connection.ExpectClose(codec.NotAllowed, "attempt to reuse consumer tag 't'")
}

func (s suite) ConsumersTakeTurns(t *testing.T) {
	queue := s.queue(t)
	consumers := []*client.Consumer{s.open(t).Subscribe(queue), s.open(t).Subscribe(queue), s.open(t).Subscribe(queue)}
	s.open(t).Send("", queue, client.Numbers(0, 30)...)
	for turn, consumer := range consumers {
		for round := range 10 {
			consumer.Expect(strconv.Itoa(round*len(consumers) + turn))
		}
	}
}

func (s suite) HigherPriorityConsumerGoesFirstWhileItHasRoom(t *testing.T) {
	queue := s.queue(t)
	subscribe := func(prefetch int, arguments amqp091.Table) *client.Consumer {
		channel := s.open(t)
		channel.Prefetch(prefetch)
		return channel.SubscribeWith(client.Subscription{Queue: queue, Arguments: arguments})
	}
	low, usual, high := subscribe(0, amqp091.Table{"x-priority": int8(-1)}), subscribe(2, nil), subscribe(2, amqp091.Table{"x-priority": int64(10)})
	s.open(t).Send("", queue, client.Numbers(0, 6)...)
	held := high.Expect("0", "1")
	usual.Expect("2", "3")
	low.Expect("4", "5")
	harness.Check(t, held[0].Ack(false))
	high.Channel.Send("", queue, "6")
	high.Expect("6")
}

func (s suite) BadConsumerPriority(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	channel.ExpectClose(client.Failure(channel.TrySubscribe(client.Subscription{Queue: queue, Arguments: amqp091.Table{"x-priority": "high"}})),
		codec.PreconditionFailed, "invalid arg 'x-priority' for "+client.QueueText(queue)+": …")
}

func (s suite) ExclusiveConsumerClashesWithAnyOther(t *testing.T) {
	queue := s.queue(t)
	for _, exclusive := range [][2]bool{{true, false}, {false, true}, {true, true}} {
		first := s.open(t).SubscribeWith(client.Subscription{Queue: queue, Exclusive: exclusive[0]})
		channel := s.open(t)
		channel.ExpectClose(client.Failure(channel.TrySubscribe(client.Subscription{Queue: queue, Exclusive: exclusive[1]})),
			codec.AccessRefused, client.QueueText(queue)+" in exclusive use")
		first.Cancel()
	}
}

func (s suite) NoLocalIsIgnored(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	consumer := channel.SubscribeWith(client.Subscription{Queue: queue, NoLocal: true})
	channel.Send("", queue, "own")
	consumer.Expect("own")
}

func (s suite) CancelStopsDeliveriesAndRequeuesNothing(t *testing.T) {
	queue := s.queue(t, "acked", "rejected")
	channel := s.open(t)
	consumer := channel.Subscribe(queue)
	held := consumer.Expect("acked", "rejected")
	consumer.Cancel()
	channel.Send("", queue, "later")
	harness.Equal(t, "queue", channel.Inspect(queue), amqp091.Queue{Name: queue, Messages: 1})
	harness.Check(t, held[0].Ack(false))
	harness.Check(t, held[1].Reject(true))
	channel.ExpectContents(queue, "rejected", "later")
}

func (s suite) CancelInMidStreamLosesNothing(t *testing.T) {
	const count = 1000
	queue := s.queue(t, client.Numbers(0, count)...)
	connection := s.wire(t)
	wire.Call[*codec.BasicConsumeOk](connection, 1, &codec.BasicConsume{Queue: queue, ConsumerTag: "brief", NoAck: true})
	connection.Send(1, &codec.BasicCancel{ConsumerTag: "brief"})
	delivered := 0
	for ; connection.Next(1).ID() != codec.BasicCancelOkID; delivered++ {
		harness.Equal(t, "body", connection.ExpectContent(1).Body, strconv.Itoa(delivered))
	}
	left := wire.Call[*codec.QueueDeclareOk](connection, 1, &codec.QueueDeclare{Queue: queue, Passive: true}).MessageCount
	harness.Equal(t, "messages delivered or left", delivered+int(left), count)
}

func (s suite) GetCountsWhatIsLeftAndSharesTagsWithConsumers(t *testing.T) {
	queue, other := s.queue(t, "0", "1"), s.queue(t, "consumed")
	channel := s.open(t)
	first := channel.Take(queue, "0")
	consumed := channel.Subscribe(other).Next()
	second := channel.Take(queue, "1")
	harness.Equal(t, "messages left", [2]uint32{first.MessageCount, second.MessageCount}, [2]uint32{1, 0})
	harness.Equal(t, "tags", [3]uint64{first.DeliveryTag, consumed.DeliveryTag, second.DeliveryTag}, [3]uint64{1, 2, 3})
	channel.ExpectContents(queue)
}

func (s suite) SingleActiveConsumerIsSucceededInOrder(t *testing.T) {
	eachQueueType(t, func(t *testing.T, kind table) {
		queue, channel := s.queueWith(t, kind, table{"x-single-active-consumer": true}), s.open(t)
		limited := s.open(t)
		limited.Prefetch(2)
		first, second, third := limited.Subscribe(queue), s.open(t).Subscribe(queue), s.open(t).Subscribe(queue)
		channel.Send("", queue, "0", "1", "2")
		first.Expect("0", "1")
		channel.AwaitReady(queue, 1)

		harness.Check(t, limited.Close())
		var last amqp091.Delivery
		for range 3 {
			last = second.Next()
		}
		harness.Check(t, last.Ack(true))
		second.Cancel()
		channel.Send("", queue, "3")
		third.Expect("3")
	})
}
