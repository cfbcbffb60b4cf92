//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// quantity is what a trial measures.
type quantity string

const (
	confirmGap quantity = "longest gap in confirms"
	repairTime quantity = "time to two copies"
	peakMemory quantity = "peak memory of each node"
)

// trial is a row of the failover table: a fault that strikes the owner of some queues.
type trial struct {
	name     string
	measures quantity
	// limit is in nanoseconds or bytes, as the figures are.
	limit  float64
	signal syscall.Signal
	// onLeader makes the owner the Raft leader too. Otherwise it is another node.
	onLeader bool
	queues   int
	// backlog is the bytes in the queue when its owner is struck.
	backlog int
	// altered means that flags changed the trial's definition.
	altered bool
}

func standardTrials() []trial {
	const kill, freeze = syscall.SIGKILL, syscall.SIGSTOP
	const second = float64(time.Second)
	return []trial{
		{name: "killed", measures: confirmGap, limit: second / 10, signal: kill, queues: 1},
		{name: "killed-leader", measures: confirmGap, limit: second / 10, signal: kill, queues: 1, onLeader: true},
		{name: "frozen", measures: confirmGap, limit: 2 * second, signal: freeze, queues: 1},
		{name: "frozen-leader", measures: confirmGap, limit: 2 * second, signal: freeze, queues: 1, onLeader: true},
		{name: "killed-many", measures: confirmGap, limit: 2 * second, signal: kill, queues: 1000},
		{name: "repair", measures: repairTime, limit: 10 * second, signal: kill, queues: 1, backlog: 100e6},
		{name: "rebuild", measures: peakMemory, limit: 300e6, signal: kill, queues: 1, backlog: 4e9},
	}
}

func trialNames() (names []string) {
	for _, t := range standardTrials() {
		names = append(names, t.name)
	}
	return names
}

// RabbitMQ, on its defaults, leaves it to an operator to replace a lost copy.
func (t trial) warrenOnly() bool { return t.measures != confirmGap }

// selectTrials returns the named trials, or all that the chosen brokers can
// run, as the settings change them.
func (s *settings) selectTrials(names []string) ([]trial, error) {
	for _, name := range names {
		if !slices.Contains(trialNames(), name) {
			return nil, fmt.Errorf("unknown row %q; choose one of %s", name, strings.Join(trialNames(), ", "))
		}
	}
	var trials []trial
	var timed, counted bool
	for _, t := range standardTrials() {
		named, impossible := slices.Contains(names, t.name), t.warrenOnly() && s.only == "rabbitmq"
		if named && impossible {
			return nil, fmt.Errorf("row %s runs only on Warren, since RabbitMQ does not replace a copy by itself", t.name)
		}
		if impossible || len(names) > 0 && !named {
			continue
		}
		hasTimes, hasCounts := t.measures == confirmGap, t.queues > 1 || t.backlog > 0
		timed, counted = timed || hasTimes, counted || hasCounts
		t.altered = hasTimes && s.retimed() || hasCounts && s.scale != 1
		t.queues, t.backlog = s.scaled(t.queues), s.scaled(t.backlog)
		trials = append(trials, t)
	}
	return trials, s.refuseUnused(timed, counted)
}

// figures are a round's result: one time, or the memory of each surviving node.
type figures []float64

func (t trial) format(values figures) string {
	var texts []string
	for _, value := range values {
		if t.measures == peakMemory {
			texts = append(texts, perf.FormatBytes(value))
		} else {
			texts = append(texts, perf.FormatNanoseconds(value))
		}
	}
	return strings.Join(texts, ", ")
}

// verdict is a trial's results.
type verdict struct {
	trial
	warren, rabbitMQ outcome[figures]
}

// failover runs the trials and writes their table. If interrupted, it writes those that are done.
func (b *bench) failover(ctx context.Context, trials []trial, out io.Writer) (err error) {
	var verdicts []verdict
	for _, t := range trials {
		warren, rabbitMQ := experiment[figures]{
			name: t.name, nodes: 3, warrenOnly: t.warrenOnly(), format: t.format,
			run: func(label string, on broker, c *rig.Cluster) (figures, error) {
				return (&incident{trial: t, label: label, broker: on, cluster: c}).run(ctx, b.warmUp, b.duration)
			},
		}.repeat(ctx, b)
		if ctx.Err() != nil {
			break
		}
		verdicts = append(verdicts, verdict{t, warren, rabbitMQ})
		if warren.failed() || rabbitMQ.failed() {
			err = errRunsFailed
		}
	}
	if len(verdicts) == 0 {
		return context.Cause(ctx)
	}
	_, writeErr := io.WriteString(out, formatVerdicts(verdicts))
	return errors.Join(err, writeErr)
}

func formatVerdicts(verdicts []verdict) string {
	cells := [][]string{{"Row", "Measures", "Warren", "RabbitMQ", "Limit"}}
	var notes footnotes
	for _, v := range verdicts {
		limit := v.format(figures{v.limit})
		if v.warren.measured() && slices.Max(worst(v.warren.rounds)) < v.limit {
			limit += " met"
		} else if v.warren.measured() {
			limit += " missed"
		}
		cells = append(cells, []string{v.name, string(v.measures), v.cell(v.warren), v.cell(v.rabbitMQ), limit})
		notes.qualify(v.name, v.warren.err, v.rabbitMQ.err, v.altered)
	}
	return rig.Align(cells) + notes.String()
}

func (t trial) cell(o outcome[figures]) string {
	if !o.measured() {
		return o.excuse()
	}
	return t.format(worst(o.rounds))
}

// worst is the round to report, since a limit that holds only now and then is not met.
func worst(rounds []figures) figures {
	return slices.MaxFunc(rounds, func(a, b figures) int { return cmp.Compare(slices.Max(a), slices.Max(b)) })
}
