package listeners_test

import (
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/harness"
)

func TestThreeRollingRestartsChangeTheSecret(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	old, fresh := c.Nodes[0].Secret, harness.NewSecret()
	freshFile := write(t, filepath.Join(t.TempDir(), "secret"), []byte(fresh+"\n"))
	for _, round := range []struct{ presented, also string }{{old, freshFile}, {fresh, old}, {fresh, ""}} {
		for _, n := range c.Nodes {
			n.Stop()
			// A declare needs both of the nodes that are left.
			roundTrip(t, connect(t, c.Others(n)[0].URL(), amqp.Config{}))
			harness.Equal(t, "the log has a complaint or a secret", strings.Contains(n.Log(), "secrets differ") || strings.Contains(n.Log(), fresh), false)
			n.Secret, n.Environment = round.presented, []string{"WARREN_CLUSTER_SECRET_ALSO=" + round.also}
			c.Start()
		}
	}

	// This node accepts the others' secret, and they no longer accept its own.
	n := c.Nodes[0]
	n.Stop()
	n.Secret, n.Environment = old, []string{"WARREN_CLUSTER_SECRET_ALSO=" + fresh}
	n.Launch()
	harness.Equal(t, "the exit status", n.AwaitExit(), 1)
	n.AwaitLog("has another cluster secret")
}
