package replication_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func declareDelayed(channel *client.Channel, name string) {
	channel.DeclareExchange(client.Exchange{Name: name, Type: "x-delayed-message", Durable: true, Arguments: amqp091.Table{"x-delayed-type": "fanout"}})
}

func TestDelayedMessageWaitsOnAsManyCopiesAsItsQueueHas(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	channel := client.Open(t, cluster.Nodes[0].URL())
	declareDelayed(channel, "later")
	owner := cluster.Node(cluster.Nodes[0].Queue("amq.delayed.later").Node)
	other := cluster.Others(owner)[0]
	channel = client.Open(t, other.URL())
	channel.Declare(client.Queue{Name: "orders", Durable: true, Arguments: factor(2)})
	channel.DeclareExchange(client.Exchange{Name: "between", Type: "fanout", Durable: true})
	channel.Bind("orders", "between", "")
	harness.Check(t, channel.ExchangeBind("between", "", "later", false, nil))

	channel.SendMessage("later", "", client.Headed("a reminder", "x-delay", int32(2000)))
	harness.Equal(t, "disks that have it at its confirm", len(strings.Fields(cluster.Holders("a reminder"))), 2)
	owner.Kill()
	channel.Subscribe("orders").Expect("a reminder")

	harness.Check(t, channel.ExchangeUnbind("between", "", "later", false, nil))
	other.AwaitQueue("amq.delayed.later", "one copy again", func(queue schema.Queue) bool { return queue.ReplicationFactor == 0 })
}

func putPolicyOn(t *testing.T, node *harness.Node, name, document string) error {
	return node.TryRequest(t.Context(), http.MethodPut, "/api/policies/%2F/"+url.PathEscape(name), document, nil)
}

func TestPolicyForADelayedExchangesQueueIsRefusedWithTheWayThatWorks(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	declareDelayed(client.Open(t, node.URL()), "later")
	err := putPolicyOn(t, node, "copies", `{"pattern": "^amq\\.delayed\\.later$", "apply-to": "queues", "definition": {"replication-factor": 2}}`)
	if err == nil || !strings.Contains(err.Error(), "apply-to 'exchanges'") {
		t.Fatalf("got %v", err)
	}
	harness.Check(t, putPolicyOn(t, node, "copies", `{"pattern": "^later$", "apply-to": "exchanges", "definition": {"replication-factor": 2}}`))
	harness.Equal(t, "factor", node.Queue("amq.delayed.later").ReplicationFactor, 2)
}

func TestDelayedExchangeFollowsAnAlternateExchangeThatAPolicySets(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	declareDelayed(channel, "later")
	channel.DeclareExchange(client.Exchange{Name: "between", Type: "direct", Durable: true})
	harness.Check(t, channel.ExchangeBind("between", "", "later", false, nil))
	channel.Bind(channel.Declare(client.Queue{Name: "orders", Durable: true, Arguments: factor(3)}), "amq.fanout", "")
	harness.Check(t, putPolicyOn(t, node, "rest", `{"pattern": "^between$", "definition": {"alternate-exchange": "amq.fanout"}}`))
	node.AwaitQueue("amq.delayed.later", "a factor of 3", func(queue schema.Queue) bool { return queue.ReplicationFactor == 3 })
}

func TestMessagePastALimitThatNobodyChoseIsSetAside(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	// The policy matches the queue that they go to as well, and must not delete them there.
	harness.Check(t, putPolicyOn(t, node, "limit", `{"pattern": "classic$", "definition": {"delivery-limit": 2}}`))
	client.Open(t, node.URL()).Declare(client.Queue{Name: "full", Durable: true, Arguments: amqp091.Table{"x-max-length": int32(0), "x-overflow": "reject-publish"}})
	for name, test := range map[string]struct {
		arguments  amqp091.Table
		deliveries int
		kept       bool
	}{
		"quorum":               {amqp091.Table{"x-queue-type": "quorum"}, 21, true},
		"no-such-exchange":     {amqp091.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "missing"}, 21, true},
		"circle":               {amqp091.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": ""}, 21, true},
		"refused":              {amqp091.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "full"}, 21, true},
		"classic":              {nil, 3, true},
		"chosen-for-a-quorum":  {amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": int32(1)}, 2, false},
		"chosen-for-a-classic": {amqp091.Table{"x-delivery-limit": int32(1)}, 2, false},
	} {
		t.Run(name, func(t *testing.T) {
			channel, aside := client.Open(t, node.URL()), "amq.set-aside."+name
			channel.Declare(client.Queue{Name: name, Durable: true, Arguments: test.arguments})
			channel.Send("", name, "poison")
			for range test.deliveries {
				harness.Check(t, channel.Take(name, "poison").Reject(true))
			}
			if channel.ExpectReady(name, 0); !test.kept {
				channel.Connection.ExpectNoQueue(aside)
				return
			}
			node.AwaitLog("are set aside", "into="+aside)
			node.AwaitDepth(aside, 1, 0)
			for range 25 {
				harness.Check(t, channel.Take(aside, "poison").Reject(true))
			}
			client.ExpectDeaths(t, channel.Take(aside, "poison"), client.Death(name, "delivery_limit", 1))
		})
	}
}

func TestConsumerOfAHigherPriorityTakesOverOnceTheActiveOneHasSettled(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	queue := declareOn(t, cluster, cluster.Nodes[0], "orders", amqp091.Table{"x-queue-type": "quorum", "x-single-active-consumer": true})
	queue.observer = cluster.Nodes[1]
	subscribe := func(priority int32) *client.Consumer {
		return client.Open(t, queue.observer.URL()).SubscribeWith(client.Subscription{Queue: queue.name, Arguments: amqp091.Table{"x-priority": priority}})
	}
	channel, low := client.Open(t, queue.observer.URL()), subscribe(0)
	channel.Send("", queue.name, "first")
	held := low.Expect("first")[0]
	middle, high := subscribe(1), subscribe(2)
	channel.Send("", queue.name, "second")
	channel.ExpectReady(queue.name, 1)

	cluster.Nodes[0].Kill()
	queue.awaitInSync(2, cluster.Nodes[0])
	channel.ExpectReady(queue.name, 1)
	harness.Check(t, held.Ack(false))
	harness.Check(t, high.Expect("second")[0].Ack(false))
	high.Cancel()
	channel.Send("", queue.name, "third")
	middle.Expect("third")
}
