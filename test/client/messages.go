package client

import (
	"slices"
	"strconv"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/harness"
)

// Persistent makes a persistent message.
func Persistent(body string) amqp091.Publishing {
	return amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: []byte(body)}
}

// Numbers returns the bodies from first up to, but not including, end.
func Numbers(first, end int) []string {
	var bodies []string
	for number := first; number < end; number++ {
		bodies = append(bodies, strconv.Itoa(number))
	}
	return bodies
}

// Acked waits for a confirm and tells an ack from a nack. The library reports
// a closed channel as a nack, which this does not.
func (c *Channel) Acked(confirmation *amqp091.DeferredConfirmation) bool {
	c.t.Helper()
	select {
	case <-confirmation.Done():
	case <-time.After(harness.Patience):
		c.t.Fatalf("publish %d was neither acked nor nacked after %v", confirmation.DeliveryTag, harness.Patience)
	}
	if !confirmation.Acked() && c.IsClosed() {
		c.t.Fatalf("the channel closed before publish %d was confirmed: %v", confirmation.DeliveryTag, c.CloseReason())
	}
	return confirmation.Acked()
}

// Post publishes persistent messages and does not wait for their confirms.
func (c *Channel) Post(exchange, key string, bodies ...string) (confirmations []*amqp091.DeferredConfirmation) {
	c.t.Helper()
	for _, body := range bodies {
		confirmation, err := c.PublishWithDeferredConfirm(exchange, key, false, false, Persistent(body))
		harness.Check(c.t, err)
		confirmations = append(confirmations, confirmation)
	}
	return confirmations
}

// ExpectAcks waits for confirms that must all be acks.
func (c *Channel) ExpectAcks(confirmations []*amqp091.DeferredConfirmation) {
	c.t.Helper()
	for i, confirmation := range confirmations {
		if !c.Acked(confirmation) {
			c.t.Fatalf("publish %d of %d was nacked", i+1, len(confirmations))
		}
	}
}

// ExpectUnanswered requires that none of these publishes has a confirm yet.
func (c *Channel) ExpectUnanswered(confirmations []*amqp091.DeferredConfirmation) {
	c.t.Helper()
	for i, confirmation := range confirmations {
		select {
		case <-confirmation.Done():
			c.t.Fatalf("publish %d of %d was answered (acked: %v), want it still waiting", i+1, len(confirmations), confirmation.Acked())
		default:
		}
	}
}

// Offer publishes a message and reports whether it was acked.
func (c *Channel) Offer(exchange, key string, mandatory bool, message amqp091.Publishing) bool {
	c.t.Helper()
	confirmation, err := c.PublishWithDeferredConfirm(exchange, key, mandatory, false, message)
	harness.Check(c.t, err)
	return c.Acked(confirmation)
}

// SendMessage publishes a message that must be acked.
func (c *Channel) SendMessage(exchange, key string, message amqp091.Publishing) {
	c.t.Helper()
	if !c.Offer(exchange, key, false, message) {
		c.t.Fatalf("a publish to exchange %q with key %q was nacked", exchange, key)
	}
}

// Send publishes persistent messages, all at once, that must all be acked.
func (c *Channel) Send(exchange, key string, bodies ...string) {
	c.t.Helper()
	c.ExpectAcks(c.Post(exchange, key, bodies...))
}

// TryGet sends basic.get and leaves the outcome to the caller.
func (c *Channel) TryGet(queue string) error {
	_, _, err := c.Get(queue, false)
	return err
}

// Take gets a message, which must be there and have that body, and leaves it unacked.
func (c *Channel) Take(queue, body string) amqp091.Delivery {
	c.t.Helper()
	delivery, found, err := c.Get(queue, false)
	harness.Check(c.t, err)
	if !found {
		c.t.Fatalf("%s is empty, want %.40q", queue, body)
	}
	c.expectBody(delivery, body)
	return delivery
}

