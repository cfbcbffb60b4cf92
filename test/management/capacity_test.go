package management_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestMetricsShowAQueueThatWaitsForItsConsumer(t *testing.T) {
	t.Parallel()
	const path = "/metrics/detailed?family=queue_metrics"
	series := func(name string) string { return ofQueue("rabbitmq_detailed_queue_"+name, "orders") }
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	declareLocal(channel, "orders", nil)
	node.AwaitSamples(path, samples{series("consumer_capacity"): 0})
	channel.Prefetch(1)
	consumer := channel.Subscribe("orders")
	node.AwaitSamples(path, samples{series("consumer_capacity"): 1, series("consumer_utilisation"): 1})

	for second := range int64(3) {
		message := client.Persistent("body")
		message.Timestamp, message.MessageId = time.Unix(1_700_000_000+second, 0), "id"
		channel.SendMessage("", "orders", message)
	}
	node.AwaitSamples(path, samples{series("head_message_timestamp"): 1_700_000_001})
	harness.Eventually(t, func() error {
		if got := node.Scrape(path)[series("consumer_capacity")]; got > 0.9 {
			return fmt.Errorf("the capacity of a stuck consumer is %v", got)
		}
		return nil
	})
	harness.Check(t, consumer.Next().Ack(false))
	node.AwaitSamples(path, samples{series("head_message_timestamp"): 1_700_000_002})
	harness.Check(t, consumer.Next().Ack(false))
	consumer.Next()
	if got, given := node.Scrape(path)[series("head_message_timestamp")]; given {
		t.Errorf("a queue with no ready message has the timestamp %v", got)
	}
}
