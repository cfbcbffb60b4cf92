package replication_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func TestTwoCopiesOfFiveSurviveTwoOwners(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5, promptRepair...)
	queue := declareOn(t, cluster, cluster.Follower(), "avocado_receipts", factor(2))
	copies := queue.awaitInSync(2)
	bystanders := cluster.Others(copies...)
	queue.observer = bystanders[0]
	flow := traffic.Start(t, queue.name, bystanders[0].URL(), bystanders[1].URL())
	harness.Equal(t, "disks with messages", cluster.Holders(traffic.Marker), names(copies))

	copies[0].Kill()
	flow.AwaitProgress()
	repaired := queue.awaitInSync(2, copies[0])
	harness.Equal(t, "second owner", repaired[0].Name, copies[1].Name)
	harness.Equal(t, "the new copy is on disk", repaired[1].DiskHolds(traffic.Marker), true)

	// From here on, every old message comes from the copy that was rebuilt.
	copies[1].Kill()
	flow.AwaitProgress()
	queue.awaitInSync(2, copies...)
	flow.FinishUndisturbed()
}

func TestClientsRideThroughTheFailureOfEitherCopy(t *testing.T) {
	t.Parallel()
	type action = func(*harness.Node)
	for fault, actions := range map[string]struct{ strike, mend action }{
		"killed": {(*harness.Node).Kill, (*harness.Node).Start},
		"frozen": {(*harness.Node).Freeze, (*harness.Node).Thaw},
	} {
		for _, target := range []string{"owner", "owner and leader", "copy"} {
			t.Run(target+" "+fault, func(t *testing.T) {
				t.Parallel()
				cluster := harness.StartCluster(t, 3, noRepair...)
				owner := cluster.Follower()
				if target == "owner and leader" {
					owner = cluster.Leader()
				}
				queue := newPair(t, cluster, owner, factor(2))
				victim, survivor := queue.owner, queue.backup
				if target == "copy" {
					victim, survivor = survivor, victim
				}
				flow := queue.startTraffic(t)

				actions.strike(victim)
				flow.AwaitProgress()
				harness.Equal(t, "owner", queue.awaitInSync(1, victim)[0].Name, survivor.Name)

				// The victim catches up, and proves it by being the only copy left.
				actions.mend(victim)
				queue.awaitInSync(2)
				flow.AwaitProgress()
				survivor.Kill()
				flow.FinishUndisturbed()
			})
		}
	}
}

func TestAllNodesKilledAtOnce(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	flow := queue.startTraffic(t)
	for range 2 {
		harness.KillAll(queue.cluster.Nodes...)
		queue.cluster.Start()
		queue.awaitInSync(2)
		flow.Reconnect(queue.gateway.URL(), queue.gateway.URL())
	}
	flow.Finish()
}

func TestOwnerRestartedOnAnEmptyDisk(t *testing.T) {
	t.Parallel()
	queue := startPair(t, promptRepair...)
	flow := queue.startTraffic(t)
	queue.owner.Kill()
	queue.gateway.AwaitState(queue.owner, "lost")
	queue.owner.Wipe()
	queue.cluster.Start()
	flow.AwaitProgress()

	queue.awaitInSync(2)
	queue.backup.Kill()
	flow.FinishUndisturbed()
}

func TestFiveOwnerChangesInQuickSuccession(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	flow := queue.startTraffic(t)
	for range 5 {
		queue.bounce()
	}
	flow.FinishUndisturbed()
}

func TestDrainedQueueStaysEmpty(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	channel, bodies := client.Open(t, queue.gateway.URL()), client.Numbers(0, 500)
	channel.Send("", queue.name, bodies...)
	consumer := channel.Subscribe(queue.name)
	harness.Check(t, consumer.Expect(bodies...)[len(bodies)-1].Ack(true))
	consumer.Cancel()
	for range 2 {
		queue.bounce()
		channel.ExpectContents(queue.name)
	}

	harness.KillAll(queue.cluster.Nodes...)
	queue.cluster.Start()
	queue.awaitInSync(2)
	channel = client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, "new")
	channel.ExpectContents(queue.name, "new")
}

func TestDeliveriesCanBeSettledAfterAFailover(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	channel := client.Open(t, queue.gateway.URL())
	// At this factor even transient messages are safe.
	for _, body := range []string{"acked", "requeued", "ready"} {
		channel.SendMessage("", queue.name, amqp091.Publishing{Body: []byte(body), DeliveryMode: amqp091.Transient})
	}
	channel.Prefetch(2)
	consumer := channel.Subscribe(queue.name)
	held := consumer.Expect("acked", "requeued")

	queue.owner.Kill()
	queue.awaitInSync(1, queue.owner)
	queue.gateway.AwaitDepth(queue.name, 1, 2)
	consumer.Cancel()
	harness.Check(t, held[0].Ack(false))
	harness.Check(t, held[1].Reject(true))
	harness.Equal(t, "redelivered", channel.ExpectContents(queue.name, "requeued", "ready")[0].Redelivered, true)
	queue.gateway.AwaitDepth(queue.name, 0, 0)
}

func TestFrozenNodeHoldsUpOnlyItsOwnQueues(t *testing.T) {
	t.Parallel()
	queue := startPair(t, "--lost-after", never, "--owner-timeout", never)
	frozen := queue.gateway
	stuck := declareOn(t, queue.cluster, frozen, "stuck", factor(1))
	flow := traffic.Start(t, queue.name, queue.backup.URL(), queue.owner.URL())
	channel := client.Open(t, queue.backup.URL())

	frozen.Freeze()
	waiting := channel.Post("", stuck.name, "patient")
	flow.AwaitProgress()
	queue.owner.AwaitState(frozen, "suspect")
	flow.FinishUndisturbed()
	channel.Send("", queue.name, "on the channel that waits")
	channel.ExpectUnanswered(waiting)

	frozen.Thaw()
	channel.ExpectAcks(waiting)
}
