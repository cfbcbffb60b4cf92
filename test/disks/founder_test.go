package disks_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// cutCatalogs ends both files in the first batch that has some text.
func cutCatalogs(t *testing.T, node *harness.Node, text string) {
	t.Helper()
	for _, path := range files(t, node, "catalog.*") {
		harness.Check(t, os.Truncate(path, int64(bytes.Index(read(t, path), []byte(text)))))
	}
}

func TestFounderWhoseCatalogHasLostTheOthersWaitsForThem(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3, noRepair...)
	founder, others := cluster.Nodes[0], cluster.Nodes[1:]
	founder.Join = nil
	founder.Start()
	cluster.Start()
	declareOn(t, founder, "own", 1)
	declareOn(t, others[0], orders, 3)
	channel := client.Open(t, others[0].URL())
	channel.Send("", "own", "0", "1")
	channel.Send("", orders, "0", "1")
	channel.Connection.Finish()
	harness.KillAll(cluster.Nodes...)
	cutCatalogs(t, founder, `"n2"`)
	expectCheck(t, founder, 1, "…only once it has caught up…warren cluster recover…")

	address, secret := founder.ClusterAddress, founder.Secret
	founder.ClusterAddress, founder.Secret = "", ""
	expectRefusal(t, founder, "start it with --cluster", "warren cluster recover")
	founder.ClusterAddress, founder.Secret = address, secret

	// Alone, it has every chance to elect itself.
	founder.Launch()
	founder.AwaitLog("no vote", "warren cluster recover")
	founder.AwaitClusterPort()
	cluster.Start()
	founder.AwaitReady()
	awaitInSync(founder, orders, 3)
	channel = client.Open(t, founder.URL())
	channel.Connection.AwaitUp("own", founder.Name)
	channel.ExpectContents("own", "0", "1")
	channel.ExpectContents(orders, "0", "1")
	founder.AwaitSamples("/metrics", harness.Samples{lossMetric: 0})
}

func TestOnlyNodeWithAClusterPortIsRecoveredByHand(t *testing.T) {
	t.Parallel()
	for name, waited := range map[string]bool{"at once": false, "after it has waited": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.NewCluster(t, 1).Nodes[0]
			node.Join = nil
			node.Start()
			declareOn(t, node, orders, 1)
			declareOn(t, node, "latest", 1)
			client.Open(t, node.URL()).Send("", orders, "0", "1")
			node.Kill()
			if cutCatalogs(t, node, `"latest"`); waited {
				node.Launch()
				node.AwaitLog("no vote", "warren cluster recover")
				node.AwaitClusterPort()
				node.Kill()
			}
			output, status := node.Command("cluster", "recover", "--data-dir", node.DataDirectory)
			harness.Equal(t, "status of "+output, status, 0)
			node.Start()
			channel := client.Open(t, node.URL())
			channel.Connection.AwaitUp(orders, node.Name)
			channel.ExpectContents(orders, "0", "1")
		})
	}
}
