//go:build chaos

package chaos_test

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/harness"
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
	c.reconnectAny(ctx, c.random, func(s session, drop func()) {
		defer context.AfterFunc(ctx, drop)()
		if !c.queue.hoard() {
			defer time.AfterFunc(between(c.random, shortestSession, longestSession), drop).Stop()
		}
		if s.links != nil {
			c.workOnLink(ctx, s)
			return
		} else if s.Qos(prefetch, 0, false) != nil {
			return
		}
		subscription := c.subscribing(s.node)
		if deliveries, err := s.Consume(c.queue.name, "", false, false, false, false, nil); err == nil {
			c.consume(subscription, deliveries)
		}
	})
}

// subscribing records a subscription before it is asked for. It counts even if that fails, as the queue may have dealt messages to it.
func (c consumer) subscribing(node *harness.Node) *chaos.Subscription {
	subscription := &chaos.Subscription{Consumer: c.number, Node: node.Name, Queue: c.queue.name}
	c.record.with(func(h *chaos.History) { h.Subscriptions = append(h.Subscriptions, subscription) })
	return subscription
}

// consume returns on a cancel, or when the channel ends. What it holds then must come again.
func (c consumer) consume(subscription *chaos.Subscription, deliveries <-chan amqp091.Delivery) {
	ack := func(index int, delivery amqp091.Delivery) {
		if delivery.Ack(false) == nil {
			c.record.with(func(*chaos.History) { subscription.Deliveries[index].Acked = true })
		}
	}
	held := map[int]amqp091.Delivery{}
	for release := time.Tick(holdTime); ; {
		select {
		case <-release:
			for index, delivery := range held {
				ack(index, delivery)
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
				held[index] = delivery
			default:
				ack(index, delivery)
			}
		}
	}
}
