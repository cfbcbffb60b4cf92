package listeners_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/harness"
)

// fetch returns the status, the headers and the body, as one text.
func fetch(t *testing.T, transport http.RoundTripper, url string) string {
	t.Helper()
	response, err := (&http.Client{Timeout: harness.Patience, Transport: transport}).Get(url)
	harness.Check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return fmt.Sprintf("%d %v %s", response.StatusCode, response.Header, body)
}

func TestAKeyThatCannotBeHonouredStopsTheStartByName(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t, "n1", "--config", configFile(t, "auth_backends.1 = ldap", "cluster_formation.peer_discovery_backend = k8s"))
	n.Launch()
	harness.Equal(t, "the status", n.AwaitExit(), 1)
	n.AwaitLog("line 1: auth_backends.1", "line 2: cluster_formation.peer_discovery_backend")
}

type anonymous struct{}

func (anonymous) Mechanism() string { return "ANONYMOUS" }
func (anonymous) Response() string  { return "" }

func TestANONYMOUSLogsInWhomTheFileSays(t *testing.T) {
	t.Parallel()
	config := amqp.Config{SASL: []amqp.Authentication{anonymous{}}}
	_, err := dial(t, harness.StartNode(t, "--config", configFile(t, "anonymous_login_user = none")).URL(), config)
	harness.Equal(t, "the error", err, error(amqp.ErrSASL))

	n := harness.StartNode(t, "--config", configFile(t, "anonymous_login_user = ada", "anonymous_login_pass = secret", "password_hashing_module = rabbit_password_hashing_sha256"))
	_, err = dial(t, n.URL(), config)
	refused(t, "ANONYMOUS, before there is such a user", err)
	put(t, n, "/api/users/ada", `{"password": "secret", "tags": ""}`)
	put(t, n, "/api/permissions/%2F/ada", `{"configure": ".*", "write": ".*", "read": ".*"}`)
	connect(t, n.URL(), config)
	harness.Match(t, "the connections", string(n.Request(harness.Guest(), "/api/connections").Body), `…"user":"ada"…`)
}

func TestTheImagesVariablesMakeTheFirstUser(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t, "n1", "--password-hashing", "sha256")
	n.Environment = []string{"RABBITMQ_DEFAULT_USER=ada", "RABBITMQ_DEFAULT_PASS=secret", "RABBITMQ_DEFAULT_VHOST=shop"}
	n.Start()
	connect(t, "amqp://ada:secret@"+n.AMQPAddress+"/shop", amqp.Config{})
	_, err := dial(t, n.URL(), amqp.Config{})
	refused(t, "guest", err)
}

func TestANewClusterRefusesAFirstUserWithoutAPassword(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t, "n1", "--default-user", "ada")
	n.AMQPAddress = strings.TrimPrefix(n.AMQPAddress, "127.0.0.1")
	n.Launch()
	harness.Equal(t, "the status", n.AwaitExit(), 1)
	n.AwaitLog("--default-pass")
}

func TestTheImageKeepsThePlainPortsShutThatAFileCloses(t *testing.T) {
	t.Parallel()
	dockerfile, err := os.ReadFile("../../Dockerfile")
	harness.Check(t, err)
	n := newSecuredNode(t, "listeners.tcp = none")
	n.AMQPAddress, n.HTTPAddress = "", ""
	n.Environment = strings.Fields(string(regexp.MustCompile(`(?m)^ENV (.*)`).FindSubmatch(dockerfile)[1]))
	n.Start()
	n.AwaitLog("msg=ready", "amqp=none http=none")
}

func TestANodeTakesOnlySoManyConnections(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, "--config", configFile(t, "connection_max = 2"))
	first := connect(t, n.URL(), amqp.Config{})
	connect(t, n.URL(), amqp.Config{})
	_, err := dial(t, n.URL(), amqp.Config{})
	refused(t, "a third connection", err)
	n.AwaitLog("node connection limit (2)")
	harness.Equal(t, "the API's own connection", n.Request(harness.Guest(), "/api/aliveness-test/%2F").Status, http.StatusOK)
	harness.Check(t, first.Close())
	connect(t, n.URL(), amqp.Config{})
}

