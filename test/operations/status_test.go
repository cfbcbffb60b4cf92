package operations_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func awaitUnready(t *testing.T, node *harness.Node, reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		err := node.TryRequest(t.Context(), http.MethodGet, "/health/ready", "", nil)
		if err == nil || !strings.HasPrefix(err.Error(), "503") || !strings.Contains(err.Error(), reason) {
			return fmt.Errorf("want 503 and %q from %s, got: %w", reason, node.Name, err)
		}
		return nil
	})
}

func TestHealthyMeansThatTheRestartedNodeTakesClients(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	via, restarted := cluster.Nodes[0], cluster.Nodes[2]
	// An import keeps the ports of a node shut that is already a full member.
	var exchanges []string
	for i := range 5000 {
		exchanges = append(exchanges, fmt.Sprintf(`{"name":"e%d","vhost":"/","type":"direct","durable":true}`, i))
	}
	definitions := filepath.Join(t.TempDir(), "definitions.json")
	harness.Check(t, os.WriteFile(definitions, []byte(`{"exchanges":[`+strings.Join(exchanges, ",")+`]}`), 0o600))
	restarted.Stop()
	restarted.Flags = append(restarted.Flags, "--definitions", definitions)
	restarted.Launch()
	harness.Eventually(t, func() error {
		if status := harness.Get[schema.Status](via, "/api/warren/status"); !status.Healthy {
			return fmt.Errorf("%s", status.Summary)
		}
		return nil
	})
	harness.Equal(t, "readiness", restarted.Request(nil, "/health/ready").Status, http.StatusOK)
	client.Dial(t, restarted.URL()).Finish()
}

func TestReadinessNamesTheOneCause(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3)
	n1, n2, n3 := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	n1.Launch()
	awaitUnready(t, n1, "waiting to join a cluster")
	refused(t, n1, "cluster status", "waiting to join a cluster")
	cluster.Start()
	harness.KillAll(cluster.Nodes...)
	n1.Launch()
	awaitUnready(t, n1, "waiting for a majority of the voters, and has no link to n2, n3")
	cluster.Start()
	run(t, n2, "node drain n3")
	awaitUnready(t, n3, "the node is drained")
}

func TestTwoVotersAreSaidToOutliveNoFailure(t *testing.T) {
	t.Parallel()
	const risk = "only 2 voters, and loses its majority if one fails"
	cluster := harness.StartCluster(t, 2)
	n1 := cluster.Nodes[0]
	expect(t, begin(n1, "cluster status"), 0, "All is well…"+risk+"…")
	gone := cluster.Add()
	if status := run(t, n1, "cluster status"); strings.Contains(status, "voters") {
		t.Errorf("with three nodes: %s", status)
	}
	gone.Kill()
	n1.AwaitState(gone, "lost")
	expect(t, begin(n1, "node forget n3"), 0, "Node \"n3\" is forgotten.\nWarning: …"+risk+"…")
	expect(t, begin(n1, "cluster status"), 0, "The cluster needs attention: …"+risk+"…")
	leave(cluster, gone)
	cluster.Add("--witness")
	awaitWell(t, n1)
}

func TestLogNamesTheQueuesThatGoDownWithANode(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	leader := cluster.Leader()
	lost := cluster.Others(leader)[0]
	run(t, leader, "ctl add_vhost shop")
	run(t, leader, "ctl set_permissions -p shop guest .* .* .*")
	channel := client.Open(t, lost.URL()+"shop")
	channel.Declare(client.Queue{Name: "single", Durable: true, Arguments: local(nil)})
	channel.Declare(client.Queue{Name: "passing", Arguments: local(nil)})
	declareOn(t, lost, "pair", factor(2))
	awaitSettled(cluster, leader, "pair", 2)
	lost.Kill()
	leader.AwaitLog("gone with its node", "vhost=shop queue=passing")
	for _, node := range cluster.Others(lost) {
		node.AwaitLog("a queue is down", "vhost=shop queue=single node="+lost.Name)
		harness.Equal(t, "queues that are said to be down", strings.Count(node.Log(), "a queue is down"), 1)
	}
}

func TestCommandsPointToAQueueInAnotherVhost(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	add := func(vhost string) {
		run(t, node, "ctl add_vhost "+vhost)
		run(t, node, "ctl set_permissions -p "+vhost+" guest .* .* .*")
		client.Open(t, node.URL()+vhost).Declare(client.Queue{Name: "orders", Durable: true})
	}
	add("shop")
	for _, line := range []string{"queue show orders", "queue move orders --to n1", "queue promote orders"} {
		refused(t, node, line, `no queue "orders" in vhost "/", but vhost "shop" has one; add --vhost "shop"`)
	}
	add("test")
	refused(t, node, "queue show orders", `"shop" and "test"; choose with --vhost`)
	refused(t, node, "queue show other", "'warren queue list' shows those that exist")
}
