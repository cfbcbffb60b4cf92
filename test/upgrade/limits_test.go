//go:build upgrade

package upgrade_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestAConnectionLimitHoldsThroughAnUpgrade(t *testing.T) {
	cluster := harness.NewCluster(t, 3)
	old := cluster.Nodes[2]
	old.Binary = buildRelease(t)
	cluster.Start()
	harness.Check(t, old.TryRequest(t.Context(), http.MethodPut, "/api/vhost-limits/%2F/max-connections", `{"value":3}`, nil))
	expectFull := func() {
		t.Helper()
		for _, node := range cluster.Nodes {
			if _, err := amqp091.Dial(node.URL()); err == nil || !strings.Contains(err.Error(), "connection limit (3) is reached") {
				t.Fatalf("%s, which is %s, answered %v", node.Name, version(node), err)
			}
		}
	}
	client.Dial(t, cluster.Nodes[0].URL())
	client.Dial(t, cluster.Nodes[1].URL())
	leaving := client.Dial(t, old.URL())
	expectFull()

	leaving.Finish()
	old.Stop()
	old.Binary = ""
	old.Start()
	client.Dial(t, old.URL())
	expectFull()
}
