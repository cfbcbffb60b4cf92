package growth_test

import (
	"fmt"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// severalIterations is more than a node lets go of at once.
const severalIterations = 2500

func TestCloseOkWaitsForThousandsOfExclusiveQueues(t *testing.T) {
	t.Parallel()
	s := &stage{TB: t, count: severalIterations}
	s.start()
	owner := client.Dial(t, s.node.URL())
	s.each(owner, func(channel *amqp091.Channel, name string) error {
		return client.Failure(channel.QueueDeclare(name, false, false, true, false, nil))
	})
	harness.Equal(t, "queues", len(s.node.Queues()), s.count)
	harness.Check(t, owner.Close())
	harness.Equal(t, "queues", len(s.node.Queues()), 0)
}

// subscribeAll has each of many consumers on one channel hold one message.
func (s *stage) subscribeAll(arguments amqp091.Table) *client.Channel {
	queue := s.channel.Declare(client.Queue{Name: "shared", Arguments: arguments})
	channel, consumers := client.Open(s, s.node.URL()), make([]*client.Consumer, s.count)
	channel.Prefetch(1)
	for number := range consumers {
		consumers[number] = channel.SubscribeWith(client.Subscription{Queue: queue, Tag: name(number)})
	}
	s.publish(queue, s.count, nil)
	for _, consumer := range consumers {
		consumer.Next()
	}
	return channel
}

func TestCloseOkWaitsForThousandsOfConsumers(t *testing.T) {
	t.Parallel()
	s := &stage{TB: t, count: severalIterations}
	s.start()
	channel := s.subscribeAll(nil)
	s.list("consumers", s.count)
	harness.Check(t, channel.Close())
	left := s.channel.Inspect("shared")
	harness.Equal(t, "consumers and messages", fmt.Sprint(left.Consumers, left.Messages), fmt.Sprint(0, s.count))
}

func TestManyConsumersTimeOutTogether(t *testing.T) {
	t.Parallel()
	s := &stage{TB: t, count: 300}
	s.start()
	s.subscribeAll(amqp091.Table{"x-consumer-timeout": 200})
	s.channel.AwaitReady("shared", s.count)
	harness.Equal(t, "consumers", s.channel.Inspect("shared").Consumers, 0)
}
