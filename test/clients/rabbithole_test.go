//go:build clients

package clients_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// The module is not in go.mod: its suite is built with its own go.mod and go.sum.
const (
	rabbitHole    = "github.com/michaelklishin/rabbit-hole/v3@v3.5.0"
	rabbitHoleSum = "h1:20tB41aYKz4PKoKAIawO7HwP0shkkxhCBuZps3v/47M="
)

// rabbitHoleSpecs is the size of the suite. RabbitMQ 4.2.5 passes all that do not skip themselves.
const rabbitHoleSpecs = 177

const (
	needsFederation = "Warren has no federation"
	needsShovels    = "Warren has no shovels"
	skipsItself     = "it skips itself on every broker"
)

// excludedContainer is the outermost container of every excluded spec.
const excludedContainer = "RabbitMQ HTTP API client "

var excludedSpecs = []struct{ reason, name string }{
	{needsFederation, "GET /api/parameters/federation-upstream when there are no upstreams returns an empty response"},
	{needsFederation, "GET /api/parameters/federation-upstream when there are upstreams returns the list of upstreams"},
	{needsFederation, "GET /api/parameters/federation-upstream/{vhost} when there are no upstreams returns an empty response"},
	{needsFederation, "GET /api/parameters/federation-upstream/{vhost} when there are upstreams returns the list of upstreams"},
	{needsFederation, "GET /api/parameters/federation-upstream/{vhost}/{upstream} when the upstream does not exist returns a 404 error"},
	{needsFederation, "GET /api/parameters/federation-upstream/{vhost}/{upstream} when the upstream exists returns the upstream"},
	{needsFederation, "PUT /api/parameters/federation-upstream/{vhost}/{upstream} when the upstream does not exist creates the upstream"},
	{needsFederation, "PUT /api/parameters/federation-upstream/{vhost}/{upstream} when the upstream exists updates the upstream"},
	{needsFederation, "PUT /api/parameters/federation-upstream/{vhost}/{upstream} when the upstream definition is bad returns a 400 error response"},
	{needsFederation, "DELETE /api/parameters/federation-upstream/{vhost}/{name} when the upstream does not exist returns a 404 error response"},
	{needsFederation, "DELETE /api/parameters/federation-upstream/{vhost}/{name} when the upstream exists deletes the upstream"},
	{needsFederation, "GET /api/federation-links when there are no links returns an empty response"},
	{needsFederation, "GET /api/federation-links/{vhost} when there are no links returns an empty response"},
	{needsFederation, "GET /api/federation-links/{vhost} when there are links returns the list of links"},
	{needsFederation, "PUT /api/parameters/{component}/{vhost}/{name} when the parameter does not exist creates the parameter"},
	{needsShovels, "PUT /parameters/shovel/{vhost}/{name} declares a shovel using AMQP 1.0 protocol"},
	{needsShovels, "PUT /parameters/shovel/{vhost}/{name} declares a shovel"},
	{needsShovels, "PUT /parameters/shovel/{vhost}/{name} declares a shovel with a numeric delete-after value"},
	{needsShovels, "GET /shovels/{vhost} reports status of Shovels in target virtual host"},
	{needsShovels + ", and " + needsFederation, "GET /api/parameters when there are runtime parameters returns the list of parameters"},
	{skipsItself, "DELETE /api/connections/username/{username} invoked by a non-privileged user, case 1 closes the connection"},
	{skipsItself, "DELETE /api/connections/username/{username} invoked by a non-privileged user, case 2 fails with insufficient permissions"},
	{skipsItself, "feature flags lists deprecated feature flags in use"},
}

// TestRabbitHole runs the own suite of the Go client for the management API.
// That suite dials fixed ports and names outside hosts.
func TestRabbitHole(t *testing.T) {
	harness.Isolate(t, func() string { return compileRabbitHole(t) }, func(binary string) {
		node := onStandardPorts(harness.NewNode(t, "n1"))
		node.Start()
		setUpForRabbitHole(t, node)
		runRabbitHole(t, node, binary)
	})
}

