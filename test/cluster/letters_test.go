package cluster_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestDeadLettersLeaveBeforeTheirQueueGoes(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	// Several times what may be on its way at once.
	bodies := client.Large(100, 50<<10)
	for _, exclusive := range []bool{false, true} {
		target, channel := durableOn(t, node, client.Name("target")).Name, client.Open(t, node.URL())
		queue := channel.Declare(client.Queue{
			Exclusive: exclusive, Arguments: amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target},
		})
		channel.Send("", queue, bodies...)
		harness.Check(t, channel.Subscribe(queue).Expect(bodies...)[len(bodies)-1].Nack(true, false))
		if exclusive {
			harness.Check(t, channel.Connection.Close())
		} else {
			harness.Check(t, client.Failure(channel.QueueDelete(queue, false, false, false)))
		}
		client.Open(t, node.URL()).ExpectReady(target, len(bodies))
	}
}

func TestAtLeastOnceLetterIsBuriedOnceByAFullTarget(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel, graveyard := client.Open(t, node.URL()), durableOn(t, node, "graveyard").Name
	full := channel.Declare(client.Queue{Name: "full", Arguments: amqp091.Table{
		"x-max-length": int32(0), "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": graveyard,
	}})
	source := channel.Declare(client.Queue{Name: "source", Durable: true, Arguments: amqp091.Table{
		"x-queue-type": "quorum", "x-message-ttl": int32(0), "x-dead-letter-strategy": "at-least-once",
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": full,
	}})
	consumer := channel.Subscribe(graveyard)
	// A letter that was kept would come again ahead of the next.
	for _, body := range client.Numbers(0, 5) {
		channel.Send("", source, body)
		consumer.Expect(body)
	}
}
