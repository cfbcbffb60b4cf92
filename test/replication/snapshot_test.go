package replication_test

import (
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// A file-system snapshot of a running node is older than its last run too, but has that run's registration.
func TestRestoredSnapshotOfARunningCopyLosesNothing(t *testing.T) {
	t.Parallel()
	queue := startPair(t, append([]string{"--suspect-after", never, "--lost-after", never}, noRepair...)...)
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, client.Numbers(0, 10)...)
	restore := queue.backup.Backup()
	channel.Send("", queue.name, client.Numbers(10, 20)...)
	queue.backup.Freeze()
	harness.KillAll(queue.owner, queue.backup)
	restore()
	queue.backup.Start()
	queue.cluster.Start()
	queue.awaitInSync(2)
	client.Open(t, queue.gateway.URL()).ExpectContents(queue.name, client.Numbers(0, 20)...)
}
