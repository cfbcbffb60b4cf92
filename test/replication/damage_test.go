package replication_test

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// damaged is the number of the message that gets the flipped bit.
const damaged = 3

// backlog is more than a node keeps in memory, so its start is read from a
// segment. Each message has a block to itself.
func backlog() []string { return client.Large(112, 256<<10) }

func TestDamagedSegmentOfTheOwnerLosesNothing(t *testing.T) {
	t.Parallel()
	queue, bodies := startPair(t, noRepair...), backlog()
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, bodies...)
	queue.owner.FlipBit("segment-", client.Label(damaged))

	// Unacked, so that the repair has to bring the damaged message back too.
	reader := channel.Connection.Open()
	for _, body := range bodies[:2*damaged] {
		reader.Take(queue.name, body)
	}
	harness.Check(t, reader.Close())
	queue.owner.AwaitLog("level=ERROR", "copy is damaged", "queue="+queue.name)
	queue.backup.AwaitLog("copy is repaired", "copy="+queue.owner.Name)

	queue.awaitInSync(2)
	queue.backup.Kill()
	channel.ExpectContents(queue.name, bodies...)
}

func TestOnlyCopyServesAllButItsDamagedBlock(t *testing.T) {
	t.Parallel()
	node, bodies := harness.StartNode(t), backlog()
	channel := client.Open(t, node.URL())
	queue := channel.Declare(client.Queue{Name: "orders", Durable: true})
	channel.Send("", queue, bodies...)
	node.FlipBit("segment-", client.Label(damaged))

	channel.Subscribe(queue).Expect(slices.Delete(bodies, damaged, damaged+1)...)
	node.AwaitLog("level=ERROR", "damaged, and lost", "queue=orders messages=1 ", "segment-")
}
