package growth_test

import (
	"fmt"
	"math/rand/v2"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// shuffled is the delivery tags from 1 to count.
func shuffled(count int) (tags []uint64) {
	for _, number := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		tags = append(tags, uint64(number+1))
	}
	return tags
}

func manyConsumers(s *stage) {
	s.start()
	queue, worker := s.channel.Declare(client.Queue{Name: "work", Durable: true}), client.Open(s, s.node.URL())
	worker.Prefetch(1)
	consumers := make([]*client.Consumer, s.count)
	s.step("subscribe to one queue", func() {
		for number := range consumers {
			consumers[number] = worker.Subscribe(queue)
		}
	})
	s.publish(queue, 2*s.count, nil)
	held := make([]amqp091.Delivery, s.count)
	for number, consumer := range consumers {
		held[number] = consumer.Next()
	}
	s.list("consumers", s.count)
	s.step("each acks and gets one", func() {
		for _, tag := range shuffled(s.count) {
			harness.Check(s, held[tag-1].Ack(false))
			consumers[tag-1].Next()
		}
	})
	s.step("close their channel", func() { harness.Check(s, worker.Close()) })
	s.channel.ExpectReady(queue, s.count)
}

func manyConnections(s *stage) {
	s.start()
	queue := s.channel.Declare(client.Queue{Name: "work", Durable: true})
	consumers := make([]*client.Consumer, s.count/10)
	s.step("connect and subscribe", func() {
		for number := range consumers {
			channel := client.Open(s, s.node.URL())
			channel.Bind(channel.Declare(client.Queue{Exclusive: true}), "amq.fanout", "")
			consumers[number] = channel.Subscribe(queue)
		}
	})
	s.step("one message each", func() {
		for _, consumer := range consumers {
			s.channel.Send("", queue, "job")
			harness.Check(s, consumer.Next().Ack(false))
		}
	})
	s.list("connections", len(consumers))
	s.list("channels", len(consumers))
	s.step("close", func() {
		for _, consumer := range consumers {
			harness.Check(s, consumer.Channel.Connection.Close())
		}
	})
	s.channel.ExpectReady(queue, 0)
}

func (s *stage) receive(channel *client.Channel, queue string, count int) {
	consumer := channel.Subscribe(queue)
	for range count {
		consumer.Next()
	}
	consumer.Cancel()
}

func manyUnacknowledged(s *stage) {
	s.start()
	count := 12 * s.count
	dead := s.channel.Declare(client.Queue{Name: "dead", Durable: true})
	queue := s.channel.Declare(client.Queue{Name: "work", Durable: true, Arguments: amqp091.Table{
		"x-delivery-limit": 9, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead,
	}})
	s.step("publish", func() { s.publish(queue, count, nil) })
	worker := client.Open(s, s.node.URL())
	s.step("receive", func() { s.receive(worker, queue, count) })
	s.step("ack, requeue or reject at random", func() {
		for _, tag := range shuffled(count) {
			if tag%3 == 0 {
				harness.Check(s, worker.Ack(tag, false))
			} else {
				harness.Check(s, worker.Reject(tag, tag%3 == 1))
			}
		}
		worker.AwaitReady(dead, count/3)
	})
	s.restart()
	transaction := s.channel.Connection.Transact()
	s.step("receive the requeued", func() { s.receive(transaction, queue, count/3) })
	s.step("ack, roll back, and commit", func() {
		for _, end := range []func() error{transaction.TxRollback, transaction.TxCommit} {
			for _, tag := range shuffled(count / 3) {
				harness.Check(s, transaction.Ack(tag, false))
			}
			harness.Check(s, end())
		}
	})
	s.node.AwaitDepth(queue, 0, 0)
}

func manyWithFeatures(s *stage) {
	s.start()
	count := 10 * s.count
	dead := s.channel.Declare(client.Queue{Name: "dead", Durable: true})
	for _, feature := range []struct {
		name      string
		arguments amqp091.Table
		// end is where the messages end up, if not in their own queue.
		end   string
		adapt func(int, *amqp091.Publishing)
	}{
		{"priorities", amqp091.Table{"x-max-priority": 255}, "", func(number int, m *amqp091.Publishing) { m.Priority = uint8(number) }},
		{"de-duplication", amqp091.Table{"x-message-deduplication": true, "x-cache-size": 1_000_000}, "", func(number int, m *amqp091.Publishing) {
			m.Headers = amqp091.Table{"x-deduplication-header": name(number)}
		}},
		{"expiry", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead}, dead, func(number int, m *amqp091.Publishing) {
			m.Expiration = fmt.Sprint(1 + number%7)
		}},
	} {
		queue := s.channel.Declare(client.Queue{Name: feature.name, Durable: true, Arguments: feature.arguments})
		s.step("publish with "+feature.name, func() { s.publish(queue, count, feature.adapt) })
		if feature.end != "" {
			queue = feature.end
		}
		worker := client.Open(s, s.node.URL())
		s.step("receive and ack those", func() {
			s.receive(worker, queue, count)
			harness.Check(s, worker.Ack(0, true))
			harness.Check(s, worker.Close())
		})
		s.channel.ExpectReady(queue, 0)
	}
}
