package operations_test

import (
	"os"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// copyOf stops a cluster, and prepares a copy of its first nodes, with new addresses and the same secret.
func copyOf(t *testing.T, original *harness.Cluster, count int, flags ...string) *harness.Cluster {
	t.Helper()
	for _, node := range original.Nodes {
		node.Stop()
	}
	copied := harness.NewCluster(t, count, flags...)
	for i, node := range copied.Nodes {
		node.Secret = original.Nodes[i].Secret
		harness.Check(t, os.CopyFS(node.DataDirectory, os.DirFS(original.Nodes[i].DataDirectory)))
	}
	return copied
}

// watch puts traffic on a cluster. The function that it returns requires that no node has noticed anything since.
func watch(t *testing.T, cluster *harness.Cluster) (expectUndisturbed func()) {
	t.Helper()
	first, last := cluster.Nodes[0], cluster.Nodes[len(cluster.Nodes)-1]
	declare(t, first, "watched", factor(all))
	awaitWell(t, first)
	flow, logged := traffic.Start(t, "watched", first.URL(), last.URL()), map[*harness.Node]int{}
	for _, node := range cluster.Nodes {
		logged[node] = len(node.Log())
	}
	return func() {
		t.Helper()
		flow.FinishUndisturbed()
		flow.ExpectNoRedelivery()
		for _, node := range cluster.Nodes {
			harness.Equal(t, "address of "+node.Name, first.Members()[node.Name].ClusterAddress, node.ClusterAddress)
			if since := node.Log()[logged[node]:]; strings.Contains(since, "level=WARN") || strings.Contains(since, "level=ERROR") || strings.Contains(since, "new leader") {
				t.Errorf("%s has logged:\n%s", node.Name, since)
			}
		}
	}
}

func TestBackupRunsAtNewAddressesBesideItsOriginal(t *testing.T) {
	t.Parallel()
	for _, join := range []string{"all", "the first"} {
		t.Run("joining "+join, func(t *testing.T) {
			t.Parallel()
			original, bodies := harness.StartCluster(t, 3, calm...), client.Numbers(0, 10)
			queues := append(declareMany(t, original.Nodes[0], "single", 3, nil, bodies...), declareMany(t, original.Nodes[0], "pair", 3, factor(2), bodies...)...)
			restored := copyOf(t, original, 3)
			if join == "the first" {
				for _, node := range restored.Nodes[1:] {
					node.Join = node.Join[:1]
				}
				restored.Nodes[0].Join = nil
			}
			original.Start()
			expectUndisturbed := watch(t, original)

			restored.Start()
			awaitWell(t, restored.Nodes[0])
			expectContents(t, restored.Nodes[1], queues, bodies)
			declare(t, restored.Nodes[2], "only-in-the-copy", nil)
			restored.Nodes[0].AwaitNoQueue("watched")

			expectUndisturbed()
			original.Nodes[0].AwaitNoQueue("only-in-the-copy")
			expectContents(t, original.Nodes[0], queues, bodies)
		})
	}
}

// The catalog of the copy goes on listing the third node at the original's address.
func TestPartOfABackupLeavesTheOriginalAloneThroughRestartsAndGrowth(t *testing.T) {
	t.Parallel()
	original := harness.StartCluster(t, 3, calm...)
	// The third node is then the only one left of the original, and would follow any leader that dialled it.
	restored, left := copyOf(t, original, 2, "--lost-after", "2s"), original.Nodes[2]
	left.Launch()
	left.AwaitClusterPort()
	start := func(nodes ...*harness.Node) {
		for _, node := range nodes {
			node.Launch()
		}
		for _, node := range nodes {
			node.AwaitReady()
		}
	}
	start(restored.Nodes...)
	harness.KillAll(restored.Nodes...)
	start(restored.Nodes...)

	added := harness.NewNode(t, "n4")
	added.ClusterAddress, added.Secret, added.Join = harness.ReserveAddress(t), left.Secret, restored.Nodes[0].Join
	added.Start()
	restart(added)
	harness.Match(t, "the new node's view", run(t, added, "node list"), "…n3 …lost…")
	harness.Match(t, "the original's readiness", string(left.Request(nil, "/health/ready").Body), "…no link to…n1…n2…")
	if log := left.Log(); strings.Contains(log, "new leader") || left.Ready() {
		t.Fatalf("the original has joined the copy:\n%s", log)
	}
}

func TestCopyOfARunningNodeStaysOutOfItsCluster(t *testing.T) {
	t.Parallel()
	original := harness.StartCluster(t, 3, calm...)
	twin := copyOf(t, original, 1).Nodes[0]
	original.Start()
	expectUndisturbed := watch(t, original)

	twin.Join = original.Nodes[0].Join
	twin.Launch()
	twin.AwaitLog("copy of a node that is running", original.Nodes[0].ClusterAddress)
	twin.Stop()

	twin.Flags = []string{"--advertise", original.Nodes[0].ClusterAddress}
	twin.Launch()
	harness.Equal(t, "exit status", twin.AwaitExit(), 1)
	twin.AwaitLog("node 'n1' is already running at")

	// A recovered node is so far ahead that the others would follow it.
	expect(t, recoverOn(twin), 0, "…only voter…")
	twin.Flags, twin.Join = nil, nil
	twin.Start()
	declare(t, twin, "only-in-the-copy", nil)
	expectUndisturbed()
	original.Nodes[1].AwaitNoQueue("only-in-the-copy")
}

func TestMembersMoveToNewAddressesOneAtATime(t *testing.T) {
	t.Parallel()
	cluster, bodies := harness.StartCluster(t, 3), client.Numbers(0, 10)
	queues := declareMany(t, cluster.Nodes[0], "single", 3, nil, bodies...)
	for i, node := range cluster.Nodes {
		node.Stop()
		// Without --join, and with one that names a single member.
		if node.ClusterAddress, node.Join = harness.ReserveAddress(t), nil; i > 0 {
			node.Join = []string{cluster.Nodes[i-1].ClusterAddress}
		}
		cluster.Start()
		awaitWell(t, node)
		members := harness.Get[[]schema.Node](cluster.Others(node)[0], "/api/nodes")
		harness.Equal(t, "address of "+node.Name, members[i].ClusterAddress, node.ClusterAddress)
	}
	expectContents(t, cluster.Nodes[0], queues, bodies)
}

func TestDirectoryThatANodeHasMovedFromIsRefusedAtItsOldAddress(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	moved, left := cluster.Nodes[0], copyOf(t, cluster, 1).Nodes[0]
	left.ClusterAddress, moved.ClusterAddress, left.Join = moved.ClusterAddress, left.ClusterAddress, moved.Join
	cluster.Start()
	expectUndisturbed := watch(t, cluster)
	left.Launch()
	left.AwaitLog("level=ERROR", "already running at "+moved.ClusterAddress)
	expectUndisturbed()
}

func TestNodeThatHasMovedAwayFromItsClusterSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	moved := copyOf(t, cluster, 3).Nodes[0]
	moved.Launch()
	moved.AwaitLog("address has changed", "--join", cluster.Nodes[0].ClusterAddress)
	moved.AwaitLog("not serving yet", "no link to n2", "n3")
}

func TestReplacedNodeGivesUpItsMessagesOnItsOwn(t *testing.T) {
	t.Parallel()
	cluster, bodies := harness.StartCluster(t, 3, calm...), client.Numbers(0, 10)
	replaced := cluster.Nodes[2]
	declareOn(t, replaced, "single", nil, bodies...)
	replaced.Kill()
	cluster.Nodes[0].AwaitState(replaced, "lost")
	found := harness.NewNode(t, replaced.Name)
	found.DataDirectory, replaced.DataDirectory = replaced.DataDirectory, found.DataDirectory
	cluster.Start()

	expect(t, recoverOn(found), 0, "…only voter…")
	found.ClusterAddress, found.Secret = harness.ReserveAddress(t), replaced.Secret
	found.Join = []string{found.ClusterAddress}
	found.Start()
	expectContents(t, found, []string{"single"}, bodies)
	cluster.AwaitSettled()
}
