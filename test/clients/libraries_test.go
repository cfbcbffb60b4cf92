//go:build clients

package clients_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func runScenario(t *testing.T, name string, arguments ...string) {
	t.Helper()
	runScenarioOn(t, startCluster(t).Nodes[0], name, arguments...)
}

// runScenarioOn wants a last word too, as a program can exit cleanly with its work undone.
func runScenarioOn(t *testing.T, node *harness.Node, name string, arguments ...string) {
	t.Helper()
	harness.Match(t, "output", run(t, node, name, arguments...), "…passed\n")
}

func TestPika(t *testing.T)       { runScenario(t, python, "testdata/pika_features.py") }
func TestAmqplib(t *testing.T)    { runScenario(t, "node", "testdata/amqplib_features.js") }
func TestBunny(t *testing.T)      { runScenario(t, "ruby", "testdata/bunny_features.rb") }
func TestPHPAmqplib(t *testing.T) { runScenario(t, "php", "testdata/php_features.php") }

func TestJava(t *testing.T) {
	const jars = "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-simple.jar"
	runScenario(t, "java", "-cp", jars, "testdata/JavaFeatures.java")
}

func TestAMQPTools(t *testing.T) {
	nodes := startCluster(t).Nodes
	tool := func(node *harness.Node, name, input string, arguments ...string) *program {
		p := prepare(t, node, name, append([]string{"--url", url(node)}, arguments...)...)
		p.command.Stdin = strings.NewReader(input)
		return p.start()
	}
	harness.Equal(t, "declared", tool(nodes[0], "amqp-declare-queue", "", "-d", "-q", "jobs").awaitSuccess(), "jobs\n")

	// The tools ask for no confirms, so this also shows that a close keeps what came before it.
	large := strings.Repeat("0123456789", 50_000) + "\n"
	tool(nodes[1], "amqp-publish", large, "-p", "-r", "jobs").awaitSuccess()
	nodes[0].AwaitDepth("jobs", 1, 0)
	if got := tool(nodes[2], "amqp-get", "", "-q", "jobs").awaitSuccess(); got != large {
		t.Fatalf("a body of several frames changed: got %d bytes for %d", len(got), len(large))
	}
	harness.Equal(t, "status of a get from an empty queue", tool(nodes[2], "amqp-get", "", "-q", "jobs").awaitExit(), 2)

	tool(nodes[1], "amqp-publish", "a\nb\nc\nd\n", "-p", "-l", "-r", "jobs").awaitSuccess()
	consumed := tool(nodes[2], "amqp-consume", "", "-q", "jobs", "-p", "1", "-c", "3", "cat").awaitSuccess()
	harness.Equal(t, "consumed", consumed, "a\nb\nc\n")
	nodes[0].AwaitDepth("jobs", 1, 0)
	harness.Equal(t, "messages deleted", tool(nodes[0], "amqp-delete-queue", "", "-q", "jobs").awaitSuccess(), "1\n")

	refused := tool(nodes[0], "amqp-get", "", "-q", "jobs")
	harness.Equal(t, "status of a get from a missing queue", refused.awaitExit(), 1)
	harness.Match(t, "refusal", refused.output(), "…404…NOT_FOUND - no queue 'jobs' in vhost '/'…")
}

func TestPikaKeepsWorkingWhenTheOwnerIsKilled(t *testing.T) {
	cluster := startCluster(t)
	owner := cluster.Nodes[0]
	client.Open(t, owner.URL()).Declare(client.Queue{Name: "orders", Durable: true, Arguments: client.Locator("client-local")})
	owner.AwaitQueue("orders", "two copies in sync", func(queue schema.Queue) bool {
		return queue.Node == owner.Name && len(queue.Online) == 2
	})
	var copies []*harness.Node
	for _, name := range owner.Queue("orders").Online {
		copies = append(copies, cluster.Node(name))
	}
	gateway := cluster.Others(copies...)[0]

	pika := prepare(t, gateway, python, "testdata/pika_failover.py")
	input, err := pika.command.StdinPipe()
	harness.Check(t, err)
	pika.start().awaitOutput("working\n")
	owner.Kill()
	harness.Check(t, input.Close())

	harness.Match(t, "output", pika.awaitSuccess(), "…passed\n")
	gateway.AwaitDepth("orders", 0, 0)
}
