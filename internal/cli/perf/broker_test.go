//go:build linux

package perf_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/cli/perf"
	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const briefly = " --warm-up 0s --duration 300ms"

// measure runs `warren perf` and checks what every result has.
func measure(t *testing.T, node *harness.Node, line string, more ...string) (result perf.Result) {
	t.Helper()
	arguments := append(strings.Fields("perf --json "+line), more...)
	output, status := node.Command(arguments...)
	// A busy machine may need longer to complete anything.
	for duration := time.Second; strings.Contains(output, "no message was completed") && duration < harness.Patience/2; duration *= 3 {
		output, status = node.Command(append(arguments, "--duration", duration.String())...)
	}
	_, document, _ := strings.Cut(output, "{") // the progress comes first
	if err := json.Unmarshal([]byte("{"+document), &result); status != 0 || err != nil {
		t.Fatalf("status %d, %v:\n%s", status, err, output)
	}
	if result.Workload != arguments[2] || result.Broker != "Warren" || result.Count == 0 || result.Seconds <= 0 ||
		math.Abs(result.Rate*result.Seconds/float64(result.Count)-1) > 1e-6 {
		t.Fatalf("implausible: %s", output)
	}
	return result
}

func expectLatency(t *testing.T, result perf.Result) {
	t.Helper()
	if l := result.Latency; l == nil || !slices.IsSorted([]time.Duration{1, l.Median, l.P90, l.P99, l.P999, l.Longest, harness.Patience}) {
		t.Errorf("implausible latency: %+v", l)
	}
}

// topology is what runs have left on a broker.
type topology struct {
	queues, bindings int
	exchange         string
}

func topologyOf(node *harness.Node) (found topology) {
	type item struct{ Name, Type, Source string }
	found.queues = len(node.Queues())
	for _, exchange := range harness.Get[[]item](node, "/api/exchanges") {
		if strings.HasPrefix(exchange.Name, "warren-perf") {
			found.exchange += exchange.Type
		}
	}
	for _, binding := range harness.Get[[]item](node, "/api/bindings") {
		if binding.Source != "" {
			found.bindings++
		}
	}
	return found
}

func TestWorkloadsRunAndCleanUp(t *testing.T) {
	for line, test := range map[string]struct {
		unit  string
		count uint64
		made  topology
	}{
		"crowd --connections 4" + briefly:               {"message", 0, topology{4, 0, ""}},
		"crowd --connections 4 --queues 3" + briefly:    {"message", 0, topology{3, 0, ""}},
		"workers --connections 4" + briefly:             {"message", 0, topology{1, 0, ""}},
		"cores --connections 3 --bindings 30" + briefly: {"message", 0, topology{3, 30, "topic"}},
		"topic" + briefly:                               {"message", 0, topology{1, 10, "topic"}},
		"many-topics --bindings 150" + briefly:          {"message", 0, topology{1, 150, "topic"}},
		"fanout --queues 5" + briefly:                   {"message", 0, topology{5, 5, "fanout"}},
		"durable-fanout --queues 5" + briefly:           {"message", 0, topology{5, 5, "fanout"}},
		"large --in-flight 4" + briefly:                 {"message", 0, topology{1, 0, ""}},
		"latency --rate 200" + briefly:                  {"message", 0, topology{1, 0, ""}},
		"drain --messages 2050":                         {"message", 2050, topology{1, 0, ""}},
		"bindings --bindings 50 --settle 0s":            {"binding", 50, topology{1, 50, "topic"}},
		"start":                                         {"confirm", 1, topology{1, 0, ""}},
	} {
		t.Run(strings.TrimSuffix(line, briefly), func(t *testing.T) {
			t.Parallel()
			node := harness.StartNode(t)
			pid := "--pid=" + strconv.Itoa(node.Pid())
			if line == "start" {
				line += " --url " + node.URL()
			}
			result := measure(t, node, line, pid)
			harness.Equal(t, "left behind", topologyOf(node), topology{})
			harness.Equal(t, "unit", result.Unit, test.unit)
			if test.count == 0 {
				expectLatency(t, result)
			} else {
				harness.Equal(t, "count", result.Count, test.count)
			}
			harness.Equal(t, "has CPU time", result.CPU != nil, result.Workload != "start")
			harness.Equal(t, "has memory", result.Memory != nil && result.Memory.After > 0, result.Workload == "bindings")
			harness.Equal(t, "has ten rates of filling", len(result.Filling) == 10 && slices.Min(result.Filling) > 0, result.Workload == "drain")

			node.Command(append(strings.Fields("perf "+line), pid, "--keep-queues")...)
			harness.Equal(t, "kept", topologyOf(node), test.made)
		})
	}
}

func TestTLSWorkloadInsistsOnTLS(t *testing.T) {
	t.Parallel()
	// This server is only a source of a certificate for loopback.
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	harness.Check(t, err)
	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		harness.Check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	address, certificate := harness.ReserveAddress(t), write("CERTIFICATE", server.Certificate().Raw)
	node := harness.StartNode(t, "--amqps", address, "--tls-cert", certificate, "--tls-key", write("PRIVATE KEY", key))

	if output, status := node.Command("perf", "tls"); status == 0 || !strings.Contains(output, "needs an amqps:// address") {
		t.Errorf("in the clear: status %d, %s", status, output)
	}
	expectLatency(t, measure(t, node, "tls"+briefly, "--url", "amqps://"+address, "--ca-cert", certificate))
	harness.Equal(t, "left behind", topologyOf(node), topology{})
}

