// Package perf runs load tests against any AMQP 0-9-1 broker.
package perf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/cli/client"
)

// Kind is the shape of a workload. It decides which settings apply.
type Kind uint8

// The kinds of workload. Those from Backlog on measure memory.
const (
	// Flow sends messages from one publisher to one consumer.
	Flow Kind = iota
	// Crowd has many publishers and as many consumers, each on its own connection.
	Crowd
	// Drain fills a queue, and then times its emptying.
	Drain
	// Start times a broker that is starting, up to its first confirm.
	Start
	// Churn declares, binds and deletes queues.
	Churn
	// Backlog fills a queue that nobody consumes.
	Backlog
	// IdleQueues declares queues and leaves them alone.
	IdleQueues
	// IdleConnections opens connections and leaves them alone.
	IdleConnections
	// IdleBindings binds one queue many times.
	IdleBindings
)

// MeasuresMemory tells the kinds that report bytes from those that report a rate.
func (k Kind) MeasuresMemory() bool { return k >= Backlog }

// Timed tells the kinds that run for a time from those that run to a count.
func (k Kind) Timed() bool { return k == Flow || k == Crowd || k == Churn }

// Unit names what the kind counts.
func (k Kind) Unit() string {
	return [...]string{
		Flow: "message", Crowd: "message", Drain: "message", Start: "confirm", Churn: "cycle",
		Backlog: "message", IdleQueues: "queue", IdleConnections: "connection", IdleBindings: "binding",
	}[k]
}

// Workload defines a load test. Settings that its kind does not use are zero.
type Workload struct {
	Name    string
	Summary string
	Kind    Kind
	// ClusterSize is the number of nodes that the broker must have.
	ClusterSize int
	// Remote puts the queues on the second node while the clients use the first.
	Remote bool
	// Copies is the number of nodes that hold each queue.
	Copies int
	// TLS asks for amqps:// addresses.
	TLS bool
	// FanOut sends each message to every queue, and counts deliveries.
	FanOut bool
	// Bindings, unless 0, is the number of patterns on a topic exchange, whose keys the messages take in turn. The queues share them.
	Bindings int
	// Rate, unless 0, is the messages a second. Their latency counts from when they should have been sent.
	Rate int

	Queues      int
	Connections int
	Messages    int
	BodySize    int
	Persistent  bool
	// InFlight bounds the messages that are published and not yet consumed. In a fan-out it counts their deliveries.
	InFlight int
	// Unconfirmed bounds the publishes that await a confirm; 0 turns confirms off.
	Unconfirmed int
	// Prefetch bounds each consumer's unacknowledged messages; 0 means auto-ack.
	Prefetch int
	// AckEvery is the number of deliveries that one multiple ack covers.
	AckEvery int

	WarmUp   time.Duration
	Duration time.Duration
	// Settle is the pause before each reading of memory.
	Settle time.Duration
}

// Workloads returns the standard workloads.
func Workloads() []Workload {
	const (
		warmUp   = 2 * time.Second
		duration = 5 * time.Second
		settle   = 3 * time.Second

		fanOutSummary = "to 100 queues, counting deliveries; 200 publishes (20,000 deliveries) in flight, 100 consumers on one channel"
	)
	transient := Workload{
		Kind: Flow, ClusterSize: 1, Copies: 1, Queues: 1, BodySize: 16, InFlight: 20_000, AckEvery: 100,
		WarmUp: warmUp, Duration: duration,
	}

	durable := transient
	durable.BodySize = 1024
	durable.Persistent = true
	durable.Unconfirmed = 1000
	durable.Prefetch = 1000

	fanOut := func(w *Workload) { w.FanOut, w.Queues = true, 100 }
	crowd := func(w *Workload) {
		w.Kind, w.Connections, w.InFlight = Crowd, 100, 200
		w.Prefetch, w.AckEvery = 10, 1
	}

	return []Workload{
		transient.variant("transient", "16 B, transient, auto-ack"),
		durable.variant("durable", "1 KiB, persistent, 1,000 unconfirmed, prefetch 1,000, one ack per 100"),
		durable.variant("many", "durable, over 100 queues in turn", func(w *Workload) { w.Queues = 100 }),
		durable.variant("one-by-one", "durable, waiting for each confirm", func(w *Workload) { w.Unconfirmed = 1 }),
		transient.variant("ping", "transient, one message in flight", func(w *Workload) { w.InFlight = 1 }),
		transient.variant("remote", "transient, both clients on the node that does not own the queue",
			func(w *Workload) { w.ClusterSize, w.Remote = 2, true }),
		durable.variant("replicated", "durable, three copies on three nodes", func(w *Workload) { w.ClusterSize, w.Copies = 3, 3 }),
		{
			Name: "churn", Summary: "three nodes; 16 connections each declare, bind and delete a durable queue",
			Kind: Churn, ClusterSize: 3, Copies: 1, Connections: 16, WarmUp: warmUp, Duration: duration,
		}, {
			Name: "backlog", Summary: "resident memory 3 s after 5 million confirmed 100 B messages",
			Kind: Backlog, ClusterSize: 1, Copies: 1, Queues: 1, Messages: 5_000_000, BodySize: 100,
			Persistent: true, Unconfirmed: 1000, Settle: settle,
		}, {
			Name: "queues", Summary: "resident memory for each of 10,000 idle queues",
			Kind: IdleQueues, ClusterSize: 1, Copies: 1, Queues: 10_000, Settle: settle,
		}, {
			Name: "connections", Summary: "resident memory for each of 5,000 idle connections with a channel",
			Kind: IdleConnections, ClusterSize: 1, Connections: 5000, Settle: settle,
		}, {
			Name: "bindings", Summary: "resident memory for each of 10,000 topic bindings",
			Kind: IdleBindings, ClusterSize: 1, Copies: 1, Queues: 1, Bindings: 10_000, Settle: settle,
		},
		durable.variant("crowd", "100 publishers, 100 consumers, a queue for each pair; 1 KiB, persistent, 10 unconfirmed, prefetch 10, an ack each",
			crowd, func(w *Workload) { w.Queues, w.Unconfirmed = 100, 10 }),
		transient.variant("workers", "100 publishers and 100 consumers on one queue; 16 B, transient, prefetch 10, an ack each", crowd),
		transient.variant("cores", "8 publishers, 8 consumers, a queue for each pair; transient, through a topic exchange with 10,000 bindings", func(w *Workload) {
			w.Kind, w.Connections, w.Queues, w.Bindings = Crowd, 8, 8, 10_000
		}),
		transient.variant("topic", "transient, through a topic exchange with 10 bindings", func(w *Workload) { w.Bindings = 10 }),
		transient.variant("many-topics", "transient, through a topic exchange with 100,000 bindings", func(w *Workload) { w.Bindings = 100_000 }),
		transient.variant("fanout", "transient, "+fanOutSummary, fanOut),
		durable.variant("durable-fanout", "durable, "+fanOutSummary, fanOut),
		durable.variant("large", "1 MiB, persistent, 16 unconfirmed, prefetch 16", func(w *Workload) {
			w.BodySize, w.InFlight, w.Unconfirmed = 1<<20, 64, 16
			w.Prefetch, w.AckEvery = 16, 4
		}),
		durable.variant("tls", "durable, over TLS", func(w *Workload) { w.TLS = true }),
		durable.variant("latency", "durable at 5,000 a second; latency counts from the intended send time", func(w *Workload) { w.Rate = 5000 }),
		durable.variant("drain", "durable; 10 million messages are published first, and their consumption is timed", func(w *Workload) {
			w.Kind, w.Messages = Drain, 10_000_000
			w.InFlight, w.WarmUp, w.Duration = 0, 0, 0
		}),
		{
			Name: "start", Summary: "the time from now to the first confirm, of a broker that is starting",
			Kind: Start, ClusterSize: 1, Copies: 1, Queues: 1, Messages: 1, BodySize: stampSize, Persistent: true, Unconfirmed: 1,
		},
	}
}

