package operations_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func TestRollingUpgradeDisturbsOnlyTheClientsOfTheNodeAtHand(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	bodies := client.Numbers(0, 10)
	singles := declareMany(t, cluster.Nodes[0], "single", 3, nil, bodies...)
	for i, node := range cluster.Nodes {
		via := cluster.Others(node)[0]
		pair := "pair-" + node.Name
		declareOn(t, node, pair, factor(2))
		flows := []*traffic.Flow{traffic.Start(t, pair, via.URL(), via.URL())}
		// The last round takes the page's longer way, which keeps queues of one copy up too.
		drains := i == len(cluster.Nodes)-1
		if drains {
			declareOn(t, node, "busy", nil)
			flows = append(flows, traffic.Start(t, "busy", via.URL(), via.URL()))
			run(t, via, "node drain "+node.Name)
		}
		restart(node)
		if drains {
			run(t, via, "node resume "+node.Name)
			run(t, via, "cluster rebalance")
		}
		awaitWell(t, via)
		for _, flow := range flows {
			flow.Stop()
		}
		for _, flow := range flows {
			flow.FinishUndisturbed()
			flow.ExpectNoRedelivery()
		}
	}
	expectFresh(t, expectContents(t, cluster.Nodes[0], singles, bodies))
}

func TestClusterIsRestoredFromItsBackup(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	n1, bodies := cluster.Nodes[0], client.Numbers(0, 10)
	queues := slices.Concat(declareMany(t, n1, "single", 3, nil, bodies...), declareMany(t, n1, "pair", 3, factor(2), bodies...))
	definitions := t.TempDir() + "/definitions.json"
	run(t, n1, "ctl export_definitions "+definitions)
	var restores []func()
	for _, node := range cluster.Nodes {
		node.Stop()
		restores = append(restores, node.Backup())
	}
	cluster.Start()
	awaitWell(t, n1)
	expectContents(t, n1, queues, bodies)
	run(t, n1, "ctl delete_queue single-0")
	declare(t, n1, "later", nil, "gone")
	run(t, n1, "node drain n2")

	harness.KillAll(cluster.Nodes...)
	for _, restore := range restores {
		restore()
	}
	cluster.Start()
	awaitWell(t, n1)
	expectContents(t, n1, queues, bodies)
	n1.AwaitNoQueue("later")

	fresh := harness.StartNode(t)
	run(t, fresh, "ctl import_definitions "+definitions)
	expectContents(t, fresh, queues, nil)
}

func recoverOn(node *harness.Node, flags ...string) *harness.Invocation {
	return node.Begin(append([]string{"cluster", "recover", "--data-dir", node.DataDirectory}, flags...)...)
}

func TestOneSurvivorRecoversTheCluster(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	survivor, bodies := cluster.Follower(), client.Numbers(0, 10)
	lost := cluster.Others(survivor)
	declareOn(t, survivor, "own", nil, bodies...)
	declareOn(t, lost[0], "everywhere", factor(all), bodies...)
	declareOn(t, lost[0], "gone", nil, bodies...)
	client.Open(t, survivor.URL()).Bind("gone", "amq.direct", "key")
	harness.KillAll(lost...)

	expect(t, recoverOn(survivor), 1, "…is in use by another process…")
	expect(t, survivor.Begin("cluster", "recover", "--data-dir", t.TempDir()), 1, "…is not a node's data directory…")
	survivor.Stop()
	known := expect(t, recoverOn(survivor, "--dry-run"), 0, "Node … knows the catalog up to term …: 3 queues, and the other nodes ….\n")
	expect(t, recoverOn(survivor), 0, known+"It is now the only voter…")
	survivor.Start()
	refused(t, survivor, "node forget "+lost[0].Name, "these queues: 'gone' in vhost '/'; ")
	run(t, survivor, "node forget "+lost[0].Name+" --accept-loss")
	run(t, survivor, "node forget "+lost[1].Name)
	awaitWell(t, survivor)
	channel := client.Open(t, survivor.URL())
	channel.Send("amq.direct", "key", "afterwards")
	channel.ExpectContents("gone", "afterwards")

	for _, node := range lost {
		node.Wipe()
	}
	cluster.Start()
	awaitSettled(cluster, survivor, "everywhere", 3)
	expectContents(t, lost[0], []string{"own", "everywhere"}, bodies)
	survivor.Kill()
	declare(t, lost[0], "without-the-survivor", nil, "works")
}

