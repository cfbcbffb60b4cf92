//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/cli/perf"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	heldQueue    = "held"
	heldMessages = 5_000_000
	// heldMemoryLimit is what all of them may add to their holder.
	heldMemoryLimit = 30e6
	// drainGoal is the least share of the durable row's rate at which they reach their queue.
	drainGoal = 0.5
	// heldSettle is the pause before memory is read, as in the backlog row.
	heldSettle = 3 * time.Second
	// heldTimeout bounds the wait for them all to be held, or to arrive.
	heldTimeout = 10 * time.Minute
)

// heldCost is what one outage cost.
type heldCost struct {
	// added and peak leave out the memory that the holder had before the first publish.
	added, peak         float64
	holdRate, drainRate float64
}

// held publishes the durable row's messages to a queue whose owner is dead, and brings the owner back.
func (b *bench) held(ctx context.Context, out io.Writer) error {
	workload, err := b.timedWorkload("durable")
	if err != nil {
		return err
	}
	durable, count := row{workload: workload, queueType: classic}, b.scaled(heldMessages)
	reference := b.measure(ctx, durable).warren
	outages, _ := experiment[heldCost]{
		name: "held", nodes: 3, warrenOnly: true,
		format: func(c heldCost) string {
			return perf.FormatBytes(c.added) + ", " + perf.FormatCount(c.drainRate) + "/s"
		},
		run: func(_ string, _ broker, c *rig.Cluster) (heldCost, error) {
			return holdAndDrain(ctx, c, count, workload.BodySize)
		},
	}.repeat(ctx, b)
	if err := errors.Join(context.Cause(ctx), reference.err, outages.err); err != nil {
		return err
	}
	cost := medianBy(outages.rounds, func(c heldCost) float64 { return c.drainRate })
	for _, round := range outages.rounds {
		cost.added, cost.peak = max(cost.added, round.added), max(cost.peak, round.peak)
	}
	rate := durable.median(reference.rounds).Rate
	_, err = io.WriteString(out, rig.Align([][]string{
		{"Held", "Added memory", "Limit", "Peak", "Holding", "Draining", "durable", "Ratio", "Goal"},
		{
			perf.FormatCount(float64(count)), perf.FormatBytes(cost.added), perf.FormatBytes(heldMemoryLimit) + " " + judge(heldMemoryLimit, cost.added),
			perf.FormatBytes(cost.peak),
			perf.FormatCount(cost.holdRate) + "/s", perf.FormatCount(cost.drainRate) + "/s", perf.FormatCount(rate) + "/s",
			fmt.Sprintf("%.2fx", cost.drainRate/rate), fmt.Sprintf("%gx %s", drainGoal, judge(cost.drainRate/rate, drainGoal)),
		},
	}))
	return err
}

func holdAndDrain(ctx context.Context, c *rig.Cluster, count, size int) (cost heldCost, err error) {
	holder, owner := c.Nodes[0], c.Nodes[2]
	await := func(want func(q heldCounts) bool) error {
		return c.Await(ctx, heldTimeout, func() error {
			var q heldCounts
			if err := holder.Get(ctx, "/api/queues/%2F/"+heldQueue, &q); err != nil || want(q) {
				return err
			}
			return fmt.Errorf("the queue shows %+v", q)
		})
	}
	connection, err := client.Dial(ctx, owner.URL(), client.Options{})
	if err != nil {
		return cost, err
	}
	if err := errors.Join(perf.Declare(connection, heldQueue, "", 1), connection.Close(), owner.Strike(syscall.SIGKILL)); err != nil {
		return cost, err
	}
	owner.Stop()
	if err := errors.Join(await(func(q heldCounts) bool { return q.State == "down" }), holder.ResetPeakMemory()); err != nil {
		return cost, err
	}
	before, err := holder.Memory()
	began := time.Now()
	if err := errors.Join(err, publishUnconfirmed(ctx, holder, count, size)); err != nil {
		return cost, err
	}
	if err := await(func(q heldCounts) bool { return q.Held == count }); err != nil {
		return cost, err
	}
	cost.holdRate = float64(count) / time.Since(began).Seconds()
	time.Sleep(heldSettle)
	after, err := holder.Memory()
	peak, peakErr := holder.PeakMemory()
	cost.added, cost.peak = after-before, peak-before
	if err := errors.Join(err, peakErr, c.Restart(owner)); err != nil {
		return cost, err
	}
	// The clock includes the owner's start.
	began = time.Now()
	err = await(func(q heldCounts) bool { return q.Held == 0 && q.Messages == count })
	cost.drainRate = float64(count) / time.Since(began).Seconds()
	return cost, err
}

// heldCounts is part of a queue's document.
type heldCounts struct {
	State    string `json:"state"`
	Messages int    `json:"messages"`
	Held     int    `json:"messages_held"`
}

func publishUnconfirmed(ctx context.Context, to *rig.Node, count, size int) error {
	route, err := client.NewRoute(codec.BasicPublish{RoutingKey: heldQueue})
	if err != nil {
		return err
	}
	connection, err := client.Dial(ctx, to.URL(), client.Options{})
	if err != nil {
		return err
	}
	publisher, err := client.NewPublisher(connection, 0)
	if err != nil {
		return err
	}
	properties, body := (&message.Properties{DeliveryMode: message.Persistent}).Append(nil), make([]byte, size)
	for sent := 0; sent < count && err == nil; sent++ {
		err = publisher.Publish(route, properties, body)
	}
	return errors.Join(err, publisher.Settle(), publisher.Close())
}
