//go:build chaos

package chaos_test

import (
	"cmp"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

const fanoutExchange = "amq.fanout"

// keyHeader has a message's stream, so that a partitioned queue owes each stream its order, as any other queue does.
const keyHeader = "stream"

type queue struct {
	name   string
	factor int
	// changing lets policies change its factor.
	changing  bool
	fanout    bool
	consumers int
	// holds has confirmed publishes held too. Untold and committing say how its publishers send.
	holds, untold, committing bool
	// letters, unless empty, is the queue that all its messages go to as dead letters.
	letters string
	// A sink has no publishers of its own.
	sink bool
	// parts, unless 0, is how many it begins with. With single, each has one active consumer.
	parts  int
	single bool
}

// hoard tells a queue that is read only at the end. It gives repairs and moves a
// backlog to carry, and shows its stored order, which redeliveries hide in the others.
func (q queue) hoard() bool { return q.consumers == 0 }

var queues = []queue{
	{name: "one-solo", factor: 1, consumers: 1},
	{name: "one-shared", factor: 1, consumers: 2, fanout: true},
	{name: "one-hoard", factor: 1},
	{name: "two-solo", factor: 2, consumers: 1},
	{name: "two-shared", factor: 2, consumers: 3, fanout: true},
	{name: "two-hoard", factor: 2},
	{name: "three-solo", factor: 3, consumers: 1},
	{name: "three-shared", factor: 3, consumers: 3, fanout: true},
	{name: "three-hoard", factor: 3},
	{name: "changing-solo", factor: 1, changing: true, consumers: 1},
	{name: "changing-shared", factor: 3, changing: true, consumers: 2},
	{name: "changing-hoard", factor: 2, changing: true},
	{name: "untold-solo", factor: 1, consumers: 1, untold: true},
	{name: "untold-hoard", factor: 2, untold: true},
	{name: "holding-hoard", factor: 2, holds: true},
	{name: "committing-hoard", factor: 2, committing: true},
	{name: "parts-solo", factor: 1, consumers: 1, parts: 2},
	{name: "parts-shared", factor: 2, consumers: 3, parts: 3, single: true, fanout: true},
	{name: "parts-hoard", factor: 3, parts: 2},
	{name: "letters-hoard", factor: 2, sink: true},
	{name: "mortal", factor: 2, letters: "letters-hoard"},
}

func (r *run) declareQueues() {
	channel := client.Open(r.t, r.nodes[0].URL())
	for _, q := range queues {
		arguments := amqp091.Table{"x-replication-factor": int32(q.factor)}
		if q.holds {
			arguments["x-when-down"] = "hold"
		} else if q.letters != "" {
			arguments["x-message-ttl"], arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = 0, "", q.letters
		} else if q.parts > 0 {
			arguments["x-partitions"], arguments["x-partition-header"], arguments["x-single-active-consumer"] = q.parts, keyHeader, q.single
		}
		channel.Declare(client.Queue{Name: q.name, Durable: true, Arguments: arguments})
		if q.fanout {
			harness.Check(r.t, channel.QueueBind(q.name, "", fanoutExchange, false, nil))
		}
		if q.letters == "" {
			r.record.with(func(h *chaos.History) { h.Queues = append(h.Queues, q.name) })
		}
	}
	channel.Connection.Finish()
}

func (r *run) startClients(publishers, consumers *crew) {
	everywhere := publisher{exchange: fanoutExchange, share: 2}
	var all []publisher
	number := 0
	for _, q := range queues {
		p := publisher{key: q.name, queues: []string{cmp.Or(q.letters, q.name)}, share: 3, mixed: q.factor > 1 && !q.changing}
		p.untold, p.committing = q.untold, q.committing
		if q.hoard() {
			p.share = 1
		}
		if !q.sink {
			all = append(all, p, p)
		}
		if q.fanout {
			everywhere.queues = append(everywhere.queues, q.name)
		}
		for range q.consumers {
			number++
			c := consumer{run: r, number: number, queue: q, random: r.random("consumer", uint64(number))}
			consumers.Go(func() { c.work(consumers.ctx) })
		}
	}
	all = append(all, everywhere, everywhere)
	shares := 0
	for _, p := range all {
		shares += p.share
	}
	for i, p := range all {
		p.run, p.random = r, r.random("publisher", uint64(i))
		p.interval = burstSize * time.Second * time.Duration(shares) / time.Duration(p.share*r.Rate)
		publishers.Go(func() { p.work(publishers.ctx) })
	}
}
