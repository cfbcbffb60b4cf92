package replication_test

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// sendApart gives each message its own journal batch. Those after the damaged one show that it is no torn write.
func sendApart(channel *client.Channel, queue string) []string {
	bodies := client.Large(2*damaged, 100)
	for _, body := range bodies {
		channel.Send("", queue, body)
	}
	return bodies
}

func TestDamagedJournalOfEitherCopyLosesNothing(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"owner", "copy"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			queue := startPair(t, noRepair...)
			victim, healthy := queue.owner, queue.backup
			if role == "copy" {
				victim, healthy = healthy, victim
			}
			bodies := sendApart(client.Open(t, queue.gateway.URL()), queue.name)
			// All at once, so that the victim keeps its role in the catalog.
			harness.KillAll(queue.cluster.Nodes...)
			victim.FlipBit("journal-", client.Label(damaged))

			queue.cluster.Start()
			victim.AwaitLog("level=ERROR", "journal is damaged")
			queue.awaitInSync(2)
			healthy.Kill()
			client.Open(t, queue.gateway.URL()).ExpectContents(queue.name, bodies...)
		})
	}
}

func TestOnlyCopyServesAllButItsDamagedJournalBatch(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	queue := channel.Declare(client.Queue{Name: "orders", Durable: true})
	bodies := sendApart(channel, queue)
	node.Stop()
	node.FlipBit("journal-", client.Label(damaged))

	node.Start()
	node.AwaitLog("level=ERROR", "may have lost messages", "journal-")
	served := client.Open(t, node.URL()).ExpectContents(queue, slices.Delete(bodies, damaged, damaged+1)...)
	// The lost batch may have held a delivery mark.
	harness.Equal(t, "redelivered", client.Flags(served), "RRRRR")
}
