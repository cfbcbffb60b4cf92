//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

const growthFactor = 10

// growthRows has the smaller count of each, as a share of its workload's.
var growthRows = []struct {
	workload string
	share    float64
}{{"backlog", 0.2}, {"queues", 1}, {"bindings", 1}, {"connections", 0.2}}

// A growthFigure is a cost that may grow no faster than the count.
type growthFigure struct {
	name   string
	of     func(perf.Result) float64
	format func(float64) string
}

// Time is that of making the things. Added memory leaves out the idle process's, which would hide growth.
var growthFigures = []growthFigure{
	{"time", func(r perf.Result) float64 { return r.Seconds * 1e9 }, perf.FormatNanoseconds},
	{"whole memory", func(r perf.Result) float64 { return float64(r.Memory.After) }, perf.FormatBytes},
	{"added memory", func(r perf.Result) float64 { return float64(r.Memory.After - r.Memory.Before) }, perf.FormatBytes},
}

// growth runs each row at two sizes.
func (b *bench) growth(ctx context.Context, out io.Writer) (err error) {
	cells := [][]string{{"Growth", "From", "Figure", "Warren", "RabbitMQ", "Limit"}}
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
		from := perf.FormatCount(float64(max(w.Messages, w.Queues, w.Bindings, w.Connections)))
		for _, figure := range growthFigures {
			warren, limit := figure.cells(small.warren, large.warren)
			rabbitMQ, _ := figure.cells(small.rabbitMQ, large.rabbitMQ)
			cells = append(cells, []string{g.workload, from, figure.name, warren, rabbitMQ, limit})
		}
	}
	_, writeErr := io.WriteString(out, rig.Align(cells)+notes.String())
	return errors.Join(err, writeErr)
}

// cells gives how the figure grew, and the limit with its verdict. A figure that is not above zero has no ratio.
func (f growthFigure) cells(small, large outcome[perf.Result]) (grown, limit string) {
	limit = fmt.Sprintf("%dx", growthFactor)
	if !small.measured() || !large.measured() {
		return absent, limit
	}
	from, to := f.of(medianBy(small.rounds, f.of)), f.of(medianBy(large.rounds, f.of))
	if from <= 0 || to <= 0 {
		return f.format(from) + " to " + f.format(to), limit
	}
	// Rounding up keeps a near miss from reading as the limit.
	return fmt.Sprintf("%.1fx, to %s", math.Ceil(to*10/from)/10, f.format(to)), limit + " " + judge(growthFactor, to/from)
}
