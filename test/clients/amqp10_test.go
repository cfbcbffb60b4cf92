//go:build clients

package clients_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

const (
	azureClient  = "github.com/Azure/go-amqp"
	rabbitClient = "github.com/rabbitmq/rabbitmq-amqp-go-client@v0.4.0"
)

// needMissingFeatures are the specs of RabbitMQ's client that use OAuth 2, or an exchange of the type x-local-random.
var needMissingFeatures = []string{
	"OAuth2 Connection should success",
	"OAuth2 Connection should disconnect after the timeout",
	"OAuth2 Connection should be alive after token refresh",
	"OAuth2 Connection should use the new token to reconnect",
	"Setting OAuth2 on the Environment should work",
	"AMQP Exchange Declare with Custom Exchange and Delete should succeed",
}

func TestRhea(t *testing.T) {
	cluster := harness.NewCluster(t, 3, "--default-replication-factor", "2")
	impatient := cluster.Nodes[1]
	impatient.Flags = slices.Concat(impatient.Flags, []string{"--heartbeat", "4"})
	t.Parallel()
	cluster.Start()
	// The scenario declares on one node and works on another, so that its messages cross the cluster.
	runScenarioOn(t, cluster.Nodes[0], "node", "testdata/rhea_features.js", url(cluster.Nodes[2]), url(impatient))
}

func TestProton(t *testing.T) {
	node := startCluster(t).Nodes[0]
	imported := node.Post("/api/definitions", `{
		"vhosts": [{"name": "tenant"}],
		"permissions": [{"vhost": "tenant", "user": "guest", "configure": ".*", "write": ".*", "read": ".*"}]
	}`)
	harness.Equal(t, "status of the import", imported.Status, http.StatusNoContent)
	// Debian's package is only for Debian's Python.
	runScenarioOn(t, node, "/usr/bin/python3", "testdata/proton_features.py")
}

// TestAzureGoAMQP runs the client's own integration tests, in the version that go.mod names.
func TestAzureGoAMQP(t *testing.T) {
	node := startCluster(t).Nodes[0]
	module := azureClient + "@" + strings.TrimSpace(goTool(t, "list", "-m", "-f", "{{.Version}}", azureClient))
	names := testsIn(t, filepath.Join(sourceOf(t, module), "integration_test.go"))
	suite := prepare(t, node, compileSuite(t, module, "."), "-test.v", "-test.run", "^("+strings.Join(names, "|")+")$")
	suite.command.Env = append(suite.command.Env, "AMQP_BROKER_ADDR="+node.URL())
	requirePasses(suite, names)
}

// TestRabbitMQAMQPGoClient runs the client's own suite on a node like the one that its .ci/ubuntu/rabbitmq.conf describes.
func TestRabbitMQAMQPGoClient(t *testing.T) {
	const directory = "pkg/rabbitmqamqp"
	harness.Isolate(t, func() string {
		return compileSuite(t, rabbitClient, directory) + "\n" + sourceOf(t, rabbitClient)
	}, func(prepared string) {
		binary, source, _ := strings.Cut(prepared, "\n")
		// One spec looks for "rabbit" in the node's name.
		node := onStandardPorts(harness.NewNode(t, "rabbit",
			"--definitions", source+"/.ci/ubuntu/definitions.json",
			"--amqps", "127.0.0.1:5671",
			"--tls-ca", source+"/.ci/certs/ca_certificate.pem",
			"--tls-cert", source+"/.ci/certs/server_localhost_certificate.pem",
			"--tls-key", source+"/.ci/certs/server_localhost_key.pem",
			"--tls-client-certs", "optional",
			"--auth-mechanisms", "PLAIN,ANONYMOUS,EXTERNAL",
		))
		node.Start()
		suite := prepare(t, node, binary, "-test.run", "^TestPkg$")
		suite.command.Dir = filepath.Join(source, directory) // The specs find their certificates from there.
		requireSpecs(suite, needMissingFeatures)
	})
}
