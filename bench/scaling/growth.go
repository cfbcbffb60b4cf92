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
	"github.com/warrenmq/warren/internal/perf"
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

// curve is a row's median sample at each size, and its median gain over one node. The first size is one node.
type curve struct {
	row
	sizes   []int
	samples []sample
	gains   []float64
}

func (c curve) shareOfLinear(index int) float64 { return c.gains[index] / float64(c.sizes[index]) }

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

// measure takes the sizes in turn, which spreads the machine's slow spells over all of them.
func (g *growth) measure(ctx context.Context, r row) (curve, error) {
	rounds := g.rounds
	if !r.isRate() || r.target == 0 {
		rounds = 1 // the machine's speed decides no verdict here
	}
	samples, gains := make([][]sample, len(g.sizes)), make([][]float64, len(g.sizes))
	gains[0] = []float64{1}
	for range rounds {
		for index := 1; index < len(g.sizes); index++ {
			size := g.sizes[index]
			lone, taken, err := g.besideOne(ctx, r, size)
			if err != nil {
				return curve{}, fmt.Errorf("%s on %s: %w", r.name, nodes(size), err)
			}
			rig.Say("%s on %s: %s%s; beside it on 1 node: %s", r.name, nodes(size), r.format(taken), taken.describeCPU(size), r.format(lone))
			samples[0], samples[index] = append(samples[0], lone), append(samples[index], taken)
			gains[index] = append(gains[index], taken.value/lone.value)
		}
	}
	result := curve{row: r, sizes: g.sizes}
	for index, taken := range samples {
		slices.SortFunc(taken, func(a, b sample) int { return cmp.Compare(a.value, b.value) })
		slices.Sort(gains[index])
		result.samples = append(result.samples, taken[len(taken)/2])
		result.gains = append(result.gains, gains[index][(len(gains[index])-1)/2])
	}
	return result, nil
}

// besideOne measures a cluster and a lone node at the same time, since a shared machine's speed drifts by more than a target allows.
func (g *growth) besideOne(ctx context.Context, r row, size int) (lone, cluster sample, err error) {
	var taken []sample
	if err := g.withCluster(ctx, 1, true, func(one *rig.Cluster) error {
		return g.withCluster(ctx, size, true, func(many *rig.Cluster) (err error) {
			if r.isRate() {
				taken, err = r.throughput(ctx, g.warmUp, g.duration, one, many)
				return err
			}
			taken = make([]sample, 2)
			return together(ctx, 2, func(ctx context.Context, index int) (err error) {
				taken[index], err = capacity(ctx, []*rig.Cluster{one, many}[index])
				return err
			})
		})
	}); err != nil {
		return lone, cluster, err
	}
	return taken[0], taken[1], nil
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

func formatCurves(curves []curve) string {
	heading := []string{"Row"}
	for _, size := range curves[0].sizes {
		heading = append(heading, nodes(size))
	}
	cells := [][]string{append(heading, "Least CPU", "Target")}
	for _, c := range curves {
		line := []string{c.name, c.format(c.samples[0])}
		worst, least := math.Inf(1), c.samples[0].cores
		for index := 1; index < len(c.sizes); index++ {
			// Rounding down keeps a near miss from reading as the target.
			line = append(line, fmt.Sprintf("%s (%.0f%%)", c.format(c.samples[index]), math.Floor(100*c.shareOfLinear(index))))
			worst, least = min(worst, c.shareOfLinear(index)), min(least, c.samples[index].cores)
		}
		cpu, target := "-", "-"
		if c.isRate() {
			cpu = fmt.Sprintf("%.1f%%", 100*least)
		}
		if c.target > 0 {
			target = verdict(fmt.Sprintf("%.0f%%", 100*c.target), worst >= c.target)
		}
		cells = append(cells, append(line, cpu, target))
	}
	return rig.Align(cells)
}
