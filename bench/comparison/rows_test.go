//go:build linux

package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/cli/perf"
)

func TestRowsAreLikenedToRowsWithARate(t *testing.T) {
	for _, r := range standardRows() {
		if (r.like == "") != (r.share == 0) || r.like != "" && (r.lessIsBetter() || standardRow(t, r.like).lessIsBetter()) {
			t.Errorf("%s should have %g of %q", r.workload.Name, r.share, r.like)
		}
	}
}

func TestTableRelatesWarrenToItself(t *testing.T) {
	drained := rates(2000)
	drained.rounds[0].Filling = []float64{900, 1, 500, 400, 600, 30, 20, 9000, 10, 40}
	durable, drain := line{standardRow(t, "durable"), rates(1, 2000, 9000), rates(7)}, line{standardRow(t, "drain"), drained, rates()}
	expectLines(t, formatTable([]line{
		durable, drain, {standardRow(t, "topic"), rates(1000), rates()}, {standardRow(t, "many-topics"), rates(500), rates()},
	}),
		"drain: Warren has 1.00 of its durable rate; 1 met.",
		"many-topics: Warren has 0.50 of its topic rate; 0.5 met.",
		"drain: Warren's median tenth filled at 500/s in the first half, and 30/s in the second; at least 0.9 of the first: short.")
	steady := rates(2000)
	steady.rounds[0].Filling = []float64{1000, 900}
	expectLines(t, formatTable([]line{{drain.row, steady, rates()}}), "and 900/s in the second; at least 0.9 of the first: met.")

	failed := outcome[perf.Result]{rounds: drained.rounds, err: errors.New("n1 ended")}
	for name, lines := range map[string][]line{
		"the other row was not run": {drain},
		"the other row failed":      {{durable.row, failed, rates()}, drain},
		"the row failed":            {durable, {drain.row, failed, rates()}},
	} {
		if table := formatTable(lines); strings.Contains(table, "Warren has") {
			t.Errorf("%s:\n%s", name, table)
		}
	}
}

func TestLessLatencyIsBetter(t *testing.T) {
	expectLines(t, formatTable([]line{{standardRow(t, "latency"), rates(9e6, 2e6, 1e6), rates(5e6)}}),
		"| latency | p99 2.00 ms | 0 ns | p99 5.00 ms | 0 ns | 2.50x less | - | 2x met |")
}

func TestStartIsNoRow(t *testing.T) {
	if _, err := new(settings).selectRows([]string{"ping", "start"}); err == nil || !strings.Contains(err.Error(), "a command of its own") {
		t.Errorf("got %v", err)
	}
}

func TestARowBringsTheOneThatItIsLikenedTo(t *testing.T) {
	s := settings{scale: 1, warmUp: standardWarmUp, duration: standardDuration}
	for given, want := range map[string]string{
		"drain": "durable drain", "many-topics": "topic many-topics", "drain durable": "durable drain", "topic": "topic",
	} {
		rows, err := s.selectRows(strings.Fields(given))
		var names []string
		for _, r := range rows {
			names = append(names, r.workload.Name)
		}
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Errorf("%s: got %q, %v", given, got, err)
		}
	}
}
