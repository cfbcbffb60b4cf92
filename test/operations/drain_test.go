package operations_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func expectDrained(t *testing.T, via, node *harness.Node) {
	t.Helper()
	member := via.Members()[node.Name]
	harness.Equal(t, "drained, role and copies", fmt.Sprint(member.BeingDrained, " ", member.Role, " ", member.Copies), "true learner 0")
	harness.Equal(t, "readiness", node.Request(nil, "/health/ready").Status, 503)
	if connection, err := amqp091.Dial(node.URL()); err == nil {
		_ = connection.Close()
		t.Fatal("a drained node took a client")
	}
}

func TestDrainedLeaderGivesUpClientsQueuesAndVoteUntilResumed(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	node := cluster.Leader()
	via, bodies := cluster.Others(node)[0], client.Numbers(0, 10)
	declareOn(t, node, "single", nil, bodies...)
	declareOn(t, node, "pair", factor(2), bodies...)
	declareOn(t, via, "everywhere", factor(all), bodies...)
	declareOn(t, node, "busy", nil)
	flow := traffic.Start(t, "busy", via.URL(), via.URL())
	visitor := client.Open(t, node.URL())
	visitor.Declare(client.Queue{Name: "mine", Exclusive: true})
	visitor.Take("single", "0")

	expect(t, begin(node, "node drain "+node.Name), 0, "Warning: …only 2 voters…is drained, and can be stopped.\n")
	visitor.Connection.ExpectClose(codec.ConnectionForced, "this node is drained; connect to another")
	via.AwaitNoQueue("mine")
	declareMany(t, via, "new", 3, factor(all))
	declareMany(t, via, "random", 6, client.Locator("random"))
	expectDrained(t, via, node)
	awaitStatus(t, via, "The cluster needs attention: the cluster has only 2 voters, and loses its majority if one fails.\n")
	harness.Match(t, "status", run(t, via, "cluster status"), "…Drained nodes:\nNAME  QUEUES LEFT\n"+node.Name+"    none\n")
	harness.Match(t, "nodes", run(t, via, "node list"), "…running, drained…")
	refused(t, via, "queue move single --to "+node.Name, "is drained")

	restart(node)
	run(t, via, "cluster rebalance")
	expectDrained(t, via, node)
	run(t, via, "node drain "+node.Name)

	run(t, via, "node resume "+node.Name)
	cluster.AwaitSettled()
	awaitSettled(cluster, via, "everywhere", 3)
	awaitWell(t, via)
	declareOn(t, node, "welcome", nil)
	flow.FinishUndisturbed()
	flow.ExpectNoRedelivery()
	expectFresh(t, expectContents(t, node, []string{"single", "pair", "everywhere"}, bodies)[1:])
}

func TestDrainedVoterHandsItsVoteToALearner(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5, calm...)
	learner, leader := cluster.Add(), cluster.Leader()
	harness.Equal(t, "role of the sixth node", leader.Members()[learner.Name].Role, "learner")
	if output := run(t, learner, "node drain "+leader.Name); strings.Contains(output, "Warning") {
		t.Fatalf("five voters are left, and yet: %s", output)
	}
	expectDrained(t, learner, leader)
	cluster.AwaitSettled()
}

func TestDrainCarriesOnWithoutItsCommandAndCanBeCalledOff(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, slices.Concat(calm, crawl)...)
	n1, n2, bodies := cluster.Nodes[0], cluster.Nodes[1], backlog(512)
	declareOn(t, n2, "orders", nil, bodies...)
	command := begin(n1, "node drain n2")
	n1.AwaitQueue("orders", "a copy on its way", isCopying)
	refused(t, n1, "queue move orders --cancel", "is being drained; call that off with 'warren node resume n2'")
	expect(t, begin(n1, "cluster rebalance --cancel"), 0, "Only drains go on, with 1 move; …")
	run(t, n1, "node resume n2")
	expect(t, command, 1, "…was resumed before it was empty\n")
	harness.Equal(t, "copies", names(awaitSettled(cluster, n1, "orders", 1)...), "n2")

	command = begin(n1, "node drain n2")
	n1.AwaitQueue("orders", "a copy on its way", isCopying)
	command.Interrupt()
	expect(t, command, 1, "…the drain carries on in the cluster\n")
	n2.Kill()
	n2.Flags = append(n2.Flags, "--move-rate", "0")
	n2.Start()
	n1.AwaitQueue("orders", "no copy on n2", func(q schema.Queue) bool { return !slices.Contains(q.Members, "n2") })
	run(t, n1, "node drain n2")
	expectDrained(t, n1, n2)
	expectContents(t, n1, []string{"orders"}, bodies)
}

func TestDrainsThatCannotWorkAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	n1, n3 := cluster.Nodes[0], cluster.Nodes[2]
	for _, verb := range []string{"drain", "resume", "forget"} {
		refused(t, n1, "node "+verb+" nowhere", `no node is named "nowhere"`)
		refused(t, n1, "node "+verb, "give the name of one node")
	}
	declare(t, n1, "strict", amqp091.Table{"x-replication-factor": int32(3), "x-min-copies": int32(3)})
	refused(t, n1, "node drain n2", "fewer copies than their minimum: 'strict' in vhost '/'")
	run(t, n1, "ctl delete_queue strict")
	declare(t, n1, "stricter", amqp091.Table{"x-replication-factor": int32(4), "x-min-copies": int32(4)})
	refused(t, n1, "node drain n2", "fewer copies than their minimum: 'stricter' in vhost '/'")
	run(t, n1, "ctl delete_queue stricter")
	n3.Kill()
	n1.AwaitState(n3, "lost")
	refused(t, n1, "node drain n3", "node 'n3' is lost")
	refused(t, n1, "node drain n2", "needs the vote of 'n2'")
	declare(t, n1, "pair", factor(2))
	refused(t, n1, "node drain n2", "cannot leave 'n2' while 'n3' is lost: 'pair' in vhost '/'; first bring back or forget")
	harness.Equal(t, "drained by a refusal", n1.Members()["n2"].BeingDrained, false)
	run(t, n1, "ctl delete_queue pair")
	cluster.Start()
	run(t, n1, "node drain n3")
	run(t, n1, "node drain n2")
	refused(t, n1, "node drain n1", "no other running node could take the queues of 'n1'")
	refused(t, cluster.Nodes[1], "node forget n1", "no other running node holds queues")
}

func TestDrainIsRefusedWhileTheOthersAreShortOfDisk(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1)
	n1 := cluster.Nodes[0]
	declareOn(t, n1, "orders", nil, "kept")
	cluster.Add(full...)
	refused(t, n1, "node drain n1", "cannot leave 'n1' while 'n2' is short of disk: 'orders' in vhost '/'; …free some disk")
	expectContents(t, n1, []string{"orders"}, []string{"kept"})
}

func TestStatusSaysWhatADrainHasLeftAndWhyItIsStuck(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 4, crawl...)
	n1 := cluster.Nodes[0]
	declareOn(t, n1, "triple", factor(3), backlog(512)...)
	copies := awaitSettled(cluster, n1, "triple", 3)
	node, spare := copies[1], cluster.Others(copies...)[0]
	harness.Equal(t, "status", n1.Post("/api/warren/nodes/"+node.Name+"/drain", "").Status, 202)
	n1.AwaitQueue("triple", "a copy on its way", isCopying)
	spare.Kill()
	awaitStatus(t, n1, fmt.Sprintf("the drain of '%s' is stuck while '%s' is lost", node.Name, spare.Name))
	harness.Match(t, "status", run(t, n1, "cluster status"), "…Drained nodes:…"+node.Name+`    "triple" in vhost "/"`+"\n")
}

func TestResumedNodeCountsAsAVoterAfterACrashOfAll(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	first, resumed := cluster.Nodes[0], cluster.Nodes[2]
	for _, verb := range []string{"drain", "resume"} {
		output, status := first.Command("node", verb, resumed.Name)
		harness.Equal(t, "status of a "+verb+" that says "+output, status, 0)
	}
	cluster.AwaitSettled()
	harness.KillAll(cluster.Nodes...)
	first.Launch()
	resumed.Start()
	first.AwaitReady()
}
