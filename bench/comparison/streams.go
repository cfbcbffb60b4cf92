//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// A streamRow is a load on one stream, which has a copy on each node.
type streamRow struct {
	name  string
	nodes int
	goal  float64
	// A row that runs to a count is judged by its CPU time too.
	counted bool
	run     func(*streamLoad) (streamResult, error)
}

// A streamResult has messages a second, and the nanoseconds of the broker's CPU time for each.
type streamResult struct{ rate, cpu float64 }

var streamRows = []streamRow{
	{name: "stream-publish", nodes: 1, goal: 2, run: (*streamLoad).publishing},
	{name: "stream-publish-3", nodes: 3, goal: 2, run: (*streamLoad).publishing},
	{name: "stream-replay", nodes: 1, goal: 1, counted: true, run: func(l *streamLoad) (streamResult, error) { return l.replaying(1) }},
	{name: "stream-replay-10", nodes: 1, goal: 1, counted: true, run: func(l *streamLoad) (streamResult, error) { return l.replaying(10) }},
	{name: "stream-amqp", nodes: 1, goal: 10, run: (*streamLoad).overAMQP},
}

func streamRowNames() (names []string) {
	for _, r := range streamRows {
		names = append(names, r.name)
	}
	return names
}

func (s *settings) selectStreamRows(names []string) ([]streamRow, error) {
	for _, name := range names {
		if !slices.Contains(streamRowNames(), name) {
			return nil, fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(streamRowNames(), ", "))
		}
	}
	rows := slices.DeleteFunc(slices.Clone(streamRows), func(r streamRow) bool { return len(names) > 0 && !slices.Contains(names, r.name) })
	return rows, s.refuseUnused(slices.ContainsFunc(rows, func(r streamRow) bool { return !r.counted }), slices.ContainsFunc(rows, func(r streamRow) bool { return r.counted }))
}

func (b *bench) streams(ctx context.Context, rows []streamRow, out io.Writer) (err error) {
	table := [][]string{{"Row", "Warren", "CPU each", "RabbitMQ", "CPU each", "Ratio", "Goal"}}
	for _, r := range rows {
		ours, theirs := experiment[streamResult]{
			name: r.name, nodes: r.nodes, streams: true,
			format: func(got streamResult) string {
				return perf.FormatCount(got.rate) + "/s, " + perf.FormatNanoseconds(got.cpu) + " each"
			},
			run: func(_ string, _ broker, c *rig.Cluster) (streamResult, error) {
				return r.run(&streamLoad{ctx: ctx, settings: b.settings, cluster: c})
			},
		}.repeat(ctx, b)
		if table = append(table, r.cells(ours, theirs)); ours.failed() || theirs.failed() {
			err = errRunsFailed
		}
	}
	_, unwritten := io.WriteString(out, rig.Align(table))
	return errors.Join(err, unwritten, context.Cause(ctx))
}

func (r streamRow) cells(ours, theirs outcome[streamResult]) []string {
	cells, medians := []string{r.name}, []streamResult{}
	for _, o := range []outcome[streamResult]{ours, theirs} {
		if !o.measured() {
			cells = append(cells, o.excuse(), absent)
			continue
		}
		median := medianBy(o.rounds, func(got streamResult) float64 { return got.rate })
		cells, medians = append(cells, perf.FormatCount(median.rate)+"/s", perf.FormatNanoseconds(median.cpu)), append(medians, median)
	}
	if len(medians) < 2 {
		return append(cells, absent, absent)
	}
	ratio := medians[0].rate / medians[1].rate
	judged := ratio
	if r.counted {
		judged = min(ratio, medians[1].cpu/medians[0].cpu)
	}
	return append(cells, fmt.Sprintf("%.2fx", math.Floor(ratio*100)/100), fmt.Sprintf("%gx %s", r.goal, judge(judged, r.goal)))
}

// measure takes the rate at which a count rises while a function runs.
func (l *streamLoad) measure(count func() uint64, during func() error) (streamResult, error) {
	var processes []int
	for _, node := range l.cluster.Nodes {
		processes = append(processes, node.ID())
	}
	before, err := perf.ProcessorTime(processes)
	began, first := time.Now(), count()
	err = errors.Join(err, during())
	messages, took := float64(count()-first), time.Since(began)
	after, unread := perf.ProcessorTime(processes)
	if messages == 0 {
		err = errors.Join(err, errors.New("no message got through"))
	}
	return streamResult{messages / took.Seconds(), float64(after-before) / messages}, errors.Join(err, unread)
}
