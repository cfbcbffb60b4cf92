//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// coresGoal is how many times the rate of one core two should give.
const coresGoal = 1.6

// cores runs the workload of that name with the broker on one core and on all, and then the serial rows.
func (b *bench) cores(ctx context.Context, out io.Writer) error {
	workload, err := b.timedWorkload("cores")
	if err != nil {
		return err
	}
	r, counts := row{workload: workload}, []int{1, runtime.NumCPU()}
	outcomes := make([]outcome[perf.Result], len(counts))
	for round := 1; round <= b.rounds; round++ {
		for i, cores := range counts {
			experiment[perf.Result]{
				name: fmt.Sprint("cores-", cores), launch: b.launchOn(ctx, cores, 1), format: r.format,
				run: func(label string, on broker, c *rig.Cluster) (perf.Result, error) { return r.run(ctx, label, on, c) },
			}.addRound(ctx, b, b.ours, round, &outcomes[i])
		}
	}
	if err := errors.Join(context.Cause(ctx), outcomes[0].err, outcomes[1].err); err != nil {
		return err
	}
	one, all := r.median(outcomes[0].rounds), r.median(outcomes[1].rounds)
	if _, err := io.WriteString(out, formatCores(one, all, counts[1])+"\n"); err != nil {
		return err
	}
	return b.serial(ctx, out)
}

func (b *bench) timedWorkload(name string) (perf.Workload, error) {
	workload, err := perf.Find(name)
	workload.WarmUp, workload.Duration = b.warmUp, b.duration
	return workload, err
}

// launchOn starts nodes that take themselves to have some cores.
func (b *bench) launchOn(ctx context.Context, cores, nodes int) func(*rig.Cluster) error {
	return func(c *rig.Cluster) error {
		return c.LaunchWarren(ctx, string(b.ours.(warren)), nodes, func(_ int, command *exec.Cmd) {
			if command.Env == nil {
				command.Env = os.Environ()
			}
			command.Env = append(command.Env, "GOMAXPROCS="+strconv.Itoa(cores))
		})
	}
}

func formatCores(one, all perf.Result, cores int) string {
	cells := func(cores int, r perf.Result, ratio, goal string) []string {
		share := fmt.Sprintf("%.0f%%", 100*r.CPU.Tool/(r.CPU.Tool+r.CPU.Broker))
		return []string{strconv.Itoa(cores), perf.FormatCount(r.Rate) + "/s", perf.FormatNanoseconds(r.CPU.Broker), share, ratio, goal}
	}
	ratio := all.Rate / one.Rate
	return rig.Align([][]string{
		{"Cores", "Warren", "CPU each", "Load tool's share", "Ratio", "Goal"},
		cells(1, one, absent, absent),
		cells(cores, all, fmt.Sprintf("%.2fx", math.Floor(ratio*100)/100), fmt.Sprintf("%gx %s", coresGoal, judge(ratio, coresGoal))),
	})
}
