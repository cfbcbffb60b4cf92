package protocol_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

var deduplicated = table{"x-message-deduplication": true}

func keyed(body, key string) amqp091.Publishing {
	return client.Headed(body, "x-deduplication-header", key)
}

func (d departures) DuplicateIsAckedAndDroppedByItsQueueAlone(t *testing.T) {
	eachQueueType(t, func(t *testing.T, kind table) {
		exchange, channel := d.broker.exchange(t, "fanout"), d.broker.open(t)
		queue, plain := d.broker.queueWith(t, kind, deduplicated), d.broker.boundQueue(t, exchange, "")
		channel.Bind(queue, exchange, "")
		channel.SendAll(exchange, "", keyed("a", "a"), keyed("b", "b"), keyed("again", "a"), client.Persistent("no key"), client.Persistent("no key"))
		channel.ExpectContents(queue, "a", "b", "no key", "no key")
		channel.ExpectReady(plain, 5)
	})
}

func (d departures) QueueMayNameTheDeduplicationHeader(t *testing.T) {
	queue, channel := d.broker.queueWith(t, deduplicated, table{"x-deduplication-header": "id"}), d.broker.open(t)
	channel.SendAll("", queue, client.Headed("1", "id", 1), client.Headed("again", "id", 1), client.Headed("2", "id", 2), keyed("a", "a"), keyed("a", "a"))
	channel.ExpectContents(queue, "1", "2", "a", "a")
}

func (d departures) WithoutACacheAKeyGoesWithItsMessage(t *testing.T) {
	queue, channel := d.broker.queueWith(t, deduplicated, table{"x-max-length": 1}), d.broker.open(t)
	channel.SendMessage("", queue, keyed("first", "a"))
	held := channel.Take(queue, "first")
	channel.SendMessage("", queue, keyed("while unacked", "a"))
	channel.ExpectReady(queue, 0)
	harness.Check(t, held.Ack(false))
	channel.SendMessage("", queue, keyed("after the ack", "a"))
	harness.Check(t, channel.Take(queue, "after the ack").Reject(false))
	channel.SendMessage("", queue, keyed("after the reject", "a"))
	channel.ExpectReady(queue, 1)
	harness.Check(t, client.Failure(channel.QueuePurge(queue, false)))
	channel.SendMessage("", queue, keyed("after the purge", "a"))
	channel.ExpectContents(queue, "after the purge")
	channel.SendAll("", queue, keyed("dropped", "a"), keyed("pushes it out", "b"), keyed("after the overflow", "a"))
	channel.ExpectContents(queue, "after the overflow")
}

func (d departures) CacheKeepsItsNewestKeys(t *testing.T) {
	queue, channel := d.broker.queueWith(t, deduplicated, table{"x-cache-size": 2}), d.broker.open(t)
	channel.SendAll("", queue, keyed("a", "a"), keyed("b", "b"), keyed("c", "c"))
	channel.ExpectContents(queue, "a", "b", "c")
	channel.SendAll("", queue, keyed("c", "c"), keyed("b", "b"), keyed("a", "a"))
	channel.ExpectContents(queue, "a")
}

func (d departures) CacheKeepsAKeyForItsTTL(t *testing.T) {
	channel := d.broker.open(t)
	short, long := d.broker.queueWith(t, deduplicated, table{"x-cache-ttl": 100}), d.broker.queueWith(t, deduplicated, table{"x-cache-ttl": 600_000})
	for queue, want := range map[string][]string{short: {"again"}, long: nil} {
		channel.SendMessage("", queue, keyed("first", "a"))
		channel.ExpectContents(queue, "first")
		d.broker.outlive(t, "150")
		channel.SendMessage("", queue, keyed("again", "a"))
		channel.ExpectContents(queue, want...)
	}
}

func (d departures) RejectedPublishLeavesNoKey(t *testing.T) {
	queue := d.broker.queueWith(t, deduplicated, table{"x-cache-size": 10, "x-max-length": 1, "x-overflow": "reject-publish"})
	channel := d.broker.open(t)
	channel.Send("", queue, "fills it")
	harness.Equal(t, "acked", channel.Offer("", queue, false, keyed("retried", "a")), false)
	channel.ExpectContents(queue, "fills it")
	channel.SendMessage("", queue, keyed("retried", "a"))
	channel.ExpectContents(queue, "retried")
}
