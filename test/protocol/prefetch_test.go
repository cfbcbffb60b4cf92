package protocol_test

import (
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) EachSettleMakesRoomForOneDelivery(t *testing.T) {
	queue := s.queue(t, client.Numbers(1, 11)...)
	channel := s.open(t)
	channel.Prefetch(3)
	consumer := channel.Subscribe(queue)
	consumer.Expect("1", "2", "3")
	channel.ExpectReady(queue, 7)

	harness.Check(t, channel.Ack(2, false))
	consumer.Expect("4")
	channel.ExpectReady(queue, 6)

	harness.Check(t, channel.Reject(1, false))
	consumer.Expect("5")
	channel.ExpectReady(queue, 5)

	harness.Check(t, channel.Ack(5, true))
	consumer.Expect("6", "7", "8")
	channel.ExpectReady(queue, 2)
}

func (s suite) PrefetchIsPerConsumerAndFixedWhenItStarts(t *testing.T) {
	first, second := s.queue(t, client.Numbers(0, 10)...), s.queue(t, client.Numbers(0, 10)...)
	channel := s.open(t)
	channel.Prefetch(1)
	early := channel.Subscribe(first)
	held := early.Next()
	channel.Prefetch(4)
	channel.Subscribe(second).Expect("0", "1", "2", "3")
	harness.Check(t, held.Ack(false))
	early.Expect("1")
	channel.ExpectReady(first, 8)
	channel.ExpectReady(second, 6)
}

func (s suite) FullConsumerIsPassedOver(t *testing.T) {
	queue := s.queue(t)
	slow := s.open(t)
	slow.Prefetch(1)
	full, free := slow.Subscribe(queue), s.open(t).Subscribe(queue)
	slow.Send("", queue, "0", "1", "2", "3")
	full.Expect("0")
	free.Expect("1", "2", "3")
}

func (s suite) GetAndAutoAckAreExemptFromPrefetch(t *testing.T) {
	for _, global := range []bool{false, true} {
		queue, other := s.queue(t, "0", "1", "2", "3"), s.queue(t, "0", "1", "2")
		channel := s.open(t)
		harness.Check(t, channel.Qos(1, 0, global))
		channel.Take(queue, "0")
		channel.Take(queue, "1")
		channel.SubscribeWith(client.Subscription{Queue: other, AutoAck: true}).Expect("0", "1", "2")
		channel.Subscribe(queue).Expect("2")
		channel.Take(queue, "3")
	}
}

func (s suite) GlobalPrefetchIsSharedByTheChannelsConsumers(t *testing.T) {
	first, second := s.queue(t, "a0", "a1"), s.queue(t, client.Numbers(0, 5)...)
	channel := s.open(t)
	harness.Check(t, channel.Qos(3, 0, true))
	channel.Subscribe(first).Expect("a0", "a1")
	consumer := channel.Subscribe(second)
	consumer.Expect("0")
	channel.ExpectReady(second, 4)

	// Room made on one queue is of use to the other.
	harness.Check(t, channel.Ack(2, true))
	consumer.Expect("1", "2")
	channel.ExpectReady(second, 2)
}

func (s suite) IdleConsumersDoNotHoldGlobalPrefetch(t *testing.T) {
	queues := []string{s.queue(t), s.queue(t), s.queue(t)}
	channel := s.open(t)
	harness.Check(t, channel.Qos(1, 0, true))
	var consumers []*client.Consumer
	for _, queue := range queues {
		consumers = append(consumers, channel.Subscribe(queue))
	}
	for _, i := range []int{2, 0, 1, 1, 0, 2} {
		channel.Send("", queues[i], "body")
		harness.Check(t, consumers[i].Next().Ack(false))
	}
}

func (s suite) ChangingGlobalPrefetchReachesRunningConsumers(t *testing.T) {
	queue := s.queue(t, client.Numbers(1, 11)...)
	channel := s.open(t)
	harness.Check(t, channel.Qos(1, 0, true))
	consumer := channel.Subscribe(queue)
	consumer.Expect("1")

	harness.Check(t, channel.Qos(4, 0, true))
	consumer.Expect("2", "3", "4")
	channel.ExpectReady(queue, 6)

	harness.Check(t, channel.Qos(2, 0, true))
	harness.Check(t, channel.Ack(3, true))
	consumer.Expect("5")
	channel.ExpectReady(queue, 5)

	harness.Check(t, channel.Qos(0, 0, true))
	consumer.Expect("6", "7", "8", "9", "10")
}

func (s suite) BothPrefetchLimitsApply(t *testing.T) {
	first, second := s.queue(t, client.Numbers(0, 5)...), s.queue(t, client.Numbers(0, 5)...)
	channel := s.open(t)
	channel.Prefetch(2)
	harness.Check(t, channel.Qos(3, 0, true))
	channel.Subscribe(first).Expect("0", "1")
	channel.Subscribe(second).Expect("0")
	channel.ExpectReady(first, 3)
	channel.ExpectReady(second, 4)
}
