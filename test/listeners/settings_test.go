package listeners_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/harness"
)

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	t.Parallel()
	first, second, metrics := harness.ReserveAddress(t), harness.ReserveAddress(t), harness.ReserveAddress(t)
	n := harness.NewNode(t, "from-flag")
	n.AMQPAddress = ""
	n.Environment = []string{"WARREN_NAME=from-variable", "WARREN_METRICS=" + metrics, "WARREN_CONFIG=" + configFile(t,
		"warren.name = from-file", "warren.metrics = "+harness.ReserveAddress(t), "listeners.tcp.1 = "+first, "listeners.tcp.2 = "+second)}
	n.Start()
	n.AwaitLog("msg=ready", "amqp="+first+","+second, "node=from-flag", "metrics="+metrics)
	for _, address := range []string{first, second} {
		connect(t, "amqp://guest:guest@"+address, amqp.Config{})
	}
	harness.Match(t, "the overview", string(n.Request(harness.Guest(), "/api/overview").Body), `…"http/prometheus"…`)
}

func TestANodeRunsWithoutAnAMQPPort(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, "--amqp", "none")
	n.AwaitLog("msg=ready", "amqp=none")
	n.Stop()
}

func TestLogsAreJSONOnRequest(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, "--config", configFile(t, "log.console.formatter = json", "auth_ldap.password = hunter2", "default_pass = hunter2"))
	n.Stop()
	n.AwaitLog(`"level":"WARN"`, "auth_ldap.password", `"line":2`)
	for line := range strings.Lines(n.Log()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "hunter2") {
			t.Errorf("logged %s", line)
		}
	}
}

func TestTheCheckShowsSourcesAndNoSecrets(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t, "n1")
	path := configFile(t, "heartbeat = 5", "default_pass = hunter2", "ssl_options.password = hunter2", "warren.cluster_secret = hunter2", "channel_max = 1")
	output, status := n.Command("config", "check", path, "--channel-max", "7")
	harness.Equal(t, "the status", status, 0)
	harness.Equal(t, "a secret is shown", strings.Contains(output, "hunter2"), false)
	for _, line := range []string{
		`warning: .*line 3: ssl_options.password .*`, `heartbeat +5 +line 1: heartbeat`, `channel-max +7 +flag`,
		`default-pass +\(hidden\) +line 2: default_pass`, `frame-max +131072 +default`,
	} {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(output) {
			t.Errorf("no line %q in:\n%s", line, output)
		}
	}
}
