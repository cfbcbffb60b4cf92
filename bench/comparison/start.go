//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// A startRow kills a node that holds what a workload has left, or wipes one if there is none.
// The confirm is on the last of the workload's queues, and all that it left must still be there.
type startRow struct {
	name, after string
	count       int
	limit       time.Duration
}

var startRows = []startRow{
	{"empty", "", 0, 300 * time.Millisecond},
	{"messages", "backlog", 10_000_000, 2 * time.Second},
	{"queues", "queues", 100_000, 5 * time.Second},
}

func (b *bench) starts(ctx context.Context, out io.Writer) (err error) {
	cells := [][]string{{"Start", "Holding", "Warren", "RabbitMQ", "Limit"}}
	var notes footnotes
	for _, r := range startRows {
		r.count = b.scaled(r.count)
		format := perf.FormatNanoseconds
		warren, rabbitMQ := experiment[float64]{
			name: "start-" + r.name, nodes: 1, format: format,
			run: func(label string, on broker, c *rig.Cluster) (float64, error) { return r.run(ctx, label, on, c) },
		}.repeat(ctx, b)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if warren.failed() || rabbitMQ.failed() {
			err = errRunsFailed
		}
		median := func(o outcome[float64]) float64 { return slices.Sorted(slices.Values(o.rounds))[len(o.rounds)/2] }
		cell := func(o outcome[float64]) string {
			if !o.measured() {
				return o.excuse()
			}
			return format(median(o))
		}
		limit := format(float64(r.limit))
		if warren.measured() {
			limit += " " + judge(float64(r.limit), median(warren))
		}
		cells = append(cells, []string{r.name, perf.FormatCount(float64(r.count)), cell(warren), cell(rabbitMQ), limit})
		notes.qualify(r.name, warren.err, rabbitMQ.err, b.scale != 1)
	}
	_, writeErr := io.WriteString(out, rig.Align(cells)+notes.String())
	return errors.Join(err, writeErr)
}

func (r startRow) run(ctx context.Context, label string, on broker, c *rig.Cluster) (float64, error) {
	var kept perf.Kept
	if workload, err := perf.Find(r.after); err == nil {
		if workload.Settle = 0; workload.Kind == perf.Backlog {
			workload.Messages = r.count
		} else {
			workload.Queues = r.count
		}
		filled, err := row{workload: workload, queueType: classic}.run(ctx, label, on, c)
		if err != nil {
			return 0, err
		}
		kept = filled.Kept
	}
	node := c.Nodes[0]
	err := node.Strike(syscall.SIGKILL)
	if node.Stop(); err == nil && r.after == "" {
		err = os.RemoveAll(on.data(c))
	}
	start, findErr := perf.Find("start")
	began := time.Now()
	if err := errors.Join(err, findErr, c.Restart(node)); err != nil {
		return 0, err
	}
	launch := time.Since(began)
	result, err := perf.Run(ctx, start, perf.Options{
		Nodes: []*url.URL{node.URL()}, QueueType: on.queueType(row{queueType: classic}),
		Earlier: kept, KeepQueues: true, Timeout: 3 * rig.StartTimeout,
	})
	// The result's clock stops at the confirm, before the data is checked.
	return float64(launch) + result.Seconds*1e9, err
}
