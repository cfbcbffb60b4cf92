package replication_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestLargeMessageFannedOutArrivesWholeEverywhere(t *testing.T) {
	t.Parallel()
	for copies := 1; copies <= 2; copies++ {
		t.Run(fmt.Sprint("factor ", copies), func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, 3)
			gateway := cluster.Node("n1")
			channel := client.Open(t, gateway.URL())
			// Each node's queues take more than its link admits at once.
			queues := declareFilled(channel, 21, copies)
			for _, queue := range queues {
				channel.Bind(queue, "amq.fanout", "")
			}
			awaitEven(t, cluster.Nodes, copies)

			// The small one must not be appended to the buffer that the queues share.
			large := client.Large(1, 1<<20)[0]
			channel.Send("amq.fanout", "", large, "small")
			for _, queue := range queues {
				channel.ExpectContents(queue, queue, large, "small")
			}
		})
	}
}
