// Package listeners_test checks how a node is configured and reached: TLS, the PROXY protocol and cluster secrets.
package listeners_test

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func write(t *testing.T, path string, contents []byte) string {
	t.Helper()
	harness.Check(t, os.WriteFile(path, contents, 0o600))
	return path
}

func configFile(t *testing.T, lines ...string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "rabbitmq.conf"), []byte(strings.Join(lines, "\n")))
}

func dial(t *testing.T, url string, config amqp.Config) (*amqp.Connection, error) {
	conn, err := amqp.DialConfig(url, config)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func connect(t *testing.T, url string, config amqp.Config) *amqp.Connection {
	t.Helper()
	conn, err := dial(t, url, config)
	harness.Check(t, err)
	return conn
}

// roundTrip sends a message that spans many frames and TLS records.
func roundTrip(t *testing.T, conn *amqp.Connection) {
	t.Helper()
	ch, err := conn.Channel()
	harness.Check(t, err)
	queue, err := ch.QueueDeclare("", false, false, true, false, nil)
	harness.Check(t, err)
	deliveries, err := ch.Consume(queue.Name, "", true, false, false, false, nil)
	harness.Check(t, err)
	body := bytes.Repeat([]byte(rand.Text()), 40_000)
	harness.Check(t, ch.Publish("", queue.Name, false, false, amqp.Publishing{Body: body}))
	harness.Equal(t, "the body is intact", bytes.Equal(harness.Await(t, "the message", deliveries).Body, body), true)
}

func refused(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil {
		t.Fatalf("%s was let in", what)
	}
}
