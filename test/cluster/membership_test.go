package cluster_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func TestWithoutAMajorityQueuesWorkAndChangesFail(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5, "--proposal-timeout", "3s")
	survivors := cluster.Others(cluster.Leader())[:2]
	owner, gateway := survivors[0], survivors[1]
	flow := traffic.Start(t, durableOn(t, owner, "orders").Name, gateway.URL(), gateway.URL())

	harness.KillAll(cluster.Others(survivors...)...)
	channel := client.Open(t, gateway.URL())
	channel.ExpectClose(channel.TryDeclare(client.Queue{Name: "refused", Durable: true}), codec.InternalError, "…majority…")
	// The lease ran out during that wait, so this node may have missed a binding.
	harness.Equal(t, "unroutable is acked", client.Open(t, gateway.URL()).Offer("amq.direct", "key", false, client.Persistent("")), false)
	flow.AwaitProgress()

	cluster.Start()
	client.Open(t, gateway.URL()).ExpectContents(durableOn(t, owner, "accepted", "body").Name, "body")
	flow.FinishUndisturbed()
}

func TestWipedNodeRejoinsUnderItsName(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	// The first of the join list, which must not found a second cluster.
	wiped, survivor := cluster.Node("n1"), cluster.Node("n2")
	lost, kept := durableOn(t, wiped, "lost", "body"), durableOn(t, survivor, "kept", "body")
	wiped.Kill()
	survivor.AwaitState(wiped, "lost")
	wiped.Wipe()
	cluster.Start()

	// The newcomer does not pass an empty queue off as the one that was lost.
	channel := client.Open(t, wiped.URL())
	channel.Connection.ExpectDown(lost.Name, wiped.Name)
	channel.ExpectContents(kept.Name, "body")

	// It has its predecessor's vote, too.
	cluster.Node("n3").Kill()
	harness.Check(t, client.Failure(channel.QueueDelete(lost.Name, false, false, false)))
	client.Open(t, survivor.URL()).ExpectContents(durableOn(t, wiped, lost.Name, "new").Name, "new")
}

func TestLateJoinerGetsALongHistory(t *testing.T) {
	t.Parallel()
	const clients, bindingsEach = 100, 100
	cluster := harness.StartCluster(t, 1)
	founder := cluster.Node("n1")
	queue := durableOn(t, founder, "bound").Name
	results := make(chan error, clients)
	for i := range clients {
		channel := client.Open(t, founder.URL())
		go func() {
			var err error
			for _, key := range client.Numbers(i*bindingsEach, (i+1)*bindingsEach) {
				err = errors.Join(err, channel.QueueBind(queue, key, "amq.direct", false, nil))
			}
			results <- err
		}()
	}
	for range clients {
		harness.Check(t, harness.Await(t, "a client's bindings", results))
	}

	joiner := cluster.Add()
	expectEveryBinding := func() {
		t.Helper()
		channel := client.Open(t, joiner.URL())
		harness.Check(t, client.Failure(channel.QueuePurge(queue, false)))
		var confirmations []*amqp091.DeferredConfirmation
		for _, key := range client.Numbers(0, clients*bindingsEach) {
			confirmations = append(confirmations, channel.Post("amq.direct", key, "")...)
		}
		channel.ExpectAcks(confirmations)
		channel.ExpectReady(queue, clients*bindingsEach)
	}
	expectEveryBinding()

	// Both now start from a snapshot: one that was made, and one that was received.
	harness.KillAll(cluster.Nodes...)
	cluster.Start()
	client.Dial(t, joiner.URL()).AwaitUp(queue, founder.Name)
	expectEveryBinding()
}

func TestLoneNodeBecomesAClusterAndKeepsItsData(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3)
	lone := cluster.Node("n1")
	address := lone.ClusterAddress
	lone.ClusterAddress, lone.Join = "", nil
	lone.Start()
	queue := durableOn(t, lone, "early", "0", "1").Name
	for _, listener := range harness.Get[schema.Overview](lone, "/api/overview").Listeners {
		if listener.Protocol == "clustering" {
			t.Fatalf("a lone node has a cluster port: %+v", listener)
		}
	}
	lone.Stop()

	lone.ClusterAddress = address
	cluster.Start()
	client.Open(t, cluster.Node("n3").URL()).ExpectContents(queue, "0", "1")
}

func TestJoinIsRetriedUntilTheFounderIsThere(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 2)
	founder, joiner := cluster.Node("n1"), cluster.Node("n2")
	founder.Join, joiner.Join = nil, []string{founder.ClusterAddress}
	joiner.Launch()
	joiner.AwaitClusterPort()
	harness.Equal(t, "ready with nobody to join", joiner.Ready(), false)
	cluster.Start()
	client.Open(t, founder.URL()).ExpectContents(durableOn(t, joiner, "joined", "body").Name, "body")
}

func TestSecretMayBeAFile(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 2)
	reader, file := cluster.Node("n2"), filepath.Join(t.TempDir(), "secret")
	harness.Check(t, os.WriteFile(file, []byte(reader.Secret+"\n"), 0o600))
	reader.Secret = file
	cluster.Start()
	client.Open(t, cluster.Node("n1").URL()).ExpectContents(durableOn(t, reader, "joined", "body").Name, "body")
}

func TestLearnerServesAndReplacesALostVoter(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5)
	victim, learner := cluster.Follower(), cluster.Add()
	harness.Equal(t, "role of the sixth node", learner.Members()[learner.Name].Role, "learner")
	client.Open(t, victim.URL()).ExpectContents(durableOn(t, learner, "learned", "body").Name, "body")

	victim.Kill()
	harness.Eventually(t, func() error {
		if members := learner.Members(); members[learner.Name].Role == "learner" || members[victim.Name].Role != "learner" {
			return fmt.Errorf("%s has not taken the vote of %s: %+v", learner.Name, victim.Name, members)
		}
		return nil
	})
}
