package management_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func expectCtl(t *testing.T, node *harness.Node, line string, status int, pattern string) {
	t.Helper()
	output, got := node.Command(strings.Fields("ctl -s " + line)...)
	harness.Match(t, line, output, pattern)
	harness.Equal(t, "the status of "+line, got, status)
}

func TestCtlTellsAQueueThatIsDownFromOneThatIsMissing(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3, "--lost-after", "3s").Nodes
	admin := guestOf(t, nodes[0])
	for _, node := range nodes {
		admin.create("/api/queues/%2F/on-"+node.Name, `{"durable":true,"node":"`+node.Name+`"}`)
	}
	nodes[2].Kill()
	nodes[0].AwaitState(nodes[2], "lost")
	for _, verb := range []string{"purge_queue", "delete_queue --if-empty"} {
		expectCtl(t, nodes[0], verb+" on-n3", 1, "…home node 'n3' of durable queue 'on-n3' in vhost '/' is down…")
		expectCtl(t, nodes[0], verb+" missing", 1, `…no queue "missing"…`)
	}
	for flags, want := range map[string]string{
		"--online": "on-n1\non-n2\n", "--offline": "on-n3\n", "--local": "on-n1\n", "--local --offline": "on-n1\non-n3\n",
	} {
		expectCtl(t, nodes[0], "list_queues "+flags+" name", 0, want)
	}
	admin.create("/api/vhosts/v", "")
	admin.create("/api/queues/v/q", `{"durable":true,"node":"n1","arguments":{"x-replication-factor":2}}`)
	expectCtl(t, nodes[0], "list_queues -p v pid slave_pids", 0, "n1\t[n2]\n")
}

func TestCtlTakesRabbitmqctlsColumnsAndFlags(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	guestOf(t, node).declare("q")
	expectCtl(t, node, "list_queues name memory message_bytes messages_persistent consumer_utilisation owner_pid slave_pids", 0, "q\t\t\t\t\t\t[]\n")
	expectCtl(t, node, "list_queues nonsense", 1, `…unknown column "nonsense"…`)
	expectCtl(t, node, "list_connections user recv_cnt send_cnt", 0, "guest\t\t\n")

	path := saveFile(t, t.TempDir(), "definitions.json", "")
	for _, verb := range []string{"export_definitions ", "import_definitions "} {
		expectCtl(t, node, verb+path+" --format json", 0, "")
		expectCtl(t, node, verb+path+" --format erlang", 1, "…can only be json…")
	}
}
