package node_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/warrenmq/warren/internal/node"
	"github.com/warrenmq/warren/internal/node/config"
)

// patience only ends a test that has failed.
const patience = time.Minute

func receive[T any](t *testing.T, what string, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(patience):
		t.Fatalf("waited in vain for %s", what)
		panic("unreachable")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSettings also has the test end with a search for goroutines, after all its other clean-ups.
func newSettings(t *testing.T) config.Node {
	t.Cleanup(func() { goleak.VerifyNone(t) })
	settings := config.Default()
	settings.Name, settings.DataDirectory, settings.DiskFreeLimit = "n1", t.TempDir(), 0
	settings.AMQP, settings.HTTP, settings.Secret = []string{"127.0.0.1:0"}, []string{"127.0.0.1:0"}, strings.Repeat("s", 32)
	return settings
}

// readiness is a log that passes on the "ready" line, the only place that names the ports.
type readiness struct {
	slog.Handler
	ready chan map[string]string
}

func (r readiness) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "ready" {
		fields := map[string]string{}
		for field := range record.Attrs {
			fields[field.Key] = field.Value.String()
		}
		r.ready <- fields
	}
	return r.Handler.Handle(ctx, record)
}

type running struct {
	t      *testing.T
	cancel context.CancelFunc
	ready  chan map[string]string
	ended  chan error
}

func run(t *testing.T, settings config.Node) *running {
	ctx, cancel := context.WithCancel(t.Context())
	r := &running{t, cancel, make(chan map[string]string, 8), make(chan error, 1)}
	log := slog.New(readiness{slog.NewTextHandler(t.Output(), nil), r.ready})
	go func() {
		r.ended <- node.Run(ctx, settings, log)
		close(r.ended)
	}()
	t.Cleanup(r.stop)
	return r
}

func (r *running) stop() {
	r.t.Helper()
	r.cancel()
	check(r.t, receive(r.t, "the node to stop", r.ended))
}

func (r *running) addresses() (addresses map[string]string) {
	r.t.Helper()
	select {
	case addresses = <-r.ready:
	case err := <-r.ended:
		r.t.Fatalf("the node ended: %v", err)
	case <-time.After(patience):
		r.t.Fatal("the node never got ready")
	}
	return addresses
}

func connect(t *testing.T, address string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.Dial("amqp://guest:guest@" + address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	check(t, err)
	return conn, ch
}

func consumeOne(t *testing.T, ch *amqp.Channel) amqp.Delivery {
	t.Helper()
	deliveries, err := ch.Consume("q", "", false, false, false, false, nil)
	check(t, err)
	return receive(t, "a delivery", deliveries)
}

func TestANodeStopsWithoutATraceAndStartsAgain(t *testing.T) {
	settings := newSettings(t)
	first := run(t, settings)
	conn, ch := connect(t, first.addresses()["amqp"])
	closed, confirms := conn.NotifyClose(make(chan *amqp.Error, 1)), ch.NotifyPublish(make(chan amqp.Confirmation, 1))
	_, err := ch.QueueDeclare("q", true, false, false, false, nil)
	check(t, errors.Join(err, ch.Confirm(false), ch.Publish("", "q", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("kept")})))
	if !receive(t, "the confirm", confirms).Ack {
		t.Fatal("the publish was nacked")
	}
	if d := consumeOne(t, ch); string(d.Body) != "kept" || d.Redelivered {
		t.Fatalf("got %q, redelivered %v", d.Body, d.Redelivered)
	}
	first.stop()
	if reason := receive(t, "connection.close", closed); reason == nil || reason.Code != amqp.ConnectionForced {
		t.Errorf("the client was told %v, want code 320", reason)
	}
	goleak.VerifyNone(t)

	// In one process, this works only if the first run gave up its locks.
	settings.Cluster = "127.0.0.1:0"
	_, ch = connect(t, run(t, settings).addresses()["amqp"])
	if d := consumeOne(t, ch); string(d.Body) != "kept" || !d.Redelivered {
		t.Errorf("after the restart got %q, redelivered %v", d.Body, d.Redelivered)
	}
}

func TestStoppingEndsIdleConnections(t *testing.T) {
	r := run(t, newSettings(t))
	addresses := r.addresses()
	silent, err := net.Dial("tcp", addresses["amqp"])
	check(t, err)
	defer func() { _ = silent.Close() }()
	connect(t, addresses["amqp"]) // accepted after the silent one, so that one is being served

	// Only the node can end this client's kept connection, and with it the client's goroutines.
	client := http.Client{Transport: &http.Transport{}, Timeout: patience}
	response, err := client.Head("http://guest:guest@" + addresses["http"] + "/api/overview")
	check(t, err)
	check(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatalf("got %s", response.Status)
	}
	r.stop()
	goleak.VerifyNone(t)
}

func listen(t *testing.T) *net.TCPListener {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestANodeCanBeStoppedWhileItWaitsToJoin(t *testing.T) {
	settings, mute := newSettings(t), listen(t)
	settings.Cluster, settings.Join = "127.0.0.1:0", []string{mute.Addr().String()}
	r := run(t, settings)
	check(t, mute.SetDeadline(time.Now().Add(patience)))
	conn, err := mute.Accept()
	check(t, err)
	defer func() { _ = conn.Close() }()
	if r.stop(); len(r.ready) > 0 {
		t.Error("the node served without a cluster")
	}
}

func TestAFailedStartLeavesNothingRunning(t *testing.T) {
	settings, used := newSettings(t), listen(t).Addr().String()
	run(t, settings).addresses()
	for want, change := range map[string]func(*config.Node){
		"choose another --amqp":     func(n *config.Node) { n.AMQP = []string{used} },
		"choose another --http":     func(n *config.Node) { n.HTTP = []string{used} },
		"choose another --cluster":  func(n *config.Node) { n.Cluster = used },
		"in use by another process": func(*config.Node) {},
	} {
		second := settings
		change(&second)
		if err := receive(t, "the failure", run(t, second).ended); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