func TestAnInterruptedRunCleansUp(t *testing.T) {
	for _, line := range []string{"crowd --connections 3 --duration 1h", "fanout --queues 3 --duration 1h", "latency --duration 1h", "drain --size 16 --unconfirmed 1"} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			node := harness.StartNode(t)
			run := node.Begin(strings.Fields("perf " + line)...)
			harness.Eventually(t, func() error {
				type counts struct{ Publish int }
				if harness.Get[struct {
					Counts counts `json:"message_stats"`
				}](node, "/api/overview").Counts.Publish == 0 {
					return fmt.Errorf("%s has published nothing", line)
				}
				return nil
			})
			run.Interrupt()
			if output, status := run.Wait(); status == 0 || !strings.HasSuffix(output, "interrupted\n") {
				t.Errorf("status %d, %s", status, output)
			}
			harness.Equal(t, "left behind", topologyOf(node), topology{})
		})
	}
}

func standard(t *testing.T, name string, node *harness.Node) (perf.Workload, perf.Options) {
	t.Helper()
	workload, err := perf.Find(name)
	harness.Check(t, err)
	address, err := url.Parse(node.URL())
	harness.Check(t, err)
	return workload, perf.Options{Nodes: []*url.URL{address}, Timeout: harness.Patience}
}

// begin runs a workload, and passes on its progress for as long as somebody listens.
func begin(t *testing.T, workload perf.Workload, options perf.Options) (progress <-chan perf.Progress, wait func() perf.Result) {
	reports, ended := make(chan perf.Progress), make(chan error, 1)
	options.Progress = func(now perf.Progress) {
		select {
		case reports <- now:
		default:
		}
	}
	var result perf.Result
	go func() {
		var err error
		result, err = perf.Run(t.Context(), workload, options)
		ended <- err
	}()
	return reports, func() perf.Result {
		t.Helper()
		harness.Check(t, harness.Await(t, "the result", ended))
		return result
	}
}

// With one message in flight, a stall holds up that one alone. Only the intended times of the others can raise a percentile.
func TestLatencyChargesAStallToEveryMessageThatWasDue(t *testing.T) {
	const duration, stall = 4 * time.Second, time.Second
	for name, pastTheEnd := range map[string]bool{"within the time measured": false, "past its end": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.StartNode(t)
			workload, options := standard(t, "latency", node)
			workload.Rate, workload.InFlight, workload.Persistent, workload.WarmUp, workload.Duration = 100, 1, false, 0, duration
			progress, wait := begin(t, workload, options)
			await := func(what string, reached func(perf.Progress) bool) (now perf.Progress) {
				for now = harness.Await(t, what, progress); !reached(now); {
					now = harness.Await(t, what, progress)
				}
				return now
			}
			await("a delivery", func(now perf.Progress) bool { return now.Phase == "measuring" && now.Count > 5 })
			node.Freeze()
			frozen := await("a report", func(perf.Progress) bool { return true })
			await("the stall", func(now perf.Progress) bool {
				return now.Elapsed > frozen.Elapsed+stall && (!pastTheEnd || now.Phase == "draining")
			})
			node.Thaw()

			// A quarter of the messages were due in the stall, and half of those waited for half of it.
			result := wait()
			if result.Latency.P90 < stall/2 {
				t.Errorf("a stall of over %v gave %+v", stall, *result.Latency)
			}
			if most := uint64(result.Seconds+1) * 200; result.Count > most {
				t.Errorf("%d messages in %.1f s at 100 a second", result.Count, result.Seconds)
			}
		})
	}
}

func TestDrainNoticesMissingMessages(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	workload, options := standard(t, "drain", node)
	workload.Messages = 100
	options.Filled = func() error {
		name := node.Queues()[0].Name
		node.AwaitDepth(name, 100, 0)
		if output, status := node.Command("consume", name, "--count", "1"); status != 0 {
			return fmt.Errorf("status %d: %s", status, output)
		}
		return nil
	}
	_, err := perf.Run(t.Context(), workload, options)
	harness.Match(t, "error", fmt.Sprint(err), "message 0 is missing or out of order: 1 arrived in its place")
	harness.Equal(t, "left behind", topologyOf(node), topology{})
}

func TestStartWaitsForTheBrokerAndCountsTheWait(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	workload, options := standard(t, "start", node)

	impatient := options
	impatient.Timeout = 100 * time.Millisecond
	began := time.Now()
	if _, err := perf.Run(t.Context(), workload, impatient); err == nil || time.Since(began) < impatient.Timeout {
		t.Errorf("without a broker: %v after %v", err, time.Since(began))
	}

	interrupted, interrupt := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer interrupt()
	if _, err := perf.Run(interrupted, workload, options); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a wait that was ended gave %v", err)
	}

	// The delay is what is measured: a run that counted from its connection would leave it out.
	const delay = time.Second
	_, wait := begin(t, workload, options)
	time.Sleep(2 * delay)
	node.Start()
	if result := wait(); result.Seconds < delay.Seconds() {
		t.Errorf("a broker that was %v late was timed at %.3f s", 2*delay, result.Seconds)
	}
}

func TestStartOutlastsAPortThatIsOnlyProbed(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	probe, err := net.Listen("tcp", node.AMQPAddress)
	harness.Check(t, err)
	workload, options := standard(t, "start", node)
	_, wait := begin(t, workload, options)
	connection, err := probe.Accept()
	harness.Check(t, err)
	harness.Check(t, errors.Join(probe.Close(), connection.(*net.TCPConn).SetLinger(0), connection.Close()))
	node.Start()
	wait()
}
