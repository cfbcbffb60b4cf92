// Package traffic keeps a publisher and a consumer busy on a queue while a test
// breaks things, and then audits what they saw: no confirmed message is lost or
// stored twice, order is kept, every repeat is flagged, and acks hold.
package traffic

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// progressStep is how many confirms show that a queue works.
const progressStep = 50

// Flow is the traffic on one queue, which nobody else may use.
type Flow struct {
	t         testing.TB
	queue     string
	compose   func(number int) amqp091.Publishing
	ledger    ledger
	publisher *publisher
	consumer  *consumer
	stopped   bool
}

// Start connects a publisher and a consumer, and waits until messages flow.
func Start(t testing.TB, queue, publisherURL, consumerURL string) *Flow {
	t.Helper()
	f := &Flow{t: t, queue: queue, compose: persistent}
	f.connect(publisherURL, consumerURL)
	return f
}

// StartMixed is Start with transient messages among the persistent. The audit allows the loss of neither.
func StartMixed(t testing.TB, queue, publisherURL, consumerURL string) *Flow {
	t.Helper()
	f := &Flow{t: t, queue: queue, compose: mixed}
	f.connect(publisherURL, consumerURL)
	return f
}

func (f *Flow) connect(publisherURL, consumerURL string) {
	f.t.Helper()
	f.stopped = false
	f.consumer = startConsumer(client.Open(f.t, consumerURL), f.queue, &f.ledger)
	f.publisher = startPublisher(client.Open(f.t, publisherURL), f.queue, f.compose, &f.ledger)
	f.AwaitProgress()
}

// Reconnect replaces clients whose nodes were killed.
func (f *Flow) Reconnect(publisherURL, consumerURL string) {
	f.t.Helper()
	f.await("the old publisher to end", f.publisher.done)
	f.await("the old consumer to end", f.consumer.done)
	f.connect(publisherURL, consumerURL)
}

// AwaitProgress waits until messages published from now on are acked and delivered.
func (f *Flow) AwaitProgress() {
	f.t.Helper()
	first := f.ledger.issued()
	f.awaitOutcomes(first, acked, "acked")
	f.awaitDelivery(first + progressStep - 1)
	f.publisher.channel.Connection.Answered()
	f.consumer.Channel.Connection.Answered()
}

// ExpectRefusal waits until the consumer is cancelled and publishes are nacked,
// with both channels staying open.
func (f *Flow) ExpectRefusal() {
	f.t.Helper()
	f.consumer.ExpectCancel()
	f.await("the cancelled consumer to end", f.consumer.done)
	first := f.ledger.issued()
	f.awaitOutcomes(first, nacked, "nacked")
	harness.Equal(f.t, "acked publishes to a queue that is down", f.ledger.count(first, acked), 0)
}

// Resubscribe replaces a cancelled consumer, on its own connection.
func (f *Flow) Resubscribe() {
	f.t.Helper()
	harness.Check(f.t, f.consumer.Channel.Close())
	f.consumer = startConsumer(f.consumer.Channel.Connection.Open(), f.queue, &f.ledger)
}

// Stop requires that the queue works, and ends the publishing. An audit's work grows for
// as long as its flow runs, so a test stops all its flows before it finishes any.
func (f *Flow) Stop() {
	f.t.Helper()
	if !f.stopped {
		f.AwaitProgress()
		f.publisher.stop()
		f.stopped = true
	}
}

// Finish stops the traffic and audits it. It leaves the queue empty.
func (f *Flow) Finish() {
	f.t.Helper()
	f.Stop()
	f.await("the last confirms", f.publisher.done)
	f.awaitDelivery(f.ledger.issued() - 1)
	harness.Check(f.t, f.consumer.Channel.Close())
	f.await("the consumer to end", f.consumer.done)
	if err := f.ledger.audit(f.leftovers()); err != nil {
		f.t.Fatalf("queue %s: %v", f.queue, err)
	}
}

// FinishUndisturbed is Finish for clients that must have noticed nothing but pauses.
func (f *Flow) FinishUndisturbed() {
	f.t.Helper()
	f.Finish()
	harness.Equal(f.t, "acked publishes to "+f.queue, f.ledger.count(0, acked), f.ledger.issued())
}

// ExpectNoRedelivery requires that the consumer of a finished flow saw no redelivered flag.
func (f *Flow) ExpectNoRedelivery() {
	f.t.Helper()
	if i := slices.IndexFunc(f.ledger.deliveries, func(d delivery) bool { return d.redelivered }); i >= 0 {
		f.t.Fatalf("queue %s: message %d was flagged redelivered", f.queue, f.ledger.deliveries[i].number)
	}
}

func (f *Flow) leftovers() (left []delivery) {
	f.t.Helper()
	const end = "end"
	channel := f.consumer.Channel.Connection.Open()
	channel.Send("", f.queue, end)
	reader := channel.SubscribeWith(client.Subscription{Queue: f.queue, AutoAck: true})
	for message := reader.Next(); string(message.Body) != end; message = reader.Next() {
		left = append(left, parse(message))
	}
	harness.Check(f.t, channel.Close())
	return left
}

func (f *Flow) awaitOutcomes(first int, result outcome, name string) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		if f.publisher.channel.IsClosed() {
			f.t.Fatalf("queue %s: the publisher's channel closed: %v", f.queue, f.publisher.channel.CloseReason())
		}
		if count := f.ledger.count(first, result); count < progressStep {
			return fmt.Errorf("queue %s: %d of %d new publishes were %s, want %d", f.queue, count, f.ledger.issued()-first, name, progressStep)
		}
		return nil
	})
}

func (f *Flow) awaitDelivery(number int) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		select {
		case <-f.consumer.done:
			f.t.Fatalf("queue %s: the consumer was cancelled, or its channel closed: %v", f.queue, f.consumer.Channel.CloseReason())
		default:
		}
		if !f.ledger.reached(number) {
			return fmt.Errorf("queue %s: message %d was not delivered", f.queue, number)
		}
		return nil
	})
}

func (f *Flow) await(what string, done <-chan struct{}) {
	f.t.Helper()
	select {
	case <-done:
	case <-time.After(harness.Patience):
		f.t.Fatalf("queue %s: waited %v for %s", f.queue, harness.Patience, what)
	}
}
