package operations_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func startZones(t *testing.T, zones []string, flags ...string) *harness.Cluster {
	t.Helper()
	cluster := harness.NewCluster(t, len(zones), flags...)
	for i, node := range cluster.Nodes {
		node.Flags = append(node.Flags, "--zone", zones[i])
	}
	cluster.Start()
	return cluster
}

// awaitTwoZones waits until every queue has two copies, in sync and in different zones.
func awaitTwoZones(t *testing.T, via *harness.Node) {
	t.Helper()
	harness.Eventually(t, func() error {
		members := via.Members()
		for _, q := range via.Queues() {
			if len(q.Moves) > 0 || len(q.Members) != 2 || len(q.Online) != 2 || members[q.Online[0]].Zone == members[q.Online[1]].Zone {
				return fmt.Errorf("%s is on %v, and in sync on %v", q.Name, q.Members, q.Online)
			}
		}
		return nil
	})
}

func TestCopiesStayInDifferentZones(t *testing.T) {
	t.Parallel()
	cluster := startZones(t, []string{"a", "a", "a", "b", "b"}, "--urgent-repair-after", "500ms")
	n1, n2, n5 := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[4]
	queues := declareMany(t, n1, "orders", 10, factor(2), "kept")
	awaitTwoZones(t, n1)
	harness.Match(t, "nodes", run(t, n1, "node list"), "…ZONE\nn1… a\nn2…n5… b\n")

	declareOn(t, n5, "moved", factor(2))
	move(t, n1, "moved", cluster.Others(awaitSettled(cluster, n1, "moved", 2)...)[0])
	awaitTwoZones(t, n1)
	n5.Kill()
	awaitTwoZones(t, n1)
	cluster.Start()
	run(t, n1, "cluster rebalance")
	awaitTwoZones(t, n1)
	if n1.Members()[n5.Name].Copies == 0 {
		t.Fatalf("the node that came back got nothing:\n%s", layout(n1))
	}
	run(t, n1, "node drain "+n2.Name)
	awaitTwoZones(t, n1)
	expectContents(t, n1, queues, []string{"kept"})
}

func TestNewZonesGetCopiesAndVotes(t *testing.T) {
	t.Parallel()
	cluster := startZones(t, []string{"a", "a", "a", "a", "a"}, calm...)
	n1 := cluster.Nodes[0]
	queues := declareMany(t, n1, "orders", 5, factor(2), "kept")
	cluster.Add("--zone", "b")
	cluster.Add("--zone", "b")
	last := cluster.Add("--zone", "c")
	harness.Eventually(t, func() error {
		votes := map[string]int{}
		for _, member := range last.Members() {
			if member.Role != "learner" {
				votes[member.Zone]++
			}
		}
		if fmt.Sprint(votes) != "map[a:2 b:2 c:1]" {
			return fmt.Errorf("the votes are %v", votes)
		}
		return nil
	})
	run(t, n1, "cluster rebalance")
	awaitTwoZones(t, n1)
	expect(t, begin(n1, "cluster rebalance"), 0, balanced)

	harness.KillAll(cluster.Nodes[:5]...)
	expectContents(t, last, queues, []string{"kept"})
	declare(t, last, "without-zone-a", nil, "works")
}

func TestFullNodeGetsNothingAndBlocksOnlyItsOwnQueues(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, slices.Concat(calm, []string{"--owner-timeout", never})...)
	n1, n2, node := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	declareOn(t, node, "stuck", nil, "before")
	restart(node, full...)
	cluster.AwaitSettled()

	queues := slices.Concat(declareMany(t, node, "balanced", 4, nil, "passes"), declareMany(t, node, "pair", 2, factor(2), "passes"),
		declareMany(t, node, "local", 2, local(nil), "passes"), declareMany(t, node, "random", 6, client.Locator("random"), "passes"))
	refused(t, n1, "queue move pair-0 --to n3", "is short of disk")
	run(t, n1, "cluster rebalance")
	harness.Equal(t, "copies on the full node", n1.Members()[node.Name].Copies, 1)

	publisher := client.Open(t, n1.URL())
	waiting := publisher.Post("", "stuck", "waits")
	expectContents(t, node, queues, []string{"passes"})
	client.Open(t, n1.URL()).Send("", queues[0], "still passes")
	publisher.ExpectUnanswered(waiting)

	// Moving the queue is the way out.
	move(t, n1, "stuck", n2)
	publisher.ExpectAcks(waiting)
	publisher.ExpectContents("stuck", "before", "waits")
}
