package dashboard_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestAPartitionedQueueIsOneRowThatOpensIntoItsParts(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	channel.Subscribe(declare(channel, "orders", amqp091.Table{"x-partitions": 3, "x-single-active-consumer": true}))
	v := logIn(t, node, "guest", "guest")
	v.get("/").expect(t, 200, "▸ 3 parts")
	v.get("/?open=%252F%2Forders").expect(t, 200, "Part 3")
	v.get("/queues").expect(t, 200, "3 parts")
	v.get("/queue?vhost=%2F&name=orders").expect(t, 200, `<table id="parts">`)
}
