//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/perf"
)

// unlaunchable is a broker that never starts.
type unlaunchable struct{ warren }

func (unlaunchable) name() string { return "RabbitMQ" }

func (unlaunchable) launch(context.Context, *rig.Cluster, int) error { return errors.New("no Erlang") }

func TestGrowthComparesTheMedianOfEachFigure(t *testing.T) {
	round := func(seconds float64, memory int64) perf.Result {
		return perf.Result{Seconds: seconds, Memory: &perf.Memory{Before: 1e6, After: memory}}
	}
	small := outcome[perf.Result]{rounds: []perf.Result{round(9, 20e6), round(0.5, 90e6), round(0.1, 10e6)}}
	large := outcome[perf.Result]{rounds: []perf.Result{round(6, 50e6)}}
	if got := growthCells(small, large); !slices.Equal(got, []string{"12.0x, to 6.00 s", "2.5x, to 50.0 MB"}) {
		t.Errorf("got %q", got)
	}
	failed := outcome[perf.Result]{rounds: large.rounds, err: errors.New("n1 ended")}
	if got := slices.Concat(growthCells(small, failed), growthCells(outcome[perf.Result]{}, large)); strings.Join(got, "") != "----" {
		t.Errorf("without both sizes got %q", got)
	}
}

func TestGrowthNamesItsSizesAndItsFailures(t *testing.T) {
	b := &bench{settings: &settings{rounds: 1, scale: 0.5}, workspace: t.TempDir(), theirs: unlaunchable{}}
	var table strings.Builder
	if err := b.growth(t.Context(), &table); !errors.Is(err, errRunsFailed) {
		t.Errorf("got %v", err)
	}
	expectLines(t, table.String(),
		"| backlog | 500,000 | - | - | - | - |", "| queues | 5,000 | - | - | - | - |",
		"| bindings | 5,000 | - | - | - | - |", "| connections | 500 | - | - | - | - |",
		"bindings on RabbitMQ: no Erlang", "Times or counts differ from those for which the targets are set.")
}
