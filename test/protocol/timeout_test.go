package protocol_test

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) expectTimeout(t *testing.T, queue string, arguments table) {
	t.Helper()
	channel := s.open(t)
	neighbour := channel.SubscribeWith(client.Subscription{Queue: s.queue(t, "neighbour"), Arguments: table{"x-consumer-timeout": 600_000}})
	kept := neighbour.Next()
	channel.Send("", queue, "0", "1")
	started := time.Now()
	consumer := channel.SubscribeWith(client.Subscription{Queue: queue, Arguments: arguments})
	held := consumer.Expect("0", "1")
	consumer.ExpectCancel()
	if lasted := time.Since(started); lasted < 300*time.Millisecond {
		t.Fatalf("the consumer was cancelled after %v", lasted)
	}
	channel.AwaitReady(queue, 2)
	harness.Check(t, held[0].Ack(false))
	harness.Check(t, held[1].Reject(false))
	harness.Equal(t, "redelivered", client.Flags(channel.ExpectContents(queue, "0", "1")), "RR")
	channel.Send("", kept.RoutingKey, "undisturbed")
	neighbour.Expect("undisturbed")
}

func (d departures) ConsumerTimeoutCancelsOnlyThatConsumer(t *testing.T) {
	short, long := table{"x-consumer-timeout": 300}, table{"x-consumer-timeout": 600_000}
	eachQueueType(t, func(t *testing.T, kind table) {
		d.broker.expectTimeout(t, d.broker.queueWith(t, kind, short), nil)
		d.broker.expectTimeout(t, d.broker.queueWith(t, kind, long), short)
	})
}

func (d departures) ConsumerThatHoldsNothingDoesNotTimeOut(t *testing.T) {
	queue, channel := d.broker.queueWith(t, table{"x-consumer-timeout": 2000}), d.broker.open(t)
	consumer := channel.Subscribe(queue)
	channel.Send("", queue, "acked")
	harness.Check(t, consumer.Next().Ack(false))
	d.broker.outlive(t, "2500")
	channel.Send("", queue, "later")
	consumer.Expect("later")
	consumer.ExpectCancel()
}

func TestConsumerTimeoutFromConfiguration(t *testing.T) {
	t.Parallel()
	broker := suite{harness.StartNode(t, "--consumer-timeout", "300ms").URL()}
	broker.expectTimeout(t, broker.queue(t), nil)
}
