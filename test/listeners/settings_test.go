package listeners_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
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

func TestTheCheckReadsTheDefinitions(t *testing.T) {
	t.Parallel()
	n := harness.NewNode(t, "n1")
	const queue = `"queues":[{"vhost":"/","name":"q"}],"bindings":[{"vhost":"/","source":"amq.direct","destination":"q","destination_type":"queue"}]`
	for text, want := range map[string]string{
		"{\nnonsense":     "1 …definitions.json: line 2: this is not JSON…",
		`{` + queue + `}`: "0 SETTING…",
		`{"queues":[{"vhost":"other","name":"q"}]}`:                                 "0 warning: a new cluster would not start: …has that vhost\nSETTING…",
		`{"parameters":[{"vhost":"/","component":"shovel","name":"s","value":{}}]}`: "0 warning: …Warren has no shovels…",
	} {
		path := write(t, filepath.Join(t.TempDir(), "definitions.json"), []byte(text))
		output, status := n.Command("config", "check", configFile(t, "load_definitions = "+path))
		harness.Match(t, text, fmt.Sprint(status, " ", output), want)
	}
}

func TestTheCheckWarnsOfAFirstUserThatAStartWouldRefuse(t *testing.T) {
	t.Parallel()
	output, status := harness.NewNode(t, "n1").Command("config", "check", configFile(t, "default_user = ada\nlisteners.tcp.default = 5672"))
	harness.Match(t, "the check", fmt.Sprint(status, " ", output), "0 warning: a new cluster would not start: …--default-pass\nSETTING…")
}

func TestANameThatTheClusterDoesNotHaveGetsAWarning(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, "--cluster-name", "old")
	n.Stop()
	harness.Equal(t, "a warning at the first start", strings.Contains(n.Log(), "set_cluster_name"), false)
	n.Flags = []string{"--config", configFile(t, "cluster_name = new")}
	n.Start()
	n.AwaitLog("level=WARN", "set_cluster_name", "setting=new", "name=old")
}
