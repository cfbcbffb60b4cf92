//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/internal/cli/perf"
)

// row is a workload with its targets: how many times better than RabbitMQ.
type row struct {
	workload perf.Workload
	// queueType is RabbitMQ's. Only its quorum queues sync before they confirm.
	queueType   string
	first, goal float64
	// like names the row of whose rate Warren should reach that share here.
	like  string
	share float64
	// altered means that flags changed the workload's definition.
	altered bool
}

const classic = "classic"

func standardRows() []row {
	targets := map[string]row{
		"transient":      {queueType: classic, first: 8, goal: 20},
		"durable":        {queueType: perf.Quorum, first: 4, goal: 10},
		"many":           {queueType: perf.Quorum, first: 4, goal: 10},
		"one-by-one":     {queueType: perf.Quorum, first: 1, goal: 1.5},
		"ping":           {queueType: classic, first: 1, goal: 1.7},
		"remote":         {queueType: classic, first: 8, goal: 25},
		"replicated":     {queueType: perf.Quorum, first: 3, goal: 6},
		"churn":          {queueType: classic, first: 3, goal: 10},
		"backlog":        {queueType: classic, first: 1, goal: 3},
		"queues":         {queueType: classic, first: 4, goal: 10},
		"connections":    {first: 2, goal: 4},
		"bindings":       {queueType: classic},
		"crowd":          {queueType: perf.Quorum, goal: 5},
		"workers":        {queueType: classic, goal: 5},
		"topic":          {queueType: classic},
		"many-topics":    {queueType: classic, like: "topic", share: 0.5},
		"fanout":         {queueType: classic, goal: 10},
		"durable-fanout": {queueType: perf.Quorum, goal: 10},
		"large":          {queueType: perf.Quorum, goal: 1},
		"tls":            {queueType: perf.Quorum, goal: 1},
		"latency":        {queueType: perf.Quorum, goal: 2},
		"drain":          {queueType: perf.Quorum, like: "durable", share: 1},
	}
	var rows []row
	for _, workload := range perf.Workloads() {
		if target, compared := targets[workload.Name]; compared {
			target.workload = workload
			rows = append(rows, target)
		}
	}
	return rows
}

// selectRows returns the named rows, or all of them, as the settings change them.
// A row whose target is a share of another's rate brings that one along.
func (s *settings) selectRows(names []string) ([]row, error) {
	for _, name := range names {
		if workload, err := perf.Find(name); err != nil {
			return nil, err
		} else if workload.Kind == perf.Start || name == "cores" {
			return nil, fmt.Errorf("%s is a command of its own, and goes with no other row", name)
		}
	}
	names = slices.Clone(names)
	for _, r := range standardRows() {
		if r.like != "" && slices.Contains(names, r.workload.Name) {
			names = append(names, r.like)
		}
	}
	var rows []row
	var timed, counted bool
	for _, r := range standardRows() {
		defined, w := r.workload, &r.workload
		if len(names) > 0 && !slices.Contains(names, w.Name) {
			continue
		}
		if !w.Kind.Timed() {
			*w, counted = scaledBy(*w, s.scaled), true
		} else {
			w.WarmUp, w.Duration, timed = s.warmUp, s.duration, true
		}
		if err := w.Validate(); err != nil {
			return nil, err
		}
		r.altered = *w != defined
		rows = append(rows, r)
	}
	return rows, s.refuseUnused(timed, counted)
}

func scaledBy(w perf.Workload, scale func(int) int) perf.Workload {
	w.Messages, w.Queues, w.Connections, w.Bindings = scale(w.Messages), scale(w.Queues), scale(w.Connections), scale(w.Bindings)
	return w
}

// lessIsBetter tells memory and latency from rates.
func (r row) lessIsBetter() bool { return r.workload.Kind.MeasuresMemory() || r.workload.Rate > 0 }

// figure is the number by which the row compares brokers.
func (r row) figure(result perf.Result) float64 {
	switch {
	case r.workload.Kind == perf.Backlog:
		return float64(result.Memory.After)
	case r.workload.Kind.MeasuresMemory():
		return result.Memory.PerUnit
	case r.workload.Rate > 0:
		return float64(result.Latency.P99)
	default:
		return result.Rate
	}
}

func (r row) format(result perf.Result) string {
	if r.workload.Kind.MeasuresMemory() {
		return perf.FormatBytes(r.figure(result))
	} else if r.workload.Rate > 0 {
		return "p99 " + perf.FormatNanoseconds(r.figure(result))
	}
	return perf.FormatCount(r.figure(result)) + "/s"
}

// ratio is how many times better Warren did. There is none if a broker's memory did not grow.
func (r row) ratio(warren, rabbitMQ perf.Result) (float64, bool) {
	ours, theirs := r.figure(warren), r.figure(rabbitMQ)
	switch {
	case ours <= 0 || theirs <= 0:
		return 0, false
	case r.lessIsBetter():
		return theirs / ours, true
	default:
		return ours / theirs, true
	}
}

func (r row) median(rounds []perf.Result) perf.Result { return medianBy(rounds, r.figure) }

// medianBy is the round with the middle figure, or the lower of two.
func medianBy[Result any](rounds []Result, figure func(Result) float64) Result {
	sorted := slices.SortedFunc(slices.Values(rounds), func(a, b Result) int { return cmp.Compare(figure(a), figure(b)) })
	return sorted[(len(sorted)-1)/2]
}