func TestNothingWithoutALoginNamesAQueueAVhostOrAUser(t *testing.T) {
	t.Parallel()
	metrics := harness.ReserveAddress(t)
	n := harness.StartNode(t, "--metrics", metrics, "--config", configFile(t, "prometheus.return_per_object_metrics = True",
		"default_user = private-user", "default_pass = secret", "default_vhost = private-vhost", "warren.password_hashing = sha256"))
	ch, err := connect(t, "amqp://private-user:secret@"+n.AMQPAddress+"/private-vhost", amqp.Config{}).Channel()
	harness.Check(t, err)
	_, err = ch.QueueDeclare("private-queue", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	harness.Check(t, err)
	harness.Check(t, ch.Publish("", "private-queue", false, false, amqp.Publishing{}))

	for _, path := range strings.Fields(`/ /login /queues /metrics /metrics/ /metrics?family=queue_metrics /metrics/per-object /metrics/detailed?family=queue_metrics
		/health/live /health/ready /health/../metrics/per-object /debug/pprof/goroutine /api/overview /api/queues /api/definitions
		/api/health/checks/is-in-service /api/health/checks/ready-to-serve-clients /api/health/checks/below-node-connection-limit
		/api/health/checks/node-is-quorum-critical /api/health/checks/virtual-hosts /api/health/checks/quorum-queues-without-elected-leaders/all-vhosts`) {
		for _, login := range []string{"", "nobody:wrong@"}[:1+strings.Count(path, "per-object")] {
			if page := fetch(t, nil, "http://"+login+n.HTTPAddress+path); strings.Contains(page, "private-") {
				t.Errorf("%s gives %s", path, page)
			}
		}
	}
	harness.Match(t, "the sums", fetch(t, nil, "http://"+n.HTTPAddress+"/metrics"), "200 …rabbitmq_queues 1…")
	harness.Match(t, "after a wrong login", fetch(t, nil, "http://private-user:wrong@"+n.HTTPAddress+"/metrics"), "401 …")
	harness.Match(t, "after a login", fetch(t, nil, "http://private-user:secret@"+n.HTTPAddress+"/metrics"), `200 …queue="private-queue"…`)
	harness.Match(t, "the metrics port", fetch(t, nil, "http://"+metrics+"/metrics"), `200 …queue="private-queue"…`)
}

func TestMetricsNeedALoginOnEveryPortIfTheFileSaysSo(t *testing.T) {
	t.Parallel()
	plain, secured := harness.ReserveAddress(t), harness.ReserveAddress(t)
	_, port, _ := net.SplitHostPort(secured)
	n := startSecuredNode(t, "prometheus.authentication.enabled = true", "prometheus.path = /stats", "prometheus.tcp.listener = "+plain,
		"prometheus.ssl.ip = 127.0.0.1", "prometheus.ssl.port = "+port, "warren.password_hashing = sha256")
	put(t, n.Node, "/api/users/ada", `{"password": "secret", "tags": "management"}`)
	transport := &http.Transport{TLSClientConfig: n.client(nil).TLSClientConfig}
	for _, url := range []string{"http://%s" + plain + "/stats", "http://%s" + plain + "/stats/per-object", "https://%s" + secured + "/stats/", "http://%s" + n.HTTPAddress + "/metrics"} {
		for login, want := range map[string]string{"": "401 …", "ada:secret@": "401 …", "guest:guest@": "200 …rabbitmq_identity_info…"} {
			harness.Match(t, login+" at "+url, fetch(t, transport, fmt.Sprintf(url, login)), want)
		}
	}
	harness.Match(t, "another path", fetch(t, nil, "http://guest:guest@"+plain+"/statsper-object"), "404 …")
	harness.Match(t, "a probe", fetch(t, nil, "http://"+plain+"/health/ready"), "200 …")
}

func TestResponsesHaveTheFilesHeaders(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, "--config", configFile(t, "management.hsts.policy = max-age=31536000; includeSubDomains", "management.headers.frame_options = DENY"))
	for _, path := range []string{"/login", "/api/overview"} {
		harness.Match(t, path, fetch(t, nil, "http://"+n.HTTPAddress+path), "…Strict-Transport-Security:[max-age=31536000; includeSubDomains]…X-Frame-Options:[DENY]…")
	}
}
