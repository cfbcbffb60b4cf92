package replication_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// holdingQueue declares a queue of two copies on five nodes, and returns those that have one, the owner first.
func holdingQueue(t *testing.T) (cluster *harness.Cluster, copies []*harness.Node) {
	t.Helper()
	t.Parallel()
	cluster = harness.StartCluster(t, 5, "--repair-after", "10m", "--urgent-repair-after", "10m")
	client.Open(t, cluster.Nodes[0].URL()).Declare(client.Queue{Name: "orders", Durable: true, Arguments: amqp091.Table{"x-replication-factor": 2, "x-when-down": "hold"}})
	queue := cluster.Nodes[0].Queue("orders")
	backup := slices.DeleteFunc(queue.Members, func(name string) bool { return name == queue.Node })[0]
	return cluster, []*harness.Node{cluster.Node(queue.Node), cluster.Node(backup)}
}

func awaitHeld(observer *harness.Node, count int) {
	observer.AwaitQueue("orders", fmt.Sprint(count, " held"), func(queue schema.Queue) bool { return queue.Held == count })
}

func TestAConfirmedHeldPublishIsOnAsManyDisksAsTheFactor(t *testing.T) {
	for _, holderSurvives := range []bool{true, false} {
		t.Run(fmt.Sprint("holder survives ", holderSurvives), func(t *testing.T) {
			cluster, copies := holdingQueue(t)
			others, bodies := cluster.Others(copies...), client.Large(200, 100)
			harness.KillAll(copies...)
			client.Open(t, others[0].URL()).Send("", "orders", bodies...)
			disks := slices.DeleteFunc(slices.Clone(others), func(node *harness.Node) bool { return !node.DiskHolds(bodies[199]) })
			harness.Equal(t, "disks", len(disks), 2)
			if awaitHeld(others[1], 200); !holderSurvives {
				others[0].Kill()
			}
			for _, node := range copies {
				node.Launch()
			}
			others[1].AwaitDepth("orders", 200, 0)
			awaitHeld(others[1], 0)
			client.Open(t, others[1].URL()).ExpectContents("orders", bodies...)
		})
	}
}

func TestAPublishThatTooFewNodesCouldHoldIsNacked(t *testing.T) {
	cluster, copies := holdingQueue(t)
	others := cluster.Others(copies...)
	harness.KillAll(copies...)
	others[0].AwaitQueue("orders", "down", func(queue schema.Queue) bool { return queue.State == schema.QueueDown })
	for _, node := range copies {
		others[0].AwaitState(node, "lost")
	}
	harness.KillAll(others[1:]...)
	others[0].AwaitSamples("/metrics", harness.Samples{"rabbitmq_unreachable_cluster_peers_count": 4})
	client.Open(t, others[0].URL()).ExpectNack("orders", "one disk is too few")
}

func TestPromotingACopyDeliversTheHeldPublishes(t *testing.T) {
	cluster, copies := holdingQueue(t)
	holder := cluster.Others(copies...)[0]
	channel := client.Open(t, holder.URL())
	channel.Send("", "orders", "before")
	copies[1].Kill()
	holder.AwaitQueue("orders", "one copy", func(queue schema.Queue) bool {
		return slices.ContainsFunc(queue.Copies, func(held schema.Copy) bool { return !held.InSync })
	})
	copies[0].Kill()
	copies[1].Start()
	holder.AwaitState(copies[0], "lost")
	channel.Send("", "orders", "held")
	harness.Check(t, holder.TryCommand(t.Context(), "queue", "promote", "orders", "--accept-loss"))
	holder.AwaitDepth("orders", 2, 0)
	channel.ExpectContents("orders", "before", "held")
}

// The letters go to two queues, of which one is down. So their own queue still has them all when its owner dies.
func TestLettersArriveOnceThroughAFailover(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"dead", "delayed"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, 5)
			channel, source, key := client.Open(t, cluster.Nodes[0].URL()), "mortal", "mortal"
			exchange := client.Exchange{Name: "letters", Type: "fanout", Durable: true}
			if kind == "delayed" {
				source, exchange.Type = "amq.delayed.letters", "x-delayed-message"
				exchange.Arguments = amqp091.Table{"x-delayed-type": "fanout", "x-replication-factor": 3}
			} else {
				channel.Declare(client.Queue{Name: source, Durable: true, Arguments: amqp091.Table{"x-replication-factor": 3, "x-message-ttl": 0, "x-dead-letter-exchange": "letters"}})
			}
			channel.DeclareExchange(exchange)
			record := cluster.Nodes[0].Queue(source)
			spare := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *harness.Node) bool { return slices.Contains(record.Members, node.Name) })
			for i, name := range []string{"up", "down"} {
				channel = client.Open(t, spare[i].URL())
				channel.Bind(channel.Declare(client.Queue{Name: name, Durable: true, Arguments: client.Locator("client-local")}), "letters", "")
			}
			spare[1].Kill()
			channel = client.Open(t, spare[0].URL())
			bodies := client.Numbers(0, 200)
			for _, body := range bodies {
				channel.SendMessage(map[string]string{"delayed": "letters"}[kind], key, client.Headed(body, "x-delay", 1))
			}
			spare[0].AwaitDepth("up", 200, 0)
			cluster.Node(record.Node).Kill()
			spare[1].Start()
			spare[0].AwaitDepth("down", 200, 0)
			channel.SendMessage(map[string]string{"delayed": "letters"}[kind], key, client.Headed("last", "x-delay", 1))
			for _, name := range []string{"up", "down"} {
				channel.Subscribe(name).Expect(append(bodies, "last")...)
			}
		})
	}
}
