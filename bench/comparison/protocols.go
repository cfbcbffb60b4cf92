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
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// A protocolRow is a load that `warren perf` cannot make, on one queue or stream, which has a copy on each node.
type protocolRow struct {
	name  string
	nodes int
	goal  float64
	// A row that runs to a count is judged by its CPU time too.
	counted bool
	run     func(*protocolLoad) (protocolResult, error)
}

// A protocolResult has messages a second, and the nanoseconds of the broker's CPU time for each.
type protocolResult struct{ rate, cpu float64 }

var streamRows = []protocolRow{
	{name: "stream-publish", nodes: 1, goal: 2, run: (*protocolLoad).publishing},
	{name: "stream-publish-3", nodes: 3, goal: 2, run: (*protocolLoad).publishing},
	{name: "stream-replay", nodes: 1, goal: 1, counted: true, run: func(l *protocolLoad) (protocolResult, error) { return l.replaying(1) }},
	{name: "stream-replay-10", nodes: 1, goal: 1, counted: true, run: func(l *protocolLoad) (protocolResult, error) { return l.replaying(10) }},
	{name: "stream-amqp", nodes: 1, goal: 10, run: (*protocolLoad).overAMQP},
}

var amqp10Rows = []protocolRow{
	{name: "amqp10-transient", nodes: 1, goal: 20, run: amqp10Pair{like: "transient"}.run},
	{name: "amqp10-durable", nodes: 1, goal: 12, run: amqp10Pair{like: "durable"}.run},
	{name: "amqp10-crossed", nodes: 1, goal: 10, run: amqp10Pair{like: "transient", crossed: true}.run},
}

// protocolCommand runs the rows that its arguments name, or all.
func (s *settings) protocolCommand(use, short string, all []protocolRow) *cobra.Command {
	var known []string
	for _, r := range all {
		known = append(known, r.name)
	}
	return &cobra.Command{
		Use: use + " [ROW...]", Short: short, Long: short + ", on both brokers. Without a ROW, all are run:\n\n  " + strings.Join(known, " "),
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, name := range names {
				if !slices.Contains(known, name) {
					return fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(known, ", "))
				}
			}
			rows := slices.DeleteFunc(slices.Clone(all), func(r protocolRow) bool { return len(names) > 0 && !slices.Contains(names, r.name) })
			timed, counted := slices.ContainsFunc(rows, func(r protocolRow) bool { return !r.counted }), slices.ContainsFunc(rows, func(r protocolRow) bool { return r.counted })
			if err := s.refuseUnused(timed, counted); err != nil {
				return err
			}
			return s.within(cmd.Context(), func(b *bench) error { return b.protocols(cmd.Context(), rows, cmd.OutOrStdout()) })
		},
	}
}

func (b *bench) protocols(ctx context.Context, rows []protocolRow, out io.Writer) (err error) {
	table := [][]string{{"Row", "Warren", "CPU each", "RabbitMQ", "CPU each", "Ratio", "Goal"}}
	for _, r := range rows {
		ours, theirs := experiment[protocolResult]{
			name: r.name, nodes: r.nodes, streams: strings.HasPrefix(r.name, "stream"),
			format: func(got protocolResult) string {
				return perf.FormatCount(got.rate) + "/s, " + perf.FormatNanoseconds(got.cpu) + " each"
			},
			run: func(_ string, _ broker, c *rig.Cluster) (protocolResult, error) {
				return r.run(&protocolLoad{ctx: ctx, settings: b.settings, cluster: c})
			},
		}.repeat(ctx, b)
		if table = append(table, r.cells(ours, theirs)); ours.failed() || theirs.failed() {
			err = errRunsFailed
		}
	}
	_, unwritten := io.WriteString(out, rig.Align(table))
	return errors.Join(err, unwritten, context.Cause(ctx))
}

func (r protocolRow) cells(ours, theirs outcome[protocolResult]) []string {
	cells, medians := []string{r.name}, []protocolResult{}
	for _, o := range []outcome[protocolResult]{ours, theirs} {
		if !o.measured() {
			cells = append(cells, o.excuse(), absent)
			continue
		}
		median := medianBy(o.rounds, func(got protocolResult) float64 { return got.rate })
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
func (l *protocolLoad) measure(count func() uint64, during func() error) (protocolResult, error) {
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
	return protocolResult{messages / took.Seconds(), float64(after-before) / messages}, errors.Join(err, unread)
}

// A protocolLoad is one run of a row. Each body begins with its offset, so a message that is missing, repeated or out of order fails it.
type protocolLoad struct {
	*settings
	ctx     context.Context
	cluster *rig.Cluster
}

// timed runs some clients through the warm-up and the measurement. None of them may end before that.
func (l *protocolLoad) timed(count *atomic.Uint64, clients ...func(context.Context) error) (protocolResult, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(l.ctx)
	defer stop(nil)
	for _, each := range clients {
		running.Go(func() { stop(each(ctx)) })
	}
	pause := func(length time.Duration) error {
		select {
		case <-ctx.Done():
		case <-time.After(length):
		}
		return context.Cause(ctx)
	}
	if err := pause(l.warmUp); err != nil {
		return protocolResult{}, err
	}
	return l.measure(count.Load, func() error { return pause(l.duration) })
}
