package cluster_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func TestSuspectNodeLosesNothing(t *testing.T) {
	t.Parallel()
	flags := []string{"--lost-after", never, "--owner-timeout", never}
	eachRole(t, flags, func(t *testing.T, cluster *harness.Cluster, victim *harness.Node) {
		first, second := cluster.Others(victim)[0], cluster.Others(victim)[1]
		paused := traffic.Start(t, declareOn(t, victim, client.Queue{Name: "transient"}).Name, first.URL(), second.URL())
		healthy := traffic.Start(t, durableOn(t, first, "healthy").Name, second.URL(), second.URL())
		local := client.Open(t, victim.URL())
		exclusive := local.Declare(client.Queue{Name: "exclusive", Exclusive: true})
		channel := client.Open(t, first.URL())

		victim.Freeze()
		waiting := channel.Post("", exclusive, "patient")
		first.AwaitState(victim, "suspect")
		// The channel that waits for the frozen node can still use the others.
		channel.Send("", durableOn(t, second, "declared meanwhile").Name, "body")
		healthy.FinishUndisturbed()
		channel.ExpectUnanswered(waiting)

		victim.Thaw()
		channel.ExpectAcks(waiting)
		local.ExpectContents(exclusive, "patient")
		paused.FinishUndisturbed()
	})
}

func TestNodeThatIsFrozenTooLongIsLostAndStartsAfresh(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--lost-after", "4s")
	victim := cluster.Follower()
	gateway := cluster.Others(victim)[0]
	durable, transient := durableOn(t, victim, "durable"), declareOn(t, victim, client.Queue{Name: "transient"}, "old")
	flow := traffic.Start(t, durable.Name, gateway.URL(), gateway.URL())
	stranded, remote := client.Dial(t, victim.URL()), client.Dial(t, gateway.URL())

	victim.Freeze()
	flow.ExpectRefusal()
	remote.ExpectDown(durable.Name, victim.Name)
	remote.ExpectNoQueue(transient.Name)

	victim.Thaw()
	stranded.ExpectClose(codec.ConnectionForced, "…")
	cluster.AwaitSettled()
	remote.AwaitUp(durable.Name, victim.Name)
	flow.Resubscribe()
	flow.Finish()
	client.Dial(t, victim.URL()).ExpectNoQueue(transient.Name)
}

func TestUnreachableOwnerTimesOutWithoutAVerdict(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--lost-after", never, "--owner-timeout", "3s")
	victim := cluster.Follower()
	gateway := cluster.Others(victim)[0]
	queue := durableOn(t, victim, "durable").Name
	flow := traffic.Start(t, queue, gateway.URL(), gateway.URL())
	remote := client.Dial(t, gateway.URL())

	victim.Freeze()
	flow.ExpectRefusal()
	remote.ExpectDown(queue, victim.Name)

	victim.Thaw()
	remote.AwaitUp(queue, victim.Name)
	flow.Resubscribe()
	flow.Finish()
}
