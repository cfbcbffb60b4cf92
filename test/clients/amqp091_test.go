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

// closeOverHTTP end their connection with DELETE /api/connections, on the fixed port 15672.
var closeOverHTTP = []string{
	"TestConnectionRecoveryPublish",
	"TestConnectionRecoveryConsume",
	"TestConnectionRecoveryCustomSASLPlainAuth",
	"TestConnectionRecoveryChannelIDReservation",
	"TestConnectionRecoveryLifeCycleNotifyStateChange",
	"TestConnectionRecoveryCancelInterrupt",
	"TestConnectionRecoveryExclusiveQueue",
	"TestConnectionRecoveryDeletedQueueSkip",
	"TestConnectionRecoveryTopologyOnlyTransient",
	"TestConnectionRecoveryMultiChannelTopology",
	"TestConnectionRecoveryTopologyAllEnabled",
	"TestConnectionRecoveryTopologyDisabled",
	"TestChannelRecoveryRestoresQosInEveryTopologyRecoveryMode",
	"TestConnectionRecoveryExhaustionDoesNotPanic",
	"TestConnectionRecoveryAutoDeleteTopologyForgotten",
	"TestConnectionRecoveryAutoDeleteExchangeCascade",
	"TestConnectionRecoverySkipAndContinue",
	"TestConnectionRecoveryConsumerNotForgottenAfterFailedResubscribe",
}

func TestAMQP091GoOnOneNode(t *testing.T) {
	node := harness.NewNode(t, "n1") // Before t.Parallel, as in startCluster.
	t.Parallel()
	node.Start()
	runIntegrationTests(t, node)
}

func TestAMQP091GoAtFactorTwo(t *testing.T) { runIntegrationTests(t, startCluster(t).Nodes[0]) }

// runIntegrationTests runs the Go client's own tests, in the version that go.mod names.
func runIntegrationTests(t *testing.T, node *harness.Node) {
	binary := filepath.Join(t.TempDir(), "amqp091.test")
	goTool(t, "test", "-c", "-vet=off", "-tags", "integration", "-o", binary, amqp091)
	names := integrationTests(t)
	for _, name := range slices.Concat(needRabbitmqctl, closeOverHTTP) {
		i := slices.Index(names, name)
		if i < 0 {
			t.Fatalf("%s is left out, but no longer exists", name)
		}
		names = slices.Delete(names, i, i+1)
	}
	if len(names) == 0 {
		t.Fatal("no test is left to run")
	}

	output := run(t, node, binary, "-test.v", "-test.run", "^("+strings.Join(names, "|")+")$")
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
