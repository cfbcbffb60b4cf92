// Package growth_test does everyday things to many queues, bindings, consumers or messages at once.
// The test checks each scenario's results with a few. The benchmark times its steps with many, and with ten times as many:
//
//	go test ./test/growth -run '^$' -bench . -benchtime 1x
package growth_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

var smallCount = flag.Int("growth.count", 3000, "the smaller number of things that the benchmark makes")

func TestMain(m *testing.M) { harness.Main(m) }

var scenarios = []struct {
	name string
	run  func(*stage)
}{
	{"queues", manyQueues}, {"exclusive", manyExclusiveQueues}, {"replicated", manyReplicatedQueues},
	{"bindings", manyBindings}, {"exchanges", manyExchanges}, {"vhosts", manyVhosts},
	{"consumers", manyConsumers}, {"connections", manyConnections},
	{"unacknowledged", manyUnacknowledged}, {"features", manyWithFeatures},
}

func TestScenarios(t *testing.T) {
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			// Enough for indexed lists of bindings, and for several pages of unacknowledged deliveries.
			scenario.run(&stage{TB: t, count: 100})
		})
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, scenario := range scenarios {
		var small, large stage
		measure := func(s *stage, count int) bool {
			return b.Run(fmt.Sprint(scenario.name, "/", count), func(b *testing.B) {
				*s = stage{TB: b, count: count}
				scenario.run(s)
			})
		}
		if !measure(&small, *smallCount) || !measure(&large, 10**smallCount) || len(small.steps) != len(large.steps) {
			continue
		}
		for i, from := range small.steps {
			to := large.steps[i].took
			fmt.Printf("    %-32s %6d ms %6d ms %6.1fx\n", from.name, from.took.Milliseconds(), to.Milliseconds(), float64(to)/float64(from.took))
		}
	}
}

// A stage is one run of a scenario.
type stage struct {
	testing.TB
	count   int
	node    *harness.Node
	channel *client.Channel
	steps   []timing
}

type timing struct {
	name string
	took time.Duration
}

func (s *stage) start() { s.use(harness.StartNode(s)) }

func (s *stage) use(node *harness.Node) { s.node, s.channel = node, client.Open(s, node.URL()) }

func (s *stage) step(name string, run func()) {
	began := time.Now()
	run()
	s.steps = append(s.steps, timing{name, time.Since(began)})
	s.channel.Connection.Answered()
}

func (s *stage) restart() {
	s.step("restart", func() {
		s.node.Kill()
		s.node.Start()
		s.use(s.node)
	})
}

func name(number int) string { return fmt.Sprint("q", number) }

// each calls for every name, on enough channels of a connection that the calls share their syncs.
func (s *stage) each(connection *client.Connection, call func(channel *amqp091.Channel, name string) error) {
	s.Helper()
	failures := make([]error, 50)
	var callers sync.WaitGroup
	for first := range failures {
		channel := connection.Open()
		callers.Go(func() {
			for number := first; number < s.count && failures[first] == nil; number += len(failures) {
				failures[first] = call(channel.Channel, name(number))
			}
		})
	}
	callers.Wait()
	harness.Check(s, errors.Join(failures...))
}

func (s *stage) declare(arguments amqp091.Table) {
	s.each(s.channel.Connection, func(channel *amqp091.Channel, name string) error {
		return client.Failure(channel.QueueDeclare(name, true, false, false, false, arguments))
	})
}

func (s *stage) bind(exchange string) {
	s.each(s.channel.Connection, func(channel *amqp091.Channel, name string) error {
		return channel.QueueBind(name, "1", exchange, false, nil)
	})
}

// publish sends numbered messages to a queue, and waits for their confirms.
func (s *stage) publish(queue string, count int, adapt func(number int, message *amqp091.Publishing)) {
	s.Helper()
	confirmations := make([]*amqp091.DeferredConfirmation, count)
	for number := range confirmations {
		message := client.Persistent(fmt.Sprint(number))
		if adapt != nil {
			adapt(number, &message)
		}
		var err error
		confirmations[number], err = s.channel.PublishWithDeferredConfirm("", queue, false, false, message)
		harness.Check(s, err)
	}
	s.channel.ExpectAcks(confirmations)
}

// request times one call of the HTTP API.
func (s *stage) request(step, method, path, document string) {
	s.step(step, func() { harness.Check(s, s.node.TryRequest(s.Context(), method, path, document, nil)) })
}

// list times a listing, which must have at least that many entries.
func (s *stage) list(what string, least int) {
	s.step("list "+what, func() {
		var entries []struct{}
		if harness.Check(s, s.node.TryRequest(s.Context(), http.MethodGet, "/api/"+what, "", &entries)); len(entries) < least {
			s.Fatalf("%d %s are listed, want at least %d", len(entries), what, least)
		}
	})
}
