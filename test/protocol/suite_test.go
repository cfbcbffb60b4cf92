// Package protocol_test checks the AMQP behaviour that Warren shares with
// RabbitMQ, down to codes and texts.
//
// Each test runs on a lone node, and again through a node that owns none of its
// queues, at factors 1 and 2. With WARREN_TEST_AMQP_URL set it runs against that
// broker instead, which is how the tests themselves are checked against RabbitMQ
// (with its consistent-hash plugin):
//
//	WARREN_TEST_AMQP_URL=amqp://guest:guest@127.0.0.1:5672/ go test ./test/protocol
//
// What Warren does differently on purpose is in the methods of departures, and
// is asked only of a broker that names itself Warren.
package protocol_test

import (
	"maps"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestProtocol(t *testing.T) {
	if url := os.Getenv("WARREN_TEST_AMQP_URL"); url != "" {
		t.Run("external", func(t *testing.T) {
			runMethods(t, suite{url})
			if strings.Contains(serverProperty(t, url, "information"), "Warren") {
				runMethods(t, departures{suite{url}})
			}
		})
		return
	}
	for name, start := range map[string]func(*testing.T) *harness.Node{
		"local":      func(t *testing.T) *harness.Node { return harness.StartNode(t) },
		"remote":     func(t *testing.T) *harness.Node { return startCrowdedNode(t, 1) },
		"replicated": func(t *testing.T) *harness.Node { return startCrowdedNode(t, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := suite{start(t).URL()}
			runMethods(t, broker)
			runMethods(t, departures{broker})
		})
	}
}

// startCrowdedNode returns a cluster's node that has so many queues that all
// new ones are placed on the other two. The tests need not know of it.
func startCrowdedNode(t *testing.T, factor int) *harness.Node {
	const crowd = 100
	node := harness.StartCluster(t, 3, "--default-replication-factor", strconv.Itoa(factor)).Follower()
	channel := client.Open(t, node.URL())
	for range crowd {
		channel.Declare(client.Queue{Name: client.Name("crowd"), Arguments: merged(client.Locator("client-local"), table{"x-replication-factor": 1})})
	}
	if probe := node.Queue(channel.Declare(client.Queue{})); probe.Node == node.Name || len(probe.Members) != factor {
		t.Fatalf("a new queue is %+v, want %d copies and another owner than %s", probe, factor, node.Name)
	}
	channel.Connection.Finish()
	return node
}

// suite is a broker under test. Each of its exported methods is a test.
type suite struct{ url string }

func runMethods(t *testing.T, tests any) {
	for method, test := range reflect.ValueOf(tests).Methods() {
		t.Run(method.Name, func(t *testing.T) {
			t.Parallel()
			test.Interface().(func(*testing.T))(t)
		})
	}
}

func serverProperty(t *testing.T, url, name string) string {
	t.Helper()
	text, _ := client.Dial(t, url).Properties[name].(string)
	return text
}

func (s suite) open(t *testing.T) *client.Channel {
	t.Helper()
	return client.Open(t, s.url)
}

func (s suite) wire(t *testing.T) *wire.Connection {
	t.Helper()
	return wire.Open(t, s.url)
}

// queueName returns a fresh name whose queue is deleted when the test ends.
func (s suite) queueName(t *testing.T) string {
	name := client.Name("queue")
	t.Cleanup(func() { harness.Check(t, client.Failure(s.open(t).QueueDelete(name, false, false, false))) })
	return name
}

// exchangeName returns a fresh name whose exchange is deleted when the test ends.
func (s suite) exchangeName(t *testing.T) string {
	name := client.Name("exchange")
	t.Cleanup(func() { harness.Check(t, s.open(t).ExchangeDelete(name, false, false)) })
	return name
}

// queue declares a durable queue that holds the given messages.
func (s suite) queue(t *testing.T, bodies ...string) string {
	t.Helper()
	channel := s.open(t)
	name := channel.Declare(client.Queue{Name: s.queueName(t), Durable: true})
	channel.Send("", name, bodies...)
	return name
}

func (s suite) exchange(t *testing.T, kind string) string {
	t.Helper()
	return s.open(t).DeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: kind})
}

// boundQueue declares a durable queue with one binding.
func (s suite) boundQueue(t *testing.T, exchange, key string) string {
	t.Helper()
	queue := s.queue(t)
	s.open(t).Bind(queue, exchange, key)
	return queue
}

type table = amqp091.Table

var (
	classic    = table{"x-queue-type": "classic"}
	quorum     = table{"x-queue-type": "quorum"}
	queueTypes = map[string]table{"classic": classic, "quorum": quorum}
)

func merged(tables ...table) table {
	all := table{}
	for _, one := range tables {
		maps.Copy(all, one)
	}
	return all
}

// queueWith declares a durable queue with all these arguments.
func (s suite) queueWith(t *testing.T, arguments ...table) string {
	t.Helper()
	return s.open(t).Declare(client.Queue{Name: s.queueName(t), Durable: true, Arguments: merged(arguments...)})
}

func eachQueueType(t *testing.T, test func(t *testing.T, kind table)) {
	for name, kind := range queueTypes {
		t.Run(name, func(t *testing.T) { test(t, kind) })
	}
}