// variant is w under a name, with some changes.
func (w Workload) variant(name, summary string, changes ...func(*Workload)) Workload {
	w.Name, w.Summary = name, summary
	for _, change := range changes {
		change(&w)
	}
	return w
}

// Find returns the standard workload of that name.
func Find(name string) (Workload, error) {
	var names []string
	for _, workload := range Workloads() {
		if workload.Name == name {
			return workload, nil
		}
		names = append(names, workload.Name)
	}
	return Workload{}, fmt.Errorf("unknown workload %q; choose one of %s", name, strings.Join(names, ", "))
}

// Validate refuses settings that could not run or would stall.
func (w Workload) Validate() error {
	const most = 1_000_000
	queues, connections := within("the number of queues", w.Queues, 1, most), within("the number of connections", w.Connections, 1, most)
	bodySize := within("the body size", w.BodySize, stampSize, client.MaxBodySize)
	var times error
	if w.WarmUp < 0 || w.Settle < 0 || w.Duration <= 0 && w.Kind.Timed() {
		times = errors.New("the duration must be above zero, and no time may be negative")
	}
	// A consumer that waits for more than its prefetch allows would never ack.
	consuming := cmp.Or(within("the prefetch", w.Prefetch, 0, math.MaxUint16),
		within("the number of messages per ack, which the prefetch bounds,", w.AckEvery, 1, cmp.Or(w.Prefetch, math.MaxInt32)))
	flowing := cmp.Or(times, queues, bodySize,
		within("the number of messages in flight", w.InFlight, 1, math.MaxInt32),
		within("the number of unconfirmed messages", w.Unconfirmed, 0, client.MaxWindow), consuming)
	filling := cmp.Or(times, queues, bodySize,
		within("the number of messages", w.Messages, 1, math.MaxInt32),
		within("the number of unconfirmed messages", w.Unconfirmed, 1, client.MaxWindow))
	switch w.Kind {
	case Flow:
		if w.Bindings > 0 && (w.Queues > 1 || w.FanOut) {
			return errors.New("the bindings of a topic exchange all lead to one queue")
		}
		return cmp.Or(flowing, within("the number of bindings", w.Bindings, 0, most), within("the rate", w.Rate, 0, most))
	case Crowd:
		return cmp.Or(within("the number of connections", w.Connections, 1, maxCrowd), flowing,
			within("the number of queues, which the connections bound,", w.Queues, 1, w.Connections),
			within("the number of bindings, of which each queue needs one,", cmp.Or(w.Bindings, w.Queues), w.Queues, most))
	case Drain:
		return cmp.Or(filling, consuming)
	case Backlog, Start:
		return filling
	case IdleBindings:
		return cmp.Or(times, within("the number of bindings", w.Bindings, 1, most))
	case IdleQueues:
		return cmp.Or(times, queues)
	default:
		return cmp.Or(times, connections)
	}
}

func within(what string, value, least, most int) error {
	if value < least || value > most {
		return fmt.Errorf("%s must be between %d and %d, not %d", what, least, most, value)
	}
	return nil
}
