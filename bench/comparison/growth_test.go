//go:build linux

package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// unlaunchable is a broker that never starts.
type unlaunchable struct{ warren }

func (unlaunchable) name() string { return "RabbitMQ" }

func (unlaunchable) launch(context.Context, *rig.Cluster, int) error { return errors.New("no Erlang") }

func TestGrowthComparesTheMedianOfEachFigure(t *testing.T) {
	round := func(seconds float64, memory int64) perf.Result {
		return perf.Result{Seconds: seconds, Memory: &perf.Memory{Before: 1e6, After: memory}}
	}
	rounds := func(results ...perf.Result) outcome[perf.Result] { return outcome[perf.Result]{rounds: results} }
	small, large := rounds(round(9, 20e6), round(0.5, 90e6), round(0.1, 10e6)), rounds(round(6, 50e6))
	failed := outcome[perf.Result]{rounds: large.rounds, err: errors.New("n1 ended")}
	for _, test := range []struct {
		small, large outcome[perf.Result]
		want         string
	}{
		{small, large, "12.0x, to 6.00 s: 10x short; 2.5x, to 50.0 MB: 10x met; 2.6x, to 49.0 MB: 10x met"},
		{rounds(round(1, 2e6)), rounds(round(10, 11.01e6)), "10.0x, to 10.0 s: 10x met; 5.6x, to 11.0 MB: 10x met; 10.1x, to 10.0 MB: 10x short"},
		{rounds(round(1, 1e6)), large, "6.0x, to 6.00 s: 10x met; 50.0x, to 50.0 MB: 10x short; 0 B to 49.0 MB: 10x"},
		{small, failed, "-: 10x; -: 10x; -: 10x"},
		{rounds(), large, "-: 10x; -: 10x; -: 10x"},
	} {
		var texts []string
		for _, figure := range growthFigures {
			grown, limit := figure.cells(test.small, test.large)
			texts = append(texts, grown+": "+limit)
		}
		if got := strings.Join(texts, "; "); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestGrowthNamesItsSizesAndItsFailures(t *testing.T) {
	b := &bench{settings: &settings{rounds: 1, scale: 0.5}, workspace: t.TempDir(), theirs: unlaunchable{}}
	var table strings.Builder
	if err := b.growth(t.Context(), &table); !errors.Is(err, errRunsFailed) {
		t.Errorf("got %v", err)
	}
	expectLines(t, table.String(),
		"| backlog | 500,000 | time | - | - | 10x |", "| queues | 5,000 | whole memory | - | - | 10x |",
		"| bindings | 5,000 | added memory | - | - | 10x |", "| connections | 500 | time | - | - | 10x |",
		"bindings on RabbitMQ: no Erlang", "Times or counts differ from those for which the targets are set.")
}
