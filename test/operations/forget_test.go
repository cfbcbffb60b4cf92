package operations_test

import (
	"errors"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// expectTurnedAway waits for the end of a forgotten node, which must keep that many copies.
func expectTurnedAway(t *testing.T, node *harness.Node, copies int) {
	t.Helper()
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	harness.Match(t, "log", node.Log(), "…has forgotten node '"+node.Name+"'…its files are kept…")
	harness.Equal(t, "copies on its disk", storedCopies(t, node), copies)
}

func TestDeadNodeIsReplaced(t *testing.T) {
	t.Parallel()
	// Only forgetting the node can bring its copies back.
	cluster := harness.StartCluster(t, 3, "--repair-after", never, "--urgent-repair-after", never)
	via, dead, bodies := cluster.Nodes[0], cluster.Nodes[2], client.Numbers(0, 10)
	declareOn(t, dead, "single", nil, bodies...)
	declareOn(t, dead, "pair", factor(2), bodies...)
	declareOn(t, dead, "triple", factor(3))
	channel := client.Open(t, via.URL())
	channel.Bind("single", "amq.direct", "key")
	flow := traffic.Start(t, "triple", via.URL(), via.URL())
	dead.Kill()
	via.AwaitState(dead, "lost")

	refused(t, via, "node forget n3", "these queues: 'single' in vhost '/'; bring 'n3' back, or ")
	channel.Connection.ExpectDown("single", "n3")
	expect(t, begin(via, "node forget n3 --accept-loss"), 0, "Node \"n3\" is forgotten.\nQueue \"single\" in vhost \"/\" may have lost messages.\nWarning: …2 voters…")
	channel.Send("amq.direct", "key", "afterwards")
	channel.ExpectContents("single", "afterwards")
	dead.Launch()
	expectTurnedAway(t, dead, 3)

	dead.Wipe()
	cluster.Start()
	awaitWell(t, via)
	run(t, via, "cluster rebalance")
	expectEven(t, via)
	awaitSettled(cluster, via, "pair", 2)
	awaitSettled(cluster, via, "triple", 3)
	flow.FinishUndisturbed()
	channel.ExpectContents("pair", bodies...)
}

func TestEmptyNodeUnderADeadOnesNameGetsItsReplicatedQueues(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	via, dead := cluster.Nodes[0], cluster.Nodes[2]
	declareOn(t, dead, "pair", factor(2), "kept")
	dead.Kill()
	dead.Wipe()
	cluster.Start()
	awaitSettled(cluster, via, "pair", 2)
	awaitWell(t, via)
	expectContents(t, dead, []string{"pair"}, []string{"kept"})
}

func TestRunningLeaderIsForgottenAndEnds(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	node := cluster.Leader()
	via := cluster.Others(node)[0]
	declareOn(t, node, "single", nil, "moved in time")
	declareOn(t, node, "pair", factor(2))
	flow := traffic.Start(t, "pair", via.URL(), via.URL())

	refused(t, via, "node forget "+node.Name, "'single' in vhost '/'; drain '"+node.Name+"' first")
	harness.Equal(t, "drained by a refusal", via.Members()[node.Name].BeingDrained, false)
	move(t, via, "single", via)
	refused(t, node, "node forget "+node.Name, "cannot forget itself")
	expect(t, begin(via, "node forget "+node.Name), 0, "Node \""+node.Name+"\" is forgotten.\nWarning: …2 voters…")
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	harness.Match(t, "log", node.Log(), "…has forgotten node…")

	leave(cluster, node)
	cluster.AwaitSettled()
	awaitSettled(cluster, via, "pair", 2)
	flow.FinishUndisturbed()
	expectContents(t, via, []string{"single"}, []string{"moved in time"})
}

func TestRunningNodeThatIsForgottenWithItsMessagesKeepsThem(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, crawl...)
	via, node := cluster.Nodes[0], cluster.Nodes[1]
	bodies := backlog(512)
	declareOn(t, node, "single", nil, bodies...)
	expect(t, begin(via, "node forget n2 --accept-loss"), 0, "…Queue \"single\" in vhost \"/\" may have lost messages.\nWarning: …2 voters…")
	expectTurnedAway(t, node, 1)
	leave(cluster, node)
	awaitSettled(cluster, via, "single", 1)
	// The node is drained while it gives up its vote, so the oldest messages may have got away.
	channel := client.Open(t, via.URL())
	saved := channel.Inspect("single").Messages
	channel.Send("", "single", "afterwards")
	channel.ExpectContents("single", append(bodies[:saved], "afterwards")...)
}

func TestForgettingTheLastInSyncCopyFallsBackOnAStaleOne(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--repair-after", never, "--urgent-repair-after", never)
	owner := cluster.Follower()
	declareOn(t, owner, "pair", factor(2), "on both")
	stale := awaitSettled(cluster, owner, "pair", 2)[1]
	via := cluster.Others(owner, stale)[0]
	stale.Stop()
	client.Open(t, via.URL()).Send("", "pair", "on one")
	owner.Kill()
	stale.Start()
	via.AwaitState(owner, "lost")

	refused(t, via, "node forget "+owner.Name, "'pair' in vhost '/'")
	run(t, via, "node forget "+owner.Name+" --accept-loss")
	awaitSettled(cluster, via, "pair", 2)
	expectContents(t, via, []string{"pair"}, []string{"on both"})
}

func TestNodeWhoseVoteIsNeededIsNeitherForgottenNorDrained(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	n1, n2, n3 := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	n3.Kill()
	n1.AwaitState(n3, "lost")
	visitor := client.Open(t, n2.URL())
	refused(t, n1, "node forget n2 --accept-loss", "needs the vote of 'n2'")
	harness.Equal(t, "drained by a refusal", n1.Members()["n2"].BeingDrained, false)
	visitor.Declare(client.Queue{Name: "still-connected"})
}

func TestInterruptedForgetLeavesNoNodeDrained(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 4, "--suspect-after", "5m", "--lost-after", never)
	via := cluster.Leader()
	node, frozen := cluster.Others(via)[0], cluster.Others(via)[1]
	// The frozen node's lease holds up the answer to the drain. On a slow machine the forget may still come first.
	frozen.Freeze()
	command := begin(via, "node forget "+node.Name)
	harness.Eventually(t, func() error {
		if node.TryRequest(t.Context(), "GET", "/health/ready", "", nil) == nil {
			return errors.New("the node is not drained")
		}
		return nil
	})
	command.Interrupt()
	command.Wait()
	frozen.Thaw()
	harness.Eventually(t, func() error {
		if via.Members()[node.Name].BeingDrained {
			return errors.New("the node is left drained")
		}
		return nil
	})
	if _, member := via.Members()[node.Name]; !member {
		node.AwaitExit()
	}
}

func TestForgetHeedsTheMinimumOfCopies(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	n1, n3 := cluster.Nodes[0], cluster.Nodes[2]
	declareOn(t, n1, "strict", amqp091.Table{"x-replication-factor": int32(3), "x-min-copies": int32(3)}, "kept")
	refused(t, n1, "node forget n3 --accept-loss", "fewer copies than their minimum: 'strict' in vhost '/'")
	n3.Kill()
	n1.AwaitState(n3, "lost")
	expect(t, begin(n1, "node forget n3"), 0, "Node \"n3\" is forgotten.\nWarning: queue \"strict\" in vhost \"/\" takes no publishes …")
	awaitStatus(t, n1, "The cluster needs attention: 1 of 1 queue is below the minimum of copies")
	harness.Match(t, "status", run(t, n1, "cluster status"), "…Queues below their minimum of copies:…strict\n")
}