func TestSecondSurvivorBringsItsQueuesBack(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"left running", "restarted"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, 5)
			bodies := client.Numbers(0, 10)
			// The old leader is the harder case for the second, since it knows no less than the first.
			second := cluster.Leader()
			declareOn(t, second, "pair", factor(2), bodies...)
			backup := awaitSettled(cluster, second, "pair", 2)[1]
			first := cluster.Others(second, backup)[0]
			lost := cluster.Others(first, second)
			declareOn(t, first, "first", nil, bodies...)
			declareOn(t, second, "second", nil, bodies[:5]...)
			declareOn(t, backup, "everywhere", factor(all), bodies...)
			harness.KillAll(lost...)
			// A queue of one copy takes messages without a majority, and these count too.
			client.Open(t, second.URL()).Send("", "second", bodies[5:]...)

			first.Stop()
			if way == "restarted" {
				second.Stop()
			}
			expect(t, recoverOn(first), 0, "…only voter…")
			first.Start()
			if way == "restarted" {
				second.Start()
			}
			first.AwaitState(second, "running")
			for _, node := range lost {
				run(t, first, "node forget "+node.Name)
			}
			leave(cluster, lost...)
			cluster.AwaitSettled()
			awaitStatus(t, first, onlyTwoVoters)
			first.AwaitQueue("pair", "two copies", func(q schema.Queue) bool { return len(q.Online) == 2 })
			expectContents(t, second, []string{"first", "second", "pair", "everywhere"}, bodies)
			declare(t, second, "afterwards", factor(2), "works")
		})
	}
}

func TestDryRunFindsTheSurvivorThatKnowsMost(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5, crawl...)
	stale, current, bodies := cluster.Nodes[3], cluster.Nodes[4], backlog(256)
	lost := cluster.Others(stale, current)
	declareOn(t, stale, "old", nil, bodies...)
	stale.Stop()
	declareOn(t, current, "new", nil, bodies...)
	// A move that the disaster cuts short must leave its queue whole.
	startMove(t, current, "new", lost[0])
	awaitCopying(current, "new")
	harness.KillAll(append(lost, current)...)

	type knowledge struct{ Term, Index uint64 }
	ask := func(node *harness.Node) (known knowledge) {
		harness.Check(t, json.Unmarshal([]byte(expect(t, recoverOn(node, "--dry-run", "--json"), 0, "…")), &known))
		return known
	}
	if less, more := ask(stale), ask(current); cmp.Or(cmp.Compare(more.Term, less.Term), cmp.Compare(more.Index, less.Index)) <= 0 {
		t.Fatalf("the node that stopped first knows %+v, and the other %+v", less, more)
	}
	expect(t, recoverOn(current), 0, "…only voter…")
	leave(cluster, lost...)
	current.Start()
	stale.Start()
	for _, node := range lost {
		run(t, current, "node forget "+node.Name)
	}
	cluster.AwaitSettled()
	awaitStatus(t, stale, onlyTwoVoters)
	expectContents(t, stale, []string{"old", "new"}, bodies)

	lost[0].Launch()
	harness.Equal(t, "exit status of a lost voter that starts after all", lost[0].AwaitExit(), 1)
}

func TestSurvivorKeepsACopyThatTheRecoveredCatalogNeverHeardOf(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5)
	source, stale, current := cluster.Nodes[0], cluster.Nodes[3], cluster.Nodes[4]
	declareOn(t, source, "moved", nil, "the only copy of this")
	stale.Stop()
	run(t, current, "queue move moved --to "+current.Name)
	harness.KillAll(cluster.Others(stale)...)

	expect(t, recoverOn(stale), 0, "…only voter…")
	stale.Start()
	current.Start()
	current.AwaitLog("set aside", "queue=moved", "messages=1")
}
