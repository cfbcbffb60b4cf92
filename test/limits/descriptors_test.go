//go:build faults && linux

package limits_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cli/client"
	testclient "github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestRunningOutOfDescriptorsOnlyRefusesConnections(t *testing.T) {
	cluster := harness.NewCluster(t, 3)
	node, other := cluster.Nodes[0], cluster.Nodes[1]
	node.Wrapper = []string{"sh", "-c", `ulimit -n 200 && exec "$@"`, "sh"}
	cluster.Start()
	earlier := testclient.Open(t, node.URL())

	var crowd []*client.Connection
	for {
		connection, err := dial(t, node)
		if err != nil {
			break
		}
		crowd = append(crowd, connection)
	}
	node.AwaitLog("refusing connections", "limit on open files")

	// It still makes journal files and segments, takes links from a node that restarts, and answers operators.
	earlier.Declare(testclient.Queue{Name: "orders", Durable: true, Arguments: map[string]any{"x-replication-factor": int32(3)}})
	bodies := testclient.Large(100, mebibyte)
	earlier.Send("", "orders", bodies...)
	other.Kill()
	other.Start()
	node.AwaitQueue("orders", "three copies", func(q schema.Queue) bool { return len(q.Online) == 3 })
	earlier.ExpectContents("orders", bodies...)

	for _, connection := range crowd {
		harness.Check(t, connection.Close())
	}
	expectService(t, node)
}
