package operations_test

import (
	"fmt"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func buryingIn(queue string) amqp091.Table {
	return amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func TestMoveWaitsForDeadLettersThatASlowTargetHolds(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--suspect-after", "1m", "--lost-after", "2m")
	target := cluster.Follower()
	source, destination := cluster.Others(target)[0], cluster.Others(target)[1]
	declareOn(t, target, "dead", nil)
	declareOn(t, source, "work", buryingIn("dead"), "first", "second")
	channel := client.Open(t, source.URL())
	harness.Check(t, channel.Take("work", "first").Reject(false))
	channel.AwaitReady("dead", 1)

	target.Freeze()
	harness.Check(t, channel.Take("work", "second").Reject(false))
	startMove(t, source, "work", destination)
	source.AwaitLog("handover waits for dead letters", "queue=work")
	channel.Send("", "work", "meanwhile")
	harness.Check(t, channel.Take("work", "meanwhile").Reject(false))
	target.Thaw()
	awaitNoMoves(t, source)
	harness.Equal(t, "owner", source.Queue("work").Node, destination.Name)
	channel.Send("", "work", "last")
	harness.Check(t, channel.Take("work", "last").Reject(false))
	channel.Subscribe("dead").Expect("first", "second", "meanwhile", "last")
}

// A queue that is its own target needs its publishes to go on while its letters land.
func TestMovesRepeatNoDeadLetter(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	declareOn(t, cluster.Nodes[0], "ring", buryingIn("ring"), client.Numbers(0, 20)...)
	channel := client.Open(t, cluster.Nodes[0].URL())
	consumer := channel.Subscribe("ring")
	for step := 1; step <= 6; step++ {
		to := cluster.Nodes[step%3]
		startMove(t, cluster.Nodes[0], "ring", to)
		for moving := true; moving; moving = len(moves(cluster.Nodes[0])) > 0 {
			for range 50 {
				for _, delivery := range consumer.Expect(client.Numbers(0, 20)...) {
					harness.Check(t, delivery.Reject(false))
				}
			}
		}
		harness.Equal(t, fmt.Sprint("owner at step ", step), cluster.Nodes[0].Queue("ring").Node, to.Name)
	}
	consumer.Expect(client.Numbers(0, 20)...)
	cluster.Nodes[0].AwaitDepth("ring", 0, 20)
}
