//go:build !race

package allocations_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/storage/message"
)

func (c cost) inThisBuild() cost { return c }

// A shorter name could be copied for each message without an allocation.
const queueName = "orders-under-a-name-of-more-than-32-bytes"

// A lone message pays for all that a batch shares, so this pins the allocations of each batch.
// A publish's figure includes one for finding its queue empty.
func TestLoneMessages(t *testing.T) {
	lone, nodes := pace{batch: 1, batchesPerRound: 1, rounds: 100}, startNodes(t, 1)
	t.Run("publishing", func(t *testing.T) {
		lone.publish(t, nodes,
			path{name: "transient", copies: 1, mode: transient, limit: cost{1, 24}},
			path{name: "persistent", copies: 1, mode: message.Persistent, limit: cost{9, 256}})
	})
	t.Run("delivering", func(t *testing.T) {
		// The node answers an ack after the step has ended, so a round needs several.
		pace{batch: 1, batchesPerRound: 10, rounds: 30}.deliver(t, nodes, path{name: "transient", copies: 1, mode: transient, limit: cost{1.5, 24}})
	})
	t.Run("replicating", func(t *testing.T) {
		lone.publish(t, startNodes(t, 2), path{name: "two copies", copies: 2, mode: message.Persistent, limit: cost{22, 1100}})
	})
}
