//go:build clients

package clients_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

var (
	promtool   = inRepository(".ci/prometheus/bin/promtool")
	alertRules = inRepository("deploy/prometheus/alerts.yml")
)

func writeTemporary(t *testing.T, name string, content []byte) (path string) {
	path = filepath.Join(t.TempDir(), name)
	harness.Check(t, os.WriteFile(path, content, 0o600))
	return path
}

// startMonitoredNode makes the test parallel, and starts a node that has every series: it has TLS, and a queue of three messages.
func startMonitoredNode(t *testing.T, expiry time.Time, flags ...string) *harness.Node {
	public, private, err := ed25519.GenerateKey(nil)
	harness.Check(t, err)
	template := &x509.Certificate{NotAfter: expiry}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	harness.Check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	harness.Check(t, err)
	settings := fmt.Appendf(nil, "listeners.ssl.default = %s\nssl_options.certfile = %s\nssl_options.keyfile = %s\n", harness.ReserveAddress(t),
		writeTemporary(t, "certificate.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		writeTemporary(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	node := harness.NewNode(t, "n1", append(flags, "--config", writeTemporary(t, "rabbitmq.conf", settings))...)
	t.Parallel()
	node.Start()
	channel := client.Open(t, node.URL())
	channel.Send("", channel.Declare(client.Queue{Name: `größe "10" \`, Durable: true}), "a", "b", "c")
	return node
}

func TestPromtoolAcceptsTheRulesAndTheScrapes(t *testing.T) {
	expiry := time.Now().Add(time.Hour)
	node := startMonitoredNode(t, expiry)
	run(t, node, promtool, "check", "rules", alertRules)
	run(t, node, promtool, "test", "rules", inRepository("deploy/prometheus/alerts_test.yml"))
	node.AwaitSamples("/metrics", harness.Samples{`warren_tls_certificate_expiry_timestamp_seconds{protocol="amqp/ssl"}`: float64(expiry.Unix())})

	for _, path := range []string{"/metrics", "/metrics/per-object", "/metrics/detailed?family=queue_coarse_metrics&family=queue_metrics"} {
		check := prepare(t, node, promtool, "check", "metrics")
		check.command.Stdin = bytes.NewReader(node.Request(harness.Guest(), path).Body)
		check.start().awaitExit()
		for complaint := range strings.Lines(check.output()) {
			// The name is RabbitMQ's, and its suffix breaks the convention.
			if !strings.HasPrefix(complaint, "rabbitmq_unreachable_cluster_peers_count ") {
				t.Errorf("%s: %s", path, complaint)
			}
		}
	}

	rules, err := os.ReadFile(alertRules)
	harness.Check(t, err)
	known := map[string]bool{"warren_cluster_": true} // a comment names the prefix
	for series := range node.Scrape("/metrics") {
		for _, word := range seriesOrLabel.FindAllString(series, -1) {
			known[word] = true
		}
	}
	for _, word := range seriesOrLabel.FindAllString(string(rules), -1) {
		harness.Equal(t, "a node has "+word, known[word], true)
	}
}

var seriesOrLabel = regexp.MustCompile(`\b(rabbitmq|warren|process|go)_\w+`)

const prometheusSettings = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: warren
    static_configs: [{targets: [%q]}]
`

func TestPrometheusScrapesANodeAndRaisesAnAlert(t *testing.T) {
	metrics, web := harness.ReserveAddress(t), harness.ReserveAddress(t)
	node := startMonitoredNode(t, time.Now().Add(time.Hour), "--metrics", metrics)
	prepare(t, node, inRepository(".ci/prometheus/bin/prometheus"), "--web.listen-address", web, "--storage.tsdb.path", t.TempDir(),
		"--config.file", writeTemporary(t, "prometheus.yml", fmt.Appendf(nil, prometheusSettings, alertRules, metrics))).start()

	for query, want := range map[string]string{
		// RabbitMQ's dashboard joins each series in this way.
		`sum by (rabbitmq_node) (rabbitmq_queue_messages_ready * on (instance, job) group_left (rabbitmq_node) rabbitmq_identity_info)`: `{rabbitmq_node="n1"} => 3 @`,
		`count by (alertname) (ALERTS{alertstate="firing"})`:                                                                            `{alertname="WarrenCertificateExpires"} => 1 @`,
	} {
		harness.Eventually(t, func() error {
			answer, err := exec.CommandContext(t.Context(), promtool, "query", "instant", "http://"+web, query).CombinedOutput()
			if err != nil || !strings.HasPrefix(string(answer), want) {
				return fmt.Errorf("%s: got %s (%v), want %s", query, answer, err, want)
			}
			return nil
		})
	}
}
