package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// smallBudget gives clients 32 MiB, and lets no verdict or time-out end a wait.
var smallBudget = []string{"--memory-limit", "256MiB", "--owner-timeout", never, "--lost-after", never}

func TestPublishesThatWaitForAFrozenNodeHoldUpNoOtherConnection(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, smallBudget...)
	frozen := cluster.Follower()
	gateway := cluster.Others(frozen)[0]
	stuck, healthy := durableOn(t, frozen, "stuck").Name, durableOn(t, gateway, "healthy").Name
	frozen.Freeze()
	var publishers []*client.Channel
	for i := range 30 {
		publisher := client.Open(t, gateway.URL())
		publishers = append(publishers, publisher)
		go func() {
			message := client.Persistent(strings.Repeat("x", 128<<10<<(5*(i%2))))
			for publisher.Publish("", stuck, false, false, message) == nil { // until the connection is dropped
			}
		}()
	}
	for _, publisher := range publishers {
		harness.Await(t, "connection.blocked", publisher.Connection.Blocked)
	}

	bystander, large := client.Open(t, gateway.URL()), client.Large(3, 4<<20)
	bystander.Send("", healthy, large...)
	bystander.ExpectContents(healthy, large...)
	for _, publisher := range publishers {
		publisher.Connection.Drop()
	}
}

func commit(channel *client.Channel, exchange, key string, bodies []string) error {
	for _, body := range bodies {
		if err := channel.Publish(exchange, key, false, false, client.Persistent(body)); err != nil {
			return err
		}
	}
	return channel.TxCommit()
}

func TestCommitsForAFullDiskStayWithinTheBudgetAndLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2, smallBudget...)
	gateway, full := cluster.Node("n1"), cluster.Node("n2")
	stuck, healthy := durableOn(t, full, "stuck").Name, durableOn(t, gateway, "healthy").Name
	full.Stop()
	full.Flags = append(full.Flags, "--disk-free-limit", "900TB")
	full.Start()
	client.Dial(t, gateway.URL()).AwaitUp(stuck, full.Name)

	bodies, results := client.Large(50, 1<<20), make(chan error, 6)
	for range cap(results) {
		connection := client.Dial(t, gateway.URL())
		channel := connection.Transact()
		go func() { results <- commit(channel, "", stuck, bodies) }()
		harness.Await(t, "connection.blocked", connection.Blocked)
		t.Cleanup(connection.Drop)
	}
	harness.Check(t, commit(client.Dial(t, gateway.URL()).Transact(), "", healthy, bodies[:10]))
	harness.Equal(t, "commits that have ended", len(results), 0)
	harness.Equal(t, "over the memory limit", strings.Contains(gateway.Log(), "memory is above the limit"), false)
}

// bindMany declares queues that are not durable, on many channels so that they share their syncs.
func bindMany(t *testing.T, node *harness.Node, count int) {
	t.Helper()
	const callers = 50
	connection, results := client.Dial(t, node.URL()), make(chan error, callers)
	for first := range callers {
		channel := connection.Open()
		go func() {
			var err error
			for i := first; i < count && err == nil; i += callers {
				if err = channel.TryDeclare(client.Queue{Name: fmt.Sprint("q", i)}); err == nil {
					err = channel.QueueBind(fmt.Sprint("q", i), "", "amq.fanout", false, nil)
				}
			}
			results <- err
		}()
	}
	for range callers {
		harness.Check(t, harness.Await(t, "declares", results))
	}
}

func TestWideFanoutKeepsItsPlaceAmongTheChannelsOtherFrames(t *testing.T) {
	t.Parallel()
	const queues = 2500
	node, last := harness.StartNode(t), fmt.Sprint("q", queues-1)
	bindMany(t, node, queues)
	channel := client.Open(t, node.URL())
	waiting := channel.Post("amq.fanout", "", client.Numbers(0, 20)...)
	waiting = append(waiting, channel.Post("", last, "20")...)
	waiting = append(waiting, channel.Post("amq.fanout", "", "21")...)
	channel.ExpectReady(last, 22)
	channel.ExpectAcks(waiting)
	channel.ExpectContents(last, client.Numbers(0, 22)...)

	// A client that goes at once has still asked for all of it.
	hasty := client.Dial(t, node.URL())
	harness.Check(t, hasty.Open().Publish("amq.fanout", "", false, false, amqp091.Publishing{Body: []byte("parting")}))
	hasty.Drop()
	channel.Subscribe(last).Expect("parting")
}

func TestCommitToAFanoutStaysWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	node, bodies := harness.StartNode(t, "--memory-limit", "128MiB"), client.Large(3000, 1000)
	bindMany(t, node, 100)
	harness.Check(t, commit(client.Dial(t, node.URL()).Transact(), "amq.fanout", "", bodies))
	node.AwaitDepth("q99", uint64(len(bodies)), 0)
	harness.Equal(t, "over the memory limit", strings.Contains(node.Log(), "memory is above the limit"), false)
}

func TestDeadLettersForAFrozenNodeStayWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const sources = 60
	cluster := harness.StartCluster(t, 3, smallBudget...)
	frozen := cluster.Follower()
	gateway := cluster.Others(frozen)[0]
	dead, channel := durableOn(t, frozen, "dead").Name, client.Open(t, gateway.URL())
	arguments := amqp091.Table{"x-queue-leader-locator": "client-local", "x-max-length": int32(0), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead}
	for i := range sources {
		channel.Bind(channel.Declare(client.Queue{Name: fmt.Sprint("q", i), Durable: true, Arguments: arguments}), "amq.fanout", "")
	}
	frozen.Freeze()
	channel.Send("amq.fanout", "", strings.Repeat("x", 4<<20))
	frozen.Thaw()
	gateway.AwaitDepth(dead, sources, 0)
	harness.Equal(t, "over the memory limit", strings.Contains(gateway.Log(), "memory is above the limit"), false)
}