func compileRabbitHole(t *testing.T) (binary string) {
	directory := t.TempDir() // Outside this module, whose go.sum a download would change.
	var module struct{ Dir, Sum string }
	harness.Check(t, json.Unmarshal([]byte(goTool(t, "-C", directory, "mod", "download", "-json", rabbitHole)), &module))
	harness.Equal(t, "checksum of "+rabbitHole, module.Sum, rabbitHoleSum)
	binary = filepath.Join(directory, "rabbithole.test")
	goTool(t, "-C", module.Dir, "test", "-c", "-vet=off", "-o", binary, ".")
	return binary
}

// setUpForRabbitHole creates what the module's bin/ci/before_build.sh does with rabbitmqctl.
func setUpForRabbitHole(t *testing.T, node *harness.Node) {
	const everything = `{"configure": ".*", "write": ".*", "read": ".*"}`
	client := http.Client{Timeout: harness.Patience}
	for _, put := range []struct{ path, body string }{
		{"users/policymaker", `{"password": "policymaker", "tags": "policymaker"}`},
		{"permissions/%2F/policymaker", everything},
		{"vhosts/rabbit%2Fhole", `{}`},
		{"permissions/rabbit%2Fhole/guest", everything},
		{"cluster-name", `{"name": "rabbitmq@localhost"}`},
	} {
		address := "http://guest:guest@" + node.HTTPAddress + "/api/" + put.path
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, address, strings.NewReader(put.body))
		harness.Check(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		harness.Check(t, err)
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		harness.Check(t, err)
		if response.StatusCode != http.StatusCreated && response.StatusCode != http.StatusNoContent {
			t.Fatalf("PUT /api/%s: %s %s", put.path, response.Status, answer)
		}
	}
}

func runRabbitHole(t *testing.T, node *harness.Node, binary string) {
	report := filepath.Join(t.TempDir(), "report.json")
	// The seed fixes the order of the specs, which share the broker.
	arguments := []string{"-ginkgo.no-color", "-ginkgo.seed", "1", "-ginkgo.json-report", report}
	excluded := map[string]string{}
	for _, spec := range excludedSpecs {
		excluded[excludedContainer+spec.name] = spec.reason
		arguments = append(arguments, "-ginkgo.skip", regexp.QuoteMeta(excludedContainer+spec.name)+"$")
	}
	if status := prepare(t, node, binary, arguments...).start().awaitExit(); status != 0 {
		t.Errorf("the suite ended with status %d", status)
	}

	passed := 0
	for _, spec := range readSpecs(t, report) {
		name := strings.Join(append(spec.ContainerHierarchyTexts, spec.LeafNodeText), " ")
		switch reason, isExcluded := excluded[name]; {
		case spec.LeafNodeType != "It": // The suite's own set-up, for which the status answers.
		case isExcluded:
			t.Logf("left out %q: %s", name, reason)
			delete(excluded, name)
		case spec.State == "passed":
			passed++
		default:
			t.Errorf("%s: %s", spec.State, name)
		}
	}
	for name := range excluded {
		t.Errorf("%q is left out, but no longer exists", name)
	}
	harness.Equal(t, "specs that passed", passed, rabbitHoleSpecs-len(excludedSpecs))
	t.Logf("ran %d specs", passed)
}

// specReport is an entry of Ginkgo's JSON report.
type specReport struct {
	ContainerHierarchyTexts           []string
	LeafNodeType, LeafNodeText, State string
}

func readSpecs(t *testing.T, report string) []specReport {
	data, err := os.ReadFile(report)
	harness.Check(t, err)
	var suites []struct{ SpecReports []specReport }
	harness.Check(t, json.Unmarshal(data, &suites))
	harness.Equal(t, "suites in the report", len(suites), 1)
	return suites[0].SpecReports
}
