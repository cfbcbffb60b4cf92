package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/cli/perf"
	"github.com/warrenmq/warren/test/harness"
)

func TestPerfRefusesBadFlagsWithTheCause(t *testing.T) {
	// Nothing listens there, so a line that slips through loads no broker.
	nowhere := "amqp://" + harness.ReserveAddress(t)
	for line, want := range map[string]string{
		"bindings":                         "workload bindings measures the broker's memory, so it needs --pid",
		"bindings --pid 1 --bindings 0":    "number of bindings must be between 1 and 1000000, not 0",
		"bindings --pid 1 --duration 1s":   "--duration does not apply to workload bindings",
		"crowd --connections 0":            "number of connections must be between 1 and 10000, not 0",
		"crowd --connections 10001":        "number of connections must be between 1 and 10000, not 10001",
		"crowd --connections 2 --queues 3": "number of queues, which the connections bound, must be between 1 and 2, not 3",
		"crowd --ack-every 2":              "--ack-every does not apply to workload crowd",
		"workers --rate 10":                "--rate does not apply to workload workers",
		"workers --in-flight 0":            "number of messages in flight must be between 1",
		"topic --queues 2":                 "bindings of a topic exchange all lead to one queue",
		"topic --bindings -1":              "--bindings must be at least 1",
		"topic --bindings 0":               "--bindings must be at least 1",
		"transient --bindings -1":          "number of bindings must be between 0 and 1000000, not -1",
		"many-topics --bindings 1000001":   "number of bindings must be between 0 and 1000000, not 1000001",
		"fanout --queues 1 --bindings 2":   "bindings of a topic exchange all lead to one queue",
		"fanout --queues 0":                "number of queues must be between 1",
		"durable-fanout --connections 2":   "--connections does not apply to workload durable-fanout",
		"large --ack-every 17":             "messages per ack, which the prefetch bounds, must be between 1 and 16, not 17",
		"large --size 1000000000":          "body size must be between 16",
		"tls":                              "workload tls needs an amqps:// address",
		"latency --rate -1":                "the rate must be between 0 and 1000000, not -1",
		"latency --duration 0s":            "duration must be above zero",
		"drain --messages 0":               "number of messages must be between 1",
		"drain --unconfirmed 0":            "number of unconfirmed messages must be between 1",
		"drain --prefetch 0 --ack-every 5": "--ack-every needs a --prefetch above 0",
		"drain --duration 1s":              "--duration does not apply to workload drain",
		"start --messages 2":               "--messages does not apply to workload start",
		"start --node " + nowhere:          "--node does not apply to workload start",
		"start drain":                      "name one workload",
	} {
		root := NewCommand()
		root.SetArgs(strings.Fields("perf " + line + " --url " + nowhere))
		if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestPerfStartNeedsAnAMQPURL(t *testing.T) {
	root := NewCommand()
	root.SetArgs([]string{"perf", "start", "--url", "http://" + harness.ReserveAddress(t)})
	if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), "needs an amqp://") {
		t.Errorf("got %v", err)
	}
}

func TestPerfDescribesEachKindOfResult(t *testing.T) {
	for want, result := range map[string]perf.Result{
		"first confirm after 250 ms": {Unit: "confirm", Count: 1, Seconds: 0.25, Rate: 4},
		"rate 500 messages/s (1,000 in 2.0 s) filling 3,000/s in the first tenth, 1,000/s in the last": {
			Unit: "message", Count: 1000, Seconds: 2, Rate: 500, Filling: []float64{3000, 2000, 1000},
		},
		"rate 5 messages/s (5 in 1.0 s) latency p50 1.00 ms, p90 2.00 ms, p99 3.00 ms, p99.9 4.00 ms, max 1.00 s": {
			Unit: "message", Count: 5, Seconds: 1, Rate: 5, Latency: &perf.Latency{Median: 1e6, P90: 2e6, P99: 3e6, P999: 4e6, Longest: time.Second},
		},
		"rate 10 bindings/s (10 in 1.0 s) memory 3.00 MB resident, from 1.00 MB: 200 KB per binding": {
			Unit: "binding", Count: 10, Seconds: 1, Rate: 10, Memory: &perf.Memory{Before: 1e6, After: 3e6, PerUnit: 2e5},
		},
	} {
		result.Workload, result.Broker = "this", "Warren"
		if got := strings.Join(strings.Fields(describePerfResult(result)), " "); got != "workload this on Warren "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
