package dashboard_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestALetterThatAClientParkedGoesBackWithItsKey(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	channel.DeclareExchange(client.Exchange{Name: "work", Type: "direct"})
	channel.DeclareExchange(client.Exchange{Name: "retry", Type: "direct"})
	channel.Bind(declare(channel, "jobs", amqp091.Table{"x-dead-letter-exchange": "retry"}), "work", "job")
	channel.Bind(declare(channel, "jobs.wait", amqp091.Table{"x-dead-letter-exchange": "work", "x-message-ttl": int32(1)}), "retry", "job")
	declare(channel, "jobs.parked", nil)
	worker := channel.Subscribe("jobs")
	channel.Send("work", "job", "stubborn")
	harness.Check(t, worker.Expect("stubborn")[0].Reject(false))
	retried := worker.Expect("stubborn")[0]
	channel.SendMessage("", "jobs.parked", amqp091.Publishing{Headers: retried.Headers, Body: retried.Body})
	harness.Check(t, retried.Ack(false))

	harness.Equal(t, "letters sent", ask[schema.SentBack](t, node, "/api/warren/queues/%2F/jobs.parked/send-back", `{"count":1}`).Sent, 1)
	harness.Equal(t, "key", worker.Expect("stubborn")[0].RoutingKey, "job")
}
