//go:build clients

package clients_test

import (
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

const streamClient = "github.com/rabbitmq/rabbitmq-stream-go-client@v1.8.3"

// dropsWhilePublishing has its connection closed just after 200 publishes, and yet requires their confirms. That
// works on RabbitMQ only because a new connection takes seconds to appear in its API.
const dropsWhilePublishing = "Reliable Super Stream Producer restart Reliable Producer in case of killing connection"

func TestStreamGoClient(t *testing.T)            { runStreamSuite(t, "stream") }
func TestStreamGoClientReconnects(t *testing.T)  { runStreamSuite(t, "ha", dropsWhilePublishing) }
func TestStreamGoClientIntegration(t *testing.T) { runStreamSuite(t, "integration_test") }

// runStreamSuite runs one of the Go stream client's own. They need a node on the standard ports, and under the name localhost.
func runStreamSuite(t *testing.T, name string, leftOut ...string) {
	harness.Isolate(t, func() string { return compileSuite(t, streamClient, "pkg/"+name) }, func(binary string) {
		node := onStandardPorts(harness.NewNode(t, "n1", "--stream-advertise", "localhost"))
		node.StreamAddress = "127.0.0.1:5552"
		node.Start()
		requireSpecs(prepare(t, node, binary), leftOut)
	})
}

func TestStreamJSClient(t *testing.T) {
	cluster := harness.NewCluster(t, 3)
	for _, node := range cluster.Nodes {
		node.StreamAddress = harness.ReserveAddress(t)
	}
	t.Parallel()
	cluster.Start()
	harness.Match(t, "output", run(t, cluster.Nodes[0], "node", "testdata/stream_features.js", cluster.Nodes[0].StreamAddress), "…passed\n")
}
