//go:build clients

package clients_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

const amqp091 = "github.com/rabbitmq/amqp091-go"

// needRabbitmqctl raise a memory alarm with it.
var needRabbitmqctl = []string{"TestConnection_Close_WhenMemoryAlarmIsActive"}

// The client's Channel.call looks up where its answer will come only after it has written the request. If the channel is
// closed and recovered in between, the call misses its error, or takes the recovery's open-ok. To keep that gap shut, the
// node does not preempt the thread that woke it, and the client runs one goroutine at a time.
var unhurried = []string{"chrt", "--batch", "0"}

func TestAMQP091GoOnOneNode(t *testing.T) {
	harness.Isolate(t, func() string { return compileIntegrationTests(t) }, func(binary string) {
		node := onStandardPorts(harness.NewNode(t, "n1"))
		node.Wrapper = unhurried
		node.Start()
		runIntegrationTests(t, node, binary)
	})
}

func TestAMQP091GoAtFactorTwo(t *testing.T) {
	harness.Isolate(t, func() string { return compileIntegrationTests(t) }, func(binary string) {
		cluster := harness.NewCluster(t, 3, "--default-replication-factor", "2")
		node := onStandardPorts(cluster.Nodes[0])
		node.Wrapper = unhurried
		cluster.Start()
		runIntegrationTests(t, node, binary)
	})
}

// compileIntegrationTests compiles the Go client's own tests, in the version that go.mod names.
func compileIntegrationTests(t *testing.T) (binary string) {
	binary = filepath.Join(t.TempDir(), "amqp091.test")
	goTool(t, "test", "-c", "-vet=off", "-tags", "integration", "-o", binary, amqp091)
	return binary
}

// runIntegrationTests needs a node on the standard ports: the recovery tests
// end their connections with DELETE /api/connections on port 15672.
func runIntegrationTests(t *testing.T, node *harness.Node, binary string) {
	names := integrationTests(t)
	for _, name := range needRabbitmqctl {
		i := slices.Index(names, name)
		if i < 0 {
			t.Fatalf("%s is left out, but no longer exists", name)
		}
		names = slices.Delete(names, i, i+1)
	}
	if len(names) == 0 {
		t.Fatal("no test is left to run")
	}

	output := run(t, node, "env", "GOMAXPROCS=1", binary, "-test.v", "-test.run", "^("+strings.Join(names, "|")+")$")
	// The exit status says nothing of a test that skipped itself.
	for _, name := range names {
		if !strings.Contains(output, "--- PASS: "+name+" (") {
			t.Errorf("%s did not pass", name)
		}
	}
	t.Logf("ran %d tests", len(names))
}

// integrationTests names the tests that the build tag adds. The others use no broker.
func integrationTests(t *testing.T) (names []string) {
	const files = `{{range .TestGoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	untagged := goTool(t, "list", "-f", files, amqp091)
	testFunction := regexp.MustCompile(`(?m)^func (Test\w+)\(\w+ \*testing\.T\)`)
	for line := range strings.Lines(goTool(t, "list", "-tags", "integration", "-f", files, amqp091)) {
		if strings.Contains(untagged, line) {
			continue
		}
		source, err := os.ReadFile(strings.TrimSpace(line))
		harness.Check(t, err)
		for _, match := range testFunction.FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}