// Drain gets every ready message, with auto-ack.
func (c *Channel) Drain(queue string) (deliveries []amqp091.Delivery) {
	c.t.Helper()
	for {
		delivery, found, err := c.Get(queue, true)
		harness.Check(c.t, err)
		if !found {
			return deliveries
		}
		deliveries = append(deliveries, delivery)
	}
}

// ExpectContents drains a queue, which must hold exactly these bodies in this order.
func (c *Channel) ExpectContents(queue string, bodies ...string) []amqp091.Delivery {
	c.t.Helper()
	deliveries := c.Drain(queue)
	var got []string
	for _, delivery := range deliveries {
		got = append(got, string(delivery.Body))
	}
	if !slices.Equal(got, bodies) {
		c.t.Fatalf("%s held %.40q, want %.40q", queue, got, bodies)
	}
	return deliveries
}

func (c *Channel) expectBody(delivery amqp091.Delivery, body string) {
	c.t.Helper()
	if string(delivery.Body) != body {
		c.t.Fatalf("delivery %d has %d bytes %.40q, want %d bytes %.40q", delivery.DeliveryTag, len(delivery.Body), delivery.Body, len(body), body)
	}
}

// Prefetch sets the prefetch count of the consumers that start from now on.
func (c *Channel) Prefetch(count int) {
	c.t.Helper()
	harness.Check(c.t, c.Qos(count, 0, false))
}

// Subscription is what a consumer is started with.
type Subscription struct {
	Queue, Tag                  string
	AutoAck, Exclusive, NoLocal bool
	Arguments                   amqp091.Table
}

// Consumer is a running consumer.
type Consumer struct {
	Tag        string
	Deliveries <-chan amqp091.Delivery
	Channel    *Channel
}

// TrySubscribe starts a consumer and leaves the outcome to the caller.
func (c *Channel) TrySubscribe(s Subscription) (*Consumer, error) {
	if s.Tag == "" {
		s.Tag = Name("consumer")
	}
	deliveries, err := c.Consume(s.Queue, s.Tag, s.AutoAck, s.Exclusive, s.NoLocal, false, s.Arguments)
	return &Consumer{Tag: s.Tag, Deliveries: deliveries, Channel: c}, err
}

// SubscribeWith starts a consumer.
func (c *Channel) SubscribeWith(s Subscription) *Consumer {
	c.t.Helper()
	consumer, err := c.TrySubscribe(s)
	harness.Check(c.t, err)
	return consumer
}

// Subscribe starts a consumer that must ack.
func (c *Channel) Subscribe(queue string) *Consumer {
	c.t.Helper()
	return c.SubscribeWith(Subscription{Queue: queue})
}

// Next waits for a delivery.
func (c *Consumer) Next() amqp091.Delivery {
	c.Channel.t.Helper()
	return harness.Await(c.Channel.t, "a delivery", c.Deliveries)
}

// Expect waits for deliveries with these bodies, in this order, and leaves them unacked.
func (c *Consumer) Expect(bodies ...string) (deliveries []amqp091.Delivery) {
	c.Channel.t.Helper()
	for _, body := range bodies {
		delivery := c.Next()
		c.Channel.expectBody(delivery, body)
		deliveries = append(deliveries, delivery)
	}
	return deliveries
}

// Cancel ends the consumer.
func (c *Consumer) Cancel() {
	c.Channel.t.Helper()
	harness.Check(c.Channel.t, c.Channel.Cancel(c.Tag, false))
}

// ExpectCancel waits until the broker cancels the consumer.
func (c *Consumer) ExpectCancel() {
	t := c.Channel.t
	t.Helper()
	harness.Equal(t, "cancelled consumer", harness.Await(t, "basic.cancel", c.Channel.cancels), c.Tag)
}

// Flags writes each delivery's redelivered flag as R or -, for comparing at a glance.
func Flags(deliveries []amqp091.Delivery) string {
	flags := make([]byte, len(deliveries))
	for i, delivery := range deliveries {
		flags[i] = '-'
		if delivery.Redelivered {
			flags[i] = 'R'
		}
	}
	return string(flags)
}
