package cluster_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestAutoDeleteWaitsForTheVerdictOnItsConsumersNode(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--lost-after", never)
	owner, victim := cluster.Leader(), cluster.Follower()
	queue := declareOn(t, owner, client.Queue{Name: "orders", Durable: true, AutoDelete: true}, "held").Name
	client.Open(t, victim.URL()).Subscribe(queue).Expect("held")
	channel := client.Open(t, owner.URL())

	victim.Freeze()
	// The queue is at stake only once its owner has given up on the consumer.
	harness.Eventually(t, func() error {
		if state := channel.Inspect(queue); state.Consumers > 0 {
			return fmt.Errorf("the consumer still counts: %+v", state)
		}
		return nil
	})
	owner.AwaitState(victim, "suspect")
	channel.Send("", queue, "new")
	channel.ExpectContents(queue, "held", "new")

	victim.Kill()
	channel.Connection.AwaitNoQueue(queue)
}
