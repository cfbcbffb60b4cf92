package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const cookie = "ABCDEFGHIJKLMNOPQRST"

func listing(names ...string) (text string) {
	for i, name := range names {
		text += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s\n", i+1, name)
	}
	return text
}

func TestAListOfNodesGivesNamePortAndPeers(t *testing.T) {
	t.Setenv("RABBITMQ_ERLANG_COOKIE", cookie)
	// These addresses are for documentation, so none is this machine's.
	three := listing("rabbit@203.0.113.3", "rabbit@203.0.113.1", "rabbit@203.0.113.2")
	peers := func(port string) string {
		return strings.ReplaceAll(" [203.0.113.1:P 203.0.113.2:P 203.0.113.3:P]", "P", port)
	}
	shared := listing("b@localhost:2", "a@localhost:1")
	for _, test := range []struct{ text, nodeName, flags, want string }{
		{three, "rabbit@203.0.113.2", "", "rabbit@203.0.113.2 :25672 203.0.113.2:25672" + peers("25672")},
		{three, "", "--name 203.0.113.2", " :25672 203.0.113.2:25672" + peers("25672")},
		{three, "", "--cluster 203.0.113.3:7", "rabbit@203.0.113.3 203.0.113.3:7 " + peers("7")},
		{three, "rabbit@203.0.113.4", "", "rabbit@203.0.113.4 :25672 203.0.113.4:25672" + peers("25672")},
		{three, "", "", " :25672 " + peers("25672")},
		{three + "distribution.listener.interface = 203.0.113.1\ndistribution.listener.port_range.min = 9", "", "", " 203.0.113.1:9 " + peers("9")},
		{shared, "b@localhost", "", "b@localhost localhost:2  [localhost:1 localhost:2]"},
		{shared, "", "--cluster :1", "a@localhost :1 localhost:1 [localhost:1 localhost:2]"},
		{listing("a@localhost:1"), "c@localhost", "", "c@localhost localhost:25672  [localhost:1]"},
		{three, "", "--cluster :1 --join a:1", " :1  [a:1]"},
		{"cluster_formation.peer_discovery_backend = k8s", "", "--cluster :1 --join a:1", " :1  [a:1]"},
		{"cluster_formation.peer_discovery_backend = classic_config", "rabbit@alone", "", "rabbit@alone   []"},
	} {
		t.Setenv("RABBITMQ_NODENAME", test.nodeName)
		n, _, err := load(t, test.text, strings.Fields(test.flags)...)
		if got := fmt.Sprintf("%s %s %s %v", n.FirstName, n.Cluster, n.Advertise, n.Join); err != nil || got != test.want {
			t.Errorf("%+v: got %q (%v)", test, got, err)
		}
	}
}

func TestDiscoveryThatWouldLeaveANodeAloneStopsTheStart(t *testing.T) {
	t.Setenv("RABBITMQ_ERLANG_COOKIE", cookie)
	for text, cause := range map[string]string{
		"cluster_formation.peer_discovery_backend = rabbit_peer_discovery_k8s": "peer_discovery_backend names a back end that Warren lacks",
		"cluster_formation.peer_discovery_backend = dns":                       "needs cluster_formation.dns.hostname",
		"cluster_formation.dns.hostname = nodes":                               "peer_discovery_backend = dns",
		listing("a@localhost", "b@localhost"):                                  "NAME@HOST:PORT",
		listing("host1"):                                                       "rabbit@host",
		listing("rabbit@a,rabbit@b"):                                           "rabbit@host",
	} {
		if _, _, err := load(t, text); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func TestTheErlangCookieIsTheSecretUnlessThereIsOne(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	secretOf := func(arguments ...string) string {
		n, _, err := load(t, listing("rabbit@localhost", "rabbit@203.0.113.1"), arguments...)
		if err == nil {
			err = n.ReadSecrets()
		}
		if err != nil {
			return err.Error()
		}
		return n.Secret
	}
	if got := secretOf(); !exists("/var/lib/rabbitmq/.erlang.cookie") && !strings.Contains(got, "needs a secret; set "+SecretVariable) {
		t.Errorf("without a cookie: %s", got)
	}
	if err := os.WriteFile(filepath.Join(home, ".erlang.cookie"), []byte(cookie+"\n"), 0o400); err != nil {
		t.Fatal(err)
	}
	if got := secretOf(); got != cookie {
		t.Errorf("from the file: %s", got)
	}
	t.Setenv("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", `+S 2 -setcookie "x`+cookie+`" +P 9`)
	if got := secretOf(); got != "x"+cookie {
		t.Errorf("from Erlang's arguments: %s", got)
	}
	t.Setenv("RABBITMQ_ERLANG_COOKIE", "hunter2")
	if got := secretOf(); !strings.Contains(got, "could be guessed") || strings.Contains(got, "hunter2") {
		t.Errorf("with a short cookie: %s", got)
	}
	if got := secretOf("--cluster-secret", secret, "--cluster-secret-also", cookie); got != secret {
		t.Errorf("in a rotation: %s", got)
	}
}

func TestANodeThatListsOnlyItselfNeedsNoSecret(t *testing.T) {
	if t.Setenv("HOME", t.TempDir()); findCookie().key != "" {
		t.Skip("this machine has RabbitMQ's cookie")
	}
	n, file, err := load(t, listing("rabbit@localhost"))
	if err != nil || n.Cluster != "" || len(n.Join) > 0 || !strings.Contains(fmt.Sprint(file.Warnings), "runs alone") {
		t.Errorf("got %q and %v, with %v and %v", n.Cluster, n.Join, file.Warnings, err)
	}
	if n, _, err := load(t, listing("rabbit@localhost"), "--cluster-secret", secret); err != nil || n.Cluster == "" {
		t.Errorf("with a secret, others cannot join: %v", err)
	}
	if _, _, err := load(t, listing("rabbit@203.0.113.1")); !strings.Contains(fmt.Sprint(err), "needs a secret") {
		t.Errorf("a node that lists another got %v", err)
	}
}

func TestAFileForKubernetesKeepsItsSizeWithJoinDNS(t *testing.T) {
	const text = "cluster_formation.peer_discovery_backend = rabbit_peer_discovery_k8s\ncluster_formation.target_cluster_size_hint = 3"
	for flags, want := range map[string]int{"--join-dns nodes:1": 3, "--join-dns nodes:1 --join-dns-nodes 5": 5, "--join a:1": 0} {
		if n, _, err := load(t, text, strings.Fields("--cluster :1 "+flags)...); err != nil || n.JoinDNSNodes != want {
			t.Errorf("%s: a new cluster waits for %d nodes, not %d (%v)", flags, n.JoinDNSNodes, want, err)
		}
	}
}
