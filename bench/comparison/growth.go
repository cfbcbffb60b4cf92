//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/perf"
)

const growthFactor = 10

// growthRows has the smaller count of each, as a share of its workload's.
var growthRows = []struct {
	workload string
	share    float64
}{{"backlog", 0.2}, {"queues", 1}, {"bindings", 1}, {"connections", 0.2}}

// growth runs each row at two sizes. Memory is the whole process's, and time is that of making the things.
func (b *bench) growth(ctx context.Context, out io.Writer) (err error) {
	cells := [][]string{{"Growth", "From", "Warren's time", "Its memory", "RabbitMQ's time", "Its memory"}}
	var notes footnotes
	for _, g := range growthRows {
		workload, findErr := perf.Find(g.workload)
		if findErr != nil {
			return findErr
		}
		var sizes []line
		for _, factor := range []float64{g.share, g.share * growthFactor} {
			r := row{workload: scaledBy(workload, (&settings{scale: factor * b.scale}).scaled), queueType: classic}
			l := b.measure(ctx, r)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if l.warren.failed() || l.rabbitMQ.failed() {
				err = errRunsFailed
			}
			notes.qualify(g.workload, l.warren.err, l.rabbitMQ.err, b.scale != 1)
			sizes = append(sizes, l)
		}
		small, large := sizes[0], sizes[1]
		w := small.workload
		texts := []string{g.workload, perf.FormatCount(float64(max(w.Messages, w.Queues, w.Bindings, w.Connections)))}
		texts = append(texts, growthCells(small.warren, large.warren)...)
		cells = append(cells, append(texts, growthCells(small.rabbitMQ, large.rabbitMQ)...))
	}
	_, writeErr := io.WriteString(out, rig.Align(cells)+notes.String())
	return errors.Join(err, writeErr)
}

func growthCells(small, large outcome[perf.Result]) []string {
	if !small.measured() || !large.measured() {
		return []string{absent, absent}
	}
	seconds := func(result perf.Result) float64 { return result.Seconds }
	memory := func(result perf.Result) float64 { return float64(result.Memory.After) }
	cell := func(figure func(perf.Result) float64, format func(float64) string) string {
		from, to := figure(medianBy(small.rounds, figure)), figure(medianBy(large.rounds, figure))
		return fmt.Sprintf("%.1fx, to %s", to/from, format(to))
	}
	return []string{cell(seconds, func(s float64) string { return perf.FormatNanoseconds(s * 1e9) }), cell(memory, perf.FormatBytes)}
}
