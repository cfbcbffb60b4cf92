//go:build chaos

package chaos_test

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/chaos"
)

const (
	prefetch = 200
	// One delivery in so many is requeued, and one held for a while, so that every fault finds some unacked.
	requeueOneIn, holdOneIn = 200, 50
	holdTime                = 2 * time.Second
)

type consumer struct {
	*run
	random *rand.Rand
	number int
	queue  queue
}

func (c consumer) work(ctx context.Context) {
	c.reconnect(ctx, c.random, func(s session, drop func()) {
		defer context.AfterFunc(ctx, drop)()
		if !c.queue.hoard() {
			defer time.AfterFunc(between(c.random, shortestSession, longestSession), drop).Stop()
		}
		if s.Qos(prefetch, 0, false) != nil {
			return
		}
		// It counts even if the call fails, as the queue may have dealt messages to it.
		subscription := &chaos.Subscription{Consumer: c.number, Node: s.node.Name, Queue: c.queue.name}
		c.record.with(func(h *chaos.History) { h.Subscriptions = append(h.Subscriptions, subscription) })
		if deliveries, err := s.Consume(c.queue.name, "", false, false, false, false, nil); err == nil {
			c.consume(s, subscription, deliveries)
		}
	})
}

// consume returns on a cancel, or when the channel ends. What it holds then must come again.
func (c consumer) consume(s session, subscription *chaos.Subscription, deliveries <-chan amqp091.Delivery) {
	ack := func(index int, tag uint64) {
		if s.Ack(tag, false) == nil {
			c.record.with(func(*chaos.History) { subscription.Deliveries[index].Acked = true })
		}
	}
	held := map[int]uint64{}
	for release := time.Tick(holdTime); ; {
		select {
		case <-release:
			for index, tag := range held {
				ack(index, tag)
			}
			clear(held)
		case delivery, open := <-deliveries:
			if !open {
				return
			}
			index := len(subscription.Deliveries)
			received := chaos.Delivery{Message: identify(delivery.Body), At: c.record.now(), Redelivered: delivery.Redelivered}
			c.record.with(func(*chaos.History) { subscription.Deliveries = append(subscription.Deliveries, received) })
			switch restless := !c.queue.hoard(); {
			case restless && c.random.IntN(requeueOneIn) == 0:
				_ = delivery.Reject(true) // If the channel has ended, that requeues it too.
			case restless && c.random.IntN(holdOneIn) == 0:
				held[index] = delivery.DeliveryTag
			default:
				ack(index, delivery.DeliveryTag)
			}
		}
	}
}
