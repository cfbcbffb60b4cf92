//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// growth measures rows on capped clusters of several sizes.
type growth struct {
	*bench
	rows     []row
	sizes    []int
	rounds   int
	warmUp   time.Duration
	duration time.Duration
	chart    string
}

// sample is messages a second or stored bytes, and for a rate the share of a core that the average node used.
type sample struct{ value, cores float64 }

// A trial is a cluster's sample, and that of a lone node over the same time.
type trial struct{ cluster, lone sample }

func (t trial) gain() float64 { return t.cluster.value / t.lone.value }

// curve is a row's trials at each size, in order of gain. The first size is one node, and its trials are those of all lone nodes.
type curve struct {
	row
	sizes  []int
	trials [][]trial
}

func (c curve) median(index int) trial { return c.trials[index][(len(c.trials[index])-1)/2] }

func (c curve) gain(index int) float64 { return c.median(index).gain() }

func (g *growth) run(ctx context.Context, out io.Writer) error {
	var curves []curve
	for _, r := range g.rows {
		measured, err := g.measure(ctx, r)
		if err != nil {
			return err
		}
		curves = append(curves, measured)
	}
	if _, err := io.WriteString(out, formatCurves(curves)); err != nil || g.chart == "" {
		return err
	}
	return os.WriteFile(g.chart, []byte(drawChart(curves)), 0o644)
}

func (g *growth) measure(ctx context.Context, r row) (curve, error) {
	rounds := g.rounds
	if !r.isRate() || r.target == 0 {
		rounds = 1 // the machine's speed decides no verdict here
	}
	result := curve{row: r, sizes: g.sizes, trials: make([][]trial, len(g.sizes))}
	for range rounds {
		for index := 1; index < len(g.sizes); index++ {
			size := g.sizes[index]
			t, err := g.besideOne(ctx, r, size)
			if err != nil {
				return curve{}, fmt.Errorf("%s on %s: %w", r.name, nodes(size), err)
			}
			rig.Say("%s on %s: %s%s; on a lone node: %s%s", r.name, nodes(size), r.format(t.cluster), t.cluster.describeCPU(size), r.format(t.lone), t.lone.describeCPU(1))
			result.trials[0], result.trials[index] = append(result.trials[0], trial{t.lone, t.lone}), append(result.trials[index], t)
		}
	}
	for _, trials := range result.trials {
		slices.SortFunc(trials, func(a, b trial) int {
			return cmp.Or(cmp.Compare(a.gain(), b.gain()), cmp.Compare(a.cluster.value, b.cluster.value))
		})
	}
	return result, nil
}

// besideOne measures a cluster and a lone node at the same time, since a shared machine's speed drifts by more than a target allows.
func (g *growth) besideOne(ctx context.Context, r row, size int) (trial, error) {
	var taken []sample
	if err := g.withCluster(ctx, 1, true, func(one *rig.Cluster) error {
		return g.withCluster(ctx, size, true, func(many *rig.Cluster) (err error) {
			if r.isRate() {
				taken, err = r.throughput(ctx, g.warmUp, g.duration, one, many)
				return err
			}
			taken = make([]sample, 2)
			return together(ctx, 2, func(ctx context.Context, index int) (err error) {
				taken[index], err = r.capacity(ctx, []*rig.Cluster{one, many}[index])
				return err
			})
		})
	}); err != nil {
		return trial{}, err
	}
	return trial{lone: taken[0], cluster: taken[1]}, nil
}

func nodes(count int) string {
	if count == 1 {
		return "1 node"
	}
	return fmt.Sprint(count, " nodes")
}

func (r row) format(s sample) string {
	if r.isRate() {
		return perf.FormatCount(s.value) + "/s"
	}
	return perf.FormatBytes(s.value)
}

func (s sample) describeCPU(size int) string {
	if s.cores == 0 {
		return ""
	}
	return fmt.Sprintf(", %.1f%% of a core per node, %s each", 100*s.cores, perf.FormatNanoseconds(1e9*s.cores*float64(size)/s.value))
}

// leastCores is what nodes use if their caps set the rate. Below it the machine did, which slows the lone node as much as the others.
const leastCores = 0.95 * float64(capQuota) / float64(capPeriod)

func formatCurves(curves []curve) string {
	heading := []string{"Row"}
	for _, size := range curves[0].sizes {
		heading = append(heading, nodes(size))
	}
	cells := [][]string{append(heading, "Least CPU", "Target")}
	for _, c := range curves {
		line := []string{c.name, c.format(c.median(0).cluster)}
		worst, least := math.Inf(1), math.Inf(1)
		for index := 1; index < len(c.sizes); index++ {
			trials, size := c.trials[index], float64(c.sizes[index])
			// Rounding down keeps a near miss from reading as the target.
			percent := func(t trial) float64 { return math.Floor(100 * t.gain() / size) }
			cell := fmt.Sprintf("%.0f%%", percent(c.median(index)))
			if len(trials) > 1 {
				cell += fmt.Sprintf(" (%.0f to %.0f)", percent(trials[0]), percent(trials[len(trials)-1]))
			}
			var cluster, lone []float64
			for _, t := range trials {
				cluster, lone = append(cluster, t.cluster.cores), append(lone, t.lone.cores)
			}
			line, worst, least = append(line, cell), min(worst, c.gain(index)/size), min(least, mean(cluster), mean(lone))
		}
		cpu, target := "-", "-"
		if c.isRate() {
			cpu = fmt.Sprintf("%.1f%%", 100*least)
		}
		switch {
		case c.target == 0:
		case c.isRate() && least < leastCores:
			target = "inconclusive"
		default:
			target = verdict(fmt.Sprintf("%.0f%%", 100*c.target), worst >= c.target)
		}
		cells = append(cells, append(line, cpu, target))
	}
	return rig.Align(cells)
}
