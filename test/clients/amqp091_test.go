//go:build clients

package clients_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// Many of these tests allow a delivery only 100 or 200 ms, so .ci/run has nothing run beside them.
func TestAMQP091GoOnOneNode(t *testing.T)   { runIntegrationTests(t, 1, false) }
func TestAMQP091GoAtFactorTwo(t *testing.T) { runIntegrationTests(t, 3, false) }

// The tests of recovery mostly sleep.
func TestAMQP091GoRecoversOnOneNode(t *testing.T)   { runIntegrationTests(t, 1, true) }
func TestAMQP091GoRecoversAtFactorTwo(t *testing.T) { runIntegrationTests(t, 3, true) }

// compileIntegrationTests compiles the Go client's own tests, in the version that go.mod names.
func compileIntegrationTests(t *testing.T) (binary string) {
	binary = filepath.Join(t.TempDir(), "amqp091.test")
	goTool(t, "test", "-c", "-vet=off", "-tags", "integration", "-o", binary, amqp091)
	return binary
}

// runIntegrationTests has a node on the standard ports: the recovery tests
// end their connections with DELETE /api/connections on port 15672.
func runIntegrationTests(t *testing.T, nodes int, ofRecovery bool) {
	harness.Isolate(t, func() string { return compileIntegrationTests(t) }, func(binary string) {
		cluster := harness.NewCluster(t, nodes, "--default-replication-factor", strconv.Itoa(min(nodes, 2)))
		node := onStandardPorts(cluster.Nodes[0])
		node.Wrapper = unhurried
		cluster.Start()

		names := integrationTests(t)
		for _, name := range needRabbitmqctl {
			if !slices.Contains(names, name) {
				t.Fatalf("%s is left out, but no longer exists", name)
			}
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			return slices.Contains(needRabbitmqctl, name) || strings.Contains(name, "Recovery") != ofRecovery
		})
		requirePasses(prepare(t, node, "env", "GOMAXPROCS=1", binary, "-test.v", "-test.run", "^("+strings.Join(names, "|")+")$"), names)
	})
}

// requirePasses runs some of a Go library's own tests. It begins its report with the output of each that did not pass.
func requirePasses(suite *program, names []string) {
	t := suite.t
	if len(names) == 0 {
		t.Fatal("no test is left to run")
	}
	suite.start().awaitExit()
	output := suite.output()
	// The exit status says nothing of a test that skipped itself.
	for _, name := range names {
		if !strings.Contains(output, "--- PASS: "+name+" (") {
			_, own, _ := strings.Cut(output, "=== RUN   "+name+"\n")
			t.Errorf("%s did not pass:\n%.1500s", name, own)
		}
	}
	suite.awaitSuccess()
	t.Logf("ran %d tests", len(names))
}

// integrationTests names the tests that the build tag adds. The others use no broker.
func integrationTests(t *testing.T) (names []string) {
	const files = `{{range .TestGoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	untagged := goTool(t, "list", "-f", files, amqp091)
	for line := range strings.Lines(goTool(t, "list", "-tags", "integration", "-f", files, amqp091)) {
		if !strings.Contains(untagged, line) {
			names = append(names, testsIn(t, strings.TrimSpace(line))...)
		}
	}
	return names
}

func testsIn(t *testing.T, file string) (names []string) {
	source, err := os.ReadFile(file)
	harness.Check(t, err)
	for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)\(\w+ \*testing\.T\)`).FindAllSubmatch(source, -1) {
		names = append(names, string(match[1]))
	}
	return names
}
