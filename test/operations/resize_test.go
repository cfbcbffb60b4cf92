package operations_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

const balanced = "The cluster is balanced: there is nothing to move.\n"

// expectEven requires that no node owns, or stores, two queues more than another.
func expectEven(t *testing.T, via *harness.Node) {
	t.Helper()
	var owned, copies []int
	for _, member := range via.Members() {
		owned, copies = append(owned, member.Queues), append(copies, member.Copies)
	}
	if slices.Max(owned)-slices.Min(owned) > 1 || slices.Max(copies)-slices.Min(copies) > 1 {
		t.Fatalf("the nodes own %v and store %v:\n%s", owned, copies, layout(via))
	}
}

func isCopying(queue schema.Queue) bool { return len(queue.Members) > len(queue.Online) }

func TestLoadedClusterGrowsToFiveAndShrinksToThree(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	n1, bodies := cluster.Nodes[0], backlog(128)
	idle := slices.Concat(declareMany(t, n1, "idle-single", 8, nil, bodies...), declareMany(t, n1, "idle-pair", 7, factor(2), bodies...))
	var flows []*traffic.Flow
	for i, copies := range []int{1, 1, 2, 2, all} {
		name := fmt.Sprint("busy-", i)
		declare(t, n1, name, factor(copies))
		flows = append(flows, traffic.Start(t, name, n1.URL(), cluster.Nodes[2].URL()))
	}

	cluster.Add()
	n5 := cluster.Add()
	awaitWell(t, n1)
	expect(t, begin(n5, "cluster rebalance"), 0, "VHOST…n5…moves, … to copy.\n…100%…")
	expectEven(t, n1)
	expect(t, begin(n1, "cluster rebalance"), 0, balanced)
	for _, flow := range flows {
		flow.AwaitProgress()
	}
	expect(t, begin(n1, "cluster rebalance"), 0, balanced)

	// One founder goes, and one newcomer stays.
	for _, node := range []*harness.Node{cluster.Nodes[1], n5} {
		run(t, n1, "node drain "+node.Name)
		node.Stop()
		run(t, n1, "node forget "+node.Name)
		leave(cluster, node)
		harness.Equal(t, "copies on the disk of "+node.Name, storedCopies(t, node), 0)
	}
	cluster.AwaitSettled()
	awaitWell(t, n1)
	for _, flow := range flows {
		flow.Stop()
	}
	for _, flow := range flows {
		flow.FinishUndisturbed()
		flow.ExpectNoRedelivery()
	}
	expectFresh(t, expectContents(t, n1, idle, bodies))
	expectNoStrayCopies(t, cluster)
}

func TestRebalanceCanBePlannedCancelledAndLeftToItself(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1, calm...)
	n1, bodies := cluster.Nodes[0], backlog(256)
	restart(n1, crawl...)
	queues := declareMany(t, n1, "orders", 6, nil, bodies...)
	n2 := cluster.Add()
	before := layout(n1)

	expect(t, begin(n1, "cluster rebalance --dry-run"), 0, "VHOST…copy and owner…3 moves, … to copy.\n")
	harness.Equal(t, "layout after a dry run", layout(n1), before)

	interrupt := func() {
		command := begin(n2, "cluster rebalance")
		harness.Eventually(t, func() error {
			if !slices.ContainsFunc(n2.Queues(), isCopying) {
				return fmt.Errorf("nothing is being copied:\n%s", layout(n2))
			}
			return nil
		})
		command.Interrupt()
		expect(t, command, 1, "…the rebalance carries on in the cluster\n")
		harness.Equal(t, "moves", len(moves(n2)), 3)
	}
	interrupt()
	expect(t, begin(n1, "cluster rebalance --dry-run"), 0, "Still under way, and taken as done: 3 moves.\nOtherwise there is nothing to move.\n")
	run(t, n1, "cluster rebalance --cancel")
	for _, queue := range queues {
		awaitSettled(cluster, n1, queue, 1)
	}
	harness.Equal(t, "layout after cancelling", layout(n1), before)

	interrupt()
	n1.Kill()
	n1.Flags = append(n1.Flags, "--move-rate", "0")
	n1.Start()
	awaitNoMoves(t, n2)
	expectEven(t, n2)

	cluster.Add()
	harness.Equal(t, "status", n2.Post("/api/rebalance/queues", "").Status, 204)
	awaitNoMoves(t, n2)
	expectEven(t, n2)
	expectFresh(t, expectContents(t, n2, queues, bodies))
}

func TestRebalanceEvensOutBytesWhereCountsAreEven(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2, calm...)
	n1, n2, bodies := cluster.Nodes[0], cluster.Nodes[1], backlog(6<<10)
	heavy := declareMany(t, n1, "heavy", 4, local(nil), bodies...)
	declareMany(t, n2, "light", 4, local(nil))
	run(t, n1, "cluster rebalance")
	expectEven(t, n1)
	moved := slices.DeleteFunc(heavy, func(queue string) bool { return n1.Queue(queue).Node == n1.Name })
	harness.Equal(t, "heavy queues on n2 in\n"+layout(n1), len(moved), 2)
	expect(t, begin(n1, "cluster rebalance"), 0, balanced)
}

func TestRebalanceFailsIfItsMovesAreCancelledOrGivenUp(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, append([]string{"--urgent-repair-after", "500ms"}, crawl...)...)
	n1 := cluster.Nodes[0]
	declareMany(t, n1, "orders", 3, local(nil), backlog(512)...)
	for _, hinder := range []func(){
		func() { run(t, n1, "cluster rebalance --cancel") },
		func() {
			cluster.Nodes[2].Kill()
			for _, move := range moves(n1) {
				if move.To == "n2" {
					run(t, n1, "queue move "+move.Name+" --cancel")
				}
			}
		},
	} {
		command := begin(n1, "cluster rebalance")
		harness.Eventually(t, func() error {
			if started := slices.DeleteFunc(n1.Queues(), func(q schema.Queue) bool { return !isCopying(q) }); len(started) != 2 {
				return fmt.Errorf("want two copies on their way:\n%s", layout(n1))
			}
			return nil
		})
		hinder()
		if output := expect(t, command, 1, `…not where the plan puts them: "orders-…" in vhost "/", "orders-…" in vhost "/"; …`); strings.Contains(output, "100%") {
			t.Fatalf("the bar is full: %s", output)
		}
	}
}

func TestRebalanceNamesTheNodesThatItLeavesOut(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1, calm...)
	n1 := cluster.Nodes[0]
	declareMany(t, n1, "orders", 4, nil)
	cluster.Add(full...)
	expect(t, begin(n1, "cluster rebalance"), 0, "Left out: n2 (short of disk).\nOtherwise there is nothing to move.\n")
}
