package listeners_test

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

const cookie = "RABBITMQ_ERLANG_COOKIE=ABCDEFGHIJKLMNOPQRST"

func TestNodesWithOneListFormOneCluster(t *testing.T) {
	t.Parallel()
	var lines []string
	for _, name := range []string{"a", "b", "c"} {
		lines = append(lines, "cluster_formation.classic_config.nodes."+name+" = "+name+"@"+harness.ReserveAddress(t))
	}
	path := configFile(t, lines...)
	var nodes []*harness.Node
	for _, name := range []string{"c", "a", "b"} {
		n := harness.NewNode(t, name, "--config", path)
		n.Name, n.Environment = "", []string{cookie, "RABBITMQ_NODENAME=" + name + "@127.0.0.1"}
		if n.Launch(); len(nodes) == 0 {
			n.AwaitLog("waiting to join")
		}
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		n.AwaitReady()
	}
	nodes[0].Stop()
	nodes[0].Start()
	for _, n := range nodes {
		harness.Equal(t, "the members", fmt.Sprint(slices.Sorted(maps.Keys(n.Members()))), "[a@127.0.0.1 b@127.0.0.1 c@127.0.0.1]")
	}
}

func TestDNSDiscoveryWaitsForAsManyNodesAsItIsTold(t *testing.T) {
	t.Parallel()
	address := harness.ReserveAddress(t)
	_, port, _ := net.SplitHostPort(address)
	n := harness.NewNode(t, "n1")
	n.Environment = []string{cookie, "RABBITMQ_DIST_PORT=" + port}
	expect := func(count string) {
		n.Flags = []string{"--config", configFile(t, "cluster_formation.peer_discovery_backend = dns", "cluster_formation.dns.hostname = localhost",
			"distribution.listener.interface = 127.0.0.1", "cluster_formation.target_cluster_size_hint = "+count)}
	}
	expect("2")
	n.Launch()
	n.AwaitLog("waiting to join", "lists 1 of the 2 nodes")
	n.Stop()
	expect("1")
	n.Start()

	joiner := harness.NewNode(t, "n2", "--join-dns", "localhost:"+port)
	joiner.ClusterAddress, joiner.Secret = harness.ReserveAddress(t), harness.NewSecret()
	n.Stop()
	n.Secret = joiner.Secret
	n.Start()
	joiner.Start()
	harness.Equal(t, "members", len(joiner.Members()), 2)
}

func TestADataDirectoryKeepsItsNameUnderRabbitMQsVariable(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	n.Stop()
	n.Name, n.Environment = "", []string{"RABBITMQ_NODENAME=rabbit@elsewhere"}
	n.Start()
	n.AwaitLog("msg=ready", "node=n1")
}
