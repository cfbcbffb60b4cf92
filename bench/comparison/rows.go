//go:build linux

package main

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/perf"
)

// row is a workload with its targets: how many times better than RabbitMQ.
type row struct {
	workload perf.Workload
	// queueType is RabbitMQ's. Only its quorum queues sync before they confirm.
	queueType   string
	first, goal float64
	// altered means that flags changed the workload's definition.
	altered bool
}

func standardRows() []row {
	const classic = "classic"
	targets := map[string]row{
		"transient":   {queueType: classic, first: 8, goal: 20},
		"durable":     {queueType: perf.Quorum, first: 4, goal: 10},
		"many":        {queueType: perf.Quorum, first: 4, goal: 10},
		"one-by-one":  {queueType: perf.Quorum, first: 1, goal: 1.5},
		"ping":        {queueType: classic, first: 1, goal: 1.7},
		"remote":      {queueType: classic, first: 8, goal: 25},
		"replicated":  {queueType: perf.Quorum, first: 3, goal: 6},
		"churn":       {queueType: classic, first: 3, goal: 10},
		"backlog":     {queueType: classic, first: 1, goal: 3},
		"queues":      {queueType: classic, first: 4, goal: 10},
		"connections": {first: 2, goal: 4},
	}
	var rows []row
	for _, workload := range perf.Workloads() {
		target := targets[workload.Name]
		target.workload = workload
		rows = append(rows, target)
	}
	return rows
}

// selectRows returns the named rows, or all of them, as the settings change them.
func (s *settings) selectRows(names []string) ([]row, error) {
	for _, name := range names {
		if _, err := perf.Find(name); err != nil {
			return nil, err
		}
	}
	var rows []row
	var timed, counted bool
	for _, r := range standardRows() {
		defined, w := r.workload, &r.workload
		if len(names) > 0 && !slices.Contains(names, w.Name) {
			continue
		}
		if w.Kind.MeasuresMemory() {
			w.Messages, w.Queues, w.Connections, counted = s.scaled(w.Messages), s.scaled(w.Queues), s.scaled(w.Connections), true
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

// figure is the number by which the row compares brokers.
func (r row) figure(result perf.Result) float64 {
	switch {
	case r.workload.Kind == perf.Backlog:
		return float64(result.Memory.After)
	case r.workload.Kind.MeasuresMemory():
		return result.Memory.PerUnit
	default:
		return result.Rate
	}
}

func (r row) format(result perf.Result) string {
	if r.workload.Kind.MeasuresMemory() {
		return perf.FormatBytes(r.figure(result))
	}
	return perf.FormatCount(r.figure(result)) + "/s"
}

// ratio is how many times better Warren did. There is none if a broker's memory did not grow.
func (r row) ratio(warren, rabbitMQ perf.Result) (float64, bool) {
	ours, theirs := r.figure(warren), r.figure(rabbitMQ)
	switch {
	case ours <= 0 || theirs <= 0:
		return 0, false
	case r.workload.Kind.MeasuresMemory():
		return theirs / ours, true
	default:
		return ours / theirs, true
	}
}

// median is the round with the middle figure, or the lower of two.
func (r row) median(rounds []perf.Result) perf.Result {
	sorted := slices.SortedFunc(slices.Values(rounds), func(a, b perf.Result) int { return cmp.Compare(r.figure(a), r.figure(b)) })
	return sorted[(len(sorted)-1)/2]
}
