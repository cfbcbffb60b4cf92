package replication_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// promptVerdict has a restarted owner wait only briefly for a copy that does not start.
var promptVerdict = []string{"--lost-after", "2s"}

func TestCopyThatReturnsToARolledBackOwnerHasItsMessagesDelivered(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"still assigned": noRepair, "replaced meanwhile": promptRepair} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			queue := startPair(t, slices.Concat(flags, promptVerdict)...)
			channel := client.Open(t, queue.gateway.URL())
			channel.Send("", queue.name, client.Numbers(0, 10)...)
			restore := queue.owner.Backup()
			channel.Send("", queue.name, client.Numbers(10, 20)...)
			harness.KillAll(queue.cluster.Nodes...)
			restore()

			queue.owner.Launch()
			queue.gateway.Start()
			queue.gateway.AwaitDepth(queue.name, 10, 0)
			channel = client.Open(t, queue.gateway.URL())
			channel.Send("", queue.name, client.Numbers(20, 30)...) // these get the ids of the missing ones
			if name == "replaced meanwhile" {
				queue.gateway.AwaitQueue(queue.name, "the copy being replaced", func(q schema.Queue) bool { return !slices.Contains(q.Members, queue.backup.Name) })
			}

			harness.Equal(t, "awaited", strings.Join(queue.gateway.Queue(queue.name).Awaited, " "), queue.backup.Name)
			output, status := queue.gateway.Command("node", "forget", queue.backup.Name)
			harness.Equal(t, "status of a forget that says "+output, status, 1)

			queue.backup.Start()
			queue.gateway.AwaitDepth(queue.name, 30, 0)
			queue.awaitInSync(2)
			served := channel.ExpectContents(queue.name, slices.Concat(client.Numbers(0, 10), client.Numbers(20, 30), client.Numbers(10, 20))...)
			harness.Equal(t, "redelivered", client.Flags(slices.Concat(served[:10], served[20:])), strings.Repeat("R", 20))
		})
	}
}

func TestCopiesWithDifferentJournalBatchesDamagedLoseNothing(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	bodies := sendApart(client.Open(t, queue.gateway.URL()), queue.name)
	harness.KillAll(queue.cluster.Nodes...)
	queue.owner.FlipBit("journal-", client.Label(1))
	queue.backup.FlipBit("journal-", client.Label(damaged))

	queue.cluster.Start()
	queue.awaitInSync(2)
	served := map[string]bool{}
	for _, delivery := range client.Open(t, queue.gateway.URL()).Drain(queue.name) {
		served[string(delivery.Body)] = delivery.Redelivered
	}
	for i, body := range bodies {
		harness.Equal(t, client.Label(i)+" is delivered, and flagged", served[body], true)
	}
}

func TestIdleQueueComparesItsCopiesBeforeOneIsDeleted(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	restored, other := cluster.Nodes[0], cluster.Nodes[1]
	channel, names := client.Open(t, other.URL()), client.Numbers(0, 12)
	for _, name := range names {
		channel.Declare(client.Queue{Name: name, Durable: true, Arguments: factor(2)})
		channel.Send("", name, "first")
	}
	restore := restored.Backup()
	for _, name := range names {
		channel.Send("", name, "second")
	}
	harness.KillAll(cluster.Nodes...)
	restore()

	cluster.Start()
	harness.Check(t, putPolicyOn(t, other, "one", `{"pattern": "", "definition": {"replication-factor": 1}}`))
	channel = client.Open(t, other.URL())
	for _, name := range names {
		other.AwaitQueue(name, "one copy", func(queue schema.Queue) bool { return len(queue.Members) == 1 })
		channel.Subscribe(name).Expect("first", "second")
	}
}
