package replication_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// strandQueue leaves a queue of 20 confirmed messages with only a copy that
// fell out of sync after the first 10.
func strandQueue(t *testing.T) (pair, *client.Channel) {
	t.Helper()
	queue := startPair(t, noRepair...)
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, client.Numbers(0, 10)...)
	queue.backup.Kill()
	channel.Send("", queue.name, client.Numbers(10, 20)...)
	queue.owner.Kill()
	queue.backup.Start()
	queue.gateway.AwaitState(queue.owner, "lost")
	queue.gateway.AwaitState(queue.backup, "running")
	channel.Connection.ExpectDown(queue.name, queue.owner.Name)
	return queue, channel
}

func TestStaleCopyTakesOverOnlyIfTheLossIsAccepted(t *testing.T) {
	t.Parallel()
	queue, channel := strandQueue(t)
	output, status := queue.gateway.Command("queue", "promote", queue.name)
	harness.Equal(t, "exit status", status, 1)
	harness.Match(t, "refusal", output, "…--accept-loss…")
	channel.Connection.ExpectDown(queue.name, queue.owner.Name)
	harness.Equal(t, "acked", channel.Offer("", queue.name, false, client.Persistent("refused")), false)

	queue.cluster.Start()
	queue.awaitInSync(2)
	channel.ExpectContents(queue.name, client.Numbers(0, 20)...)
}

func TestPromotedCopyServesWhatItHasAndTheOldOwnerFollowsIt(t *testing.T) {
	t.Parallel()
	queue, channel := strandQueue(t)
	output, status := queue.gateway.Command("queue", "promote", queue.name, "--accept-loss")
	if status != 0 || !strings.Contains(output, queue.backup.Name) || !strings.Contains(output, "lost") {
		t.Fatalf("want success, the new owner and what may be lost; got status %d and %q", status, output)
	}
	channel.ExpectReady(queue.name, 10)
	channel.Send("", queue.name, "after")

	// The old owner gives up the ten that only it had, and takes the new history.
	queue.cluster.Start()
	queue.awaitInSync(2)
	queue.backup.Kill()
	channel.ExpectContents(queue.name, append(client.Numbers(0, 10), "after")...)
}
