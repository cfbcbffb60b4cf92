package replication_test

import (
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestRestoredCopyIsNotTrustedThoughTheCatalogHasItInSync(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"owner", "copy"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			queue := startPair(t, noRepair...)
			restored, whole := queue.backup, queue.owner
			restore := backUp(t, queue)
			if role == "owner" {
				queue.bounce()
				harness.Equal(t, "owner", queue.awaitInSync(2)[0].Name, restored.Name)
			}
			client.Open(t, queue.gateway.URL()).Send("", queue.name, client.Numbers(10, 20)...)
			// All at once, so that nobody is dropped from the in-sync set.
			harness.KillAll(queue.cluster.Nodes...)

			restore()
			queue.gateway.Launch()
			restored.Launch()
			// With its forgotten votes, these two could elect a leader that lacks committed entries.
			restored.AwaitLog("it has no vote")
			harness.Equal(t, "ready without the third node", restored.Ready() || queue.gateway.Ready(), false)

			whole.Start()
			restored.AwaitReady()
			queue.gateway.AwaitReady()
			channel := client.Open(t, queue.gateway.URL())
			restored.AwaitLog("are not trusted")
			queue.awaitInSync(2)
			whole.Kill()
			channel.ExpectContents(queue.name, client.Numbers(0, 20)...)
		})
	}
}
