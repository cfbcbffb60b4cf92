package replication_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// expectCopies requires that a queue's messages reach that many disks and no more.
func expectCopies(t *testing.T, queue *replicated, count int) {
	t.Helper()
	copies, body := queue.awaitInSync(count), client.Name("payload")
	client.Open(t, queue.observer.URL()).Send("", queue.name, body)
	harness.Equal(t, "members of "+queue.name, len(queue.observer.Queue(queue.name).Members), count)
	harness.Equal(t, "disks with the message of "+queue.name, queue.cluster.Holders(body), names(copies))
}

func TestArgumentsChooseTheFactor(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5)
	for i, queue := range []struct {
		arguments amqp091.Table
		kind      string
		copies    int
	}{
		{nil, "classic", 1},
		{factor(4), "classic", 4},
		{amqp091.Table{"x-queue-type": "quorum"}, "quorum", 3},
		{amqp091.Table{"x-queue-type": "quorum", "x-quorum-initial-group-size": int8(2)}, "quorum", 2},
		{amqp091.Table{"x-queue-type": "quorum", "x-quorum-initial-group-size": int64(5)}, "quorum", 5},
	} {
		declared := declareOn(t, cluster, cluster.Nodes[i], fmt.Sprint("queue-", i), queue.arguments)
		expectCopies(t, declared, queue.copies)
		harness.Equal(t, "type of "+declared.name, declared.observer.Queue(declared.name).Type, queue.kind)
	}
}

func TestBadReplicationArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	connection := client.Dial(t, harness.StartNode(t).URL())
	expectRefusal := func(queue client.Queue, text string) {
		t.Helper()
		channel := connection.Open()
		channel.ExpectClose(channel.TryDeclare(queue), codec.PreconditionFailed, text)
	}
	for _, argument := range []string{"x-replication-factor", "x-min-copies", "x-quorum-initial-group-size"} {
		for _, value := range []any{int32(0), int32(-1), "two"} {
			expectRefusal(client.Queue{Name: "q", Durable: true, Arguments: amqp091.Table{"x-queue-type": "quorum", argument: value}},
				"invalid arg '"+argument+"' for "+client.QueueText("q")+": …")
		}
	}
	quorum := amqp091.Table{"x-queue-type": "quorum"}
	expectRefusal(client.Queue{Name: "q", Arguments: quorum}, "invalid property 'non-durable' for "+client.QueueText("q"))
	expectRefusal(client.Queue{Name: "q", Durable: true, Exclusive: true, Arguments: quorum}, "invalid property 'exclusive-owner' for "+client.QueueText("q"))

	connection.Open().Declare(client.Queue{Name: "q", Durable: true, Arguments: factor(2)})
	expectRefusal(client.Queue{Name: "q", Durable: true, Arguments: factor(3)}, "inequivalent arg 'x-replication-factor' for …")
}

func TestFactorAboveTheNodeCountMeansEveryNodeAsItJoins(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1, promptRepair...)
	founder := cluster.Node("n1")
	queue := declareOn(t, cluster, founder, "everywhere", factor(9))
	client.Open(t, founder.URL()).Send("", queue.name, "early payload")
	for size := 2; size <= 3; size++ {
		cluster.Add()
		expectCopies(t, queue, size)
	}
	harness.Equal(t, "disks with the first message", cluster.Holders("early payload"), "n1 n2 n3")
}

func TestConfiguredFactorIsForQueuesThatNameNone(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--default-replication-factor", "2")
	expectCopies(t, declareOn(t, cluster, cluster.Node("n1"), "default", nil), 2)
	expectCopies(t, declareOn(t, cluster, cluster.Node("n2"), "single", factor(1)), 1)
	exclusive := client.Open(t, cluster.Node("n3").URL()).Declare(client.Queue{Durable: true, Exclusive: true})
	harness.Equal(t, "members of an exclusive queue", strings.Join(cluster.Node("n1").Queue(exclusive).Members, " "), "n3")
}

func TestWitnessLetsTwoNodesFailOverAndHoldsNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3, promptRepair...)
	owner, survivor, witness := cluster.Node("n1"), cluster.Node("n2"), cluster.Node("n3")
	witness.Flags = append(witness.Flags, "--witness")
	cluster.Start()
	queue := declareOn(t, cluster, owner, "orders", factor(3))
	queue.observer = survivor
	expectCopies(t, queue, 2)
	channel := client.Open(t, survivor.URL())
	harness.Equal(t, "messages before the traffic", len(channel.Drain(queue.name)), 1)
	declareFilled(channel, 6, 1)
	flow := traffic.Start(t, queue.name, survivor.URL(), survivor.URL())

	owner.Kill()
	queue.awaitInSync(1, owner)
	flow.FinishUndisturbed()
	for _, described := range survivor.Queues() {
		if slices.Contains(described.Members, witness.Name) {
			t.Errorf("the witness was given a copy: %+v", described)
		}
	}
	harness.Equal(t, "messages on the witness's disk", witness.DiskHolds(traffic.Marker), false)
}
