package replication_test

import (
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// backUp saves the second copy's directory when the queue has messages 0 to 9.
func backUp(t *testing.T, queue pair) (restore func()) {
	t.Helper()
	client.Open(t, queue.gateway.URL()).Send("", queue.name, client.Numbers(0, 10)...)
	queue.backup.Stop()
	restore = queue.backup.Backup()
	queue.cluster.Start()
	queue.awaitInSync(2)
	return restore
}

func TestMemberRestoredFromABackupCatchesUpWithARunningCluster(t *testing.T) {
	t.Parallel()
	// The leader stays, and so counts on Raft entries that the restored node no longer has.
	cluster := harness.StartCluster(t, 3, noRepair...)
	queue := newPair(t, cluster, cluster.Leader(), factor(2))
	restore := backUp(t, queue)
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, client.Numbers(10, 20)...)
	later := declareOn(t, cluster, queue.gateway, "declared later", nil)
	queue.backup.Stop()

	restore()
	cluster.Start()
	queue.backup.AwaitLog("data directory is older")
	client.Open(t, queue.backup.URL()).Send("", later.name, "through the restored node")
	queue.awaitInSync(2)
	queue.owner.Kill()
	channel.ExpectContents(queue.name, client.Numbers(0, 20)...)
}
