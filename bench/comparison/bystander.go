//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

const (
	bystanderPace = 10 * time.Millisecond
	gapLimit      = 100 * time.Millisecond
	// gapCeiling stands for a confirm that may never come.
	gapCeiling = 30 * time.Second
	// calm is how long the bystander is watched before a load, and after it.
	calm = time.Second
	// loadTimeout bounds a load together with its preparation.
	loadTimeout = 3 * time.Minute
)

func describeLoads() string {
	var text strings.Builder
	for _, l := range loads {
		fmt.Fprintf(&text, "  %-18s %s\n", l.name, l.summary)
	}
	return text.String()
}

// selectLoads returns the named loads, or all that a cluster of that size can take.
func (s *settings) selectLoads(names []string, nodes int) (chosen []load, err error) {
	switch {
	case s.only == "rabbitmq" || s.rabbitMQ != "":
		return nil, errors.New("bystander runs only on Warren")
	case nodes < 1 || nodes > 5:
		return nil, errors.New("--nodes must be from 1 to 5")
	case len(names) == 0:
		chosen = slices.DeleteFunc(slices.Clone(loads), func(l load) bool { return nodes < l.leastNodes })
	}
	for _, name := range names {
		index := slices.IndexFunc(loads, func(l load) bool { return l.name == name })
		if index < 0 {
			return nil, fmt.Errorf("unknown load %q; bench/compare bystander --help lists them", name)
		} else if nodes < loads[index].leastNodes {
			return nil, fmt.Errorf("load %s needs %d nodes", name, loads[index].leastNodes)
		}
		chosen = append(chosen, loads[index])
	}
	return chosen, s.refuseUnused(false, true)
}

// A disturbance is what one load did to the bystander and to the nodes.
type disturbance struct {
	took, gapBefore, gap time.Duration
	blocked              bool
	// memory is the highest peak of any node.
	memory float64
	// refusal is the broker's reason, if it turned the load down.
	refusal error
}

func (d disturbance) cells() []string {
	blocked := "no"
	if d.blocked {
		blocked = "yes"
	}
	format := func(span time.Duration) string { return perf.FormatNanoseconds(float64(span)) }
	return []string{format(d.took), perf.FormatBytes(d.memory), blocked, format(d.gapBefore), format(d.gap)}
}

// worstDisturbance takes each figure from the round in which it was worst.
func worstDisturbance(rounds []disturbance) (worst disturbance) {
	for _, d := range rounds {
		worst = disturbance{
			max(worst.took, d.took), max(worst.gapBefore, d.gapBefore), max(worst.gap, d.gap),
			worst.blocked || d.blocked, max(worst.memory, d.memory), cmp.Or(worst.refusal, d.refusal),
		}
	}
	return worst
}

// bystander runs the loads and writes their table. If interrupted, it writes those that are done.
func (b *bench) bystander(ctx context.Context, chosen []load, nodes int, out io.Writer) (err error) {
	cells := [][]string{{"Load", "Took", "Peak memory", "Blocked", "Gap before", "Longest gap", "Limit"}}
	var notes footnotes
	for _, l := range chosen {
		result, _ := experiment[disturbance]{
			name: l.name, warrenOnly: true,
			launch: func(c *rig.Cluster) error { return l.launch(ctx, string(b.ours.(warren)), c, nodes) },
			run: func(label string, _ broker, c *rig.Cluster) (disturbance, error) {
				return l.run(ctx, label, c, b.scaled)
			},
			format: func(d disturbance) string { return "a gap of " + perf.FormatNanoseconds(float64(d.gap)) },
		}.repeat(ctx, b)
		if ctx.Err() != nil {
			break
		}
		figures, limit := []string{result.excuse(), absent, absent, absent, absent}, perf.FormatNanoseconds(float64(gapLimit))
		switch worst := worstDisturbance(result.rounds); {
		case !result.measured():
			err = errRunsFailed
		case worst.gap > gapLimit || worst.blocked:
			figures, limit = worst.cells(), limit+" missed"
		default:
			figures, limit = worst.cells(), limit+" met"
		}
		cells = append(cells, slices.Concat([]string{l.name}, figures, []string{limit}))
		notes.qualify(l.name, cmp.Or(result.err, worstDisturbance(result.rounds).refusal), nil, b.scale != 1)
	}
	_, writeErr := io.WriteString(out, rig.Align(cells)+notes.String())
	return errors.Join(err, writeErr)
}

func (l load) launch(ctx context.Context, binary string, c *rig.Cluster, nodes int) error {
	return c.LaunchWarren(ctx, binary, nodes, func(_ int, command *exec.Cmd) {
		if l.memoryLimit != "" {
			command.Args = append(command.Args, "--memory-limit", l.memoryLimit)
		}
	})
}

func (l load) run(ctx context.Context, label string, c *rig.Cluster, scaled func(int) int) (d disturbance, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loadTimeout, fmt.Errorf("it had not ended after %v", loadTimeout))
	defer cancel()
	n := &neighbour{ctx: ctx, cluster: c, scaled: scaled}
	act := l.prepare(n)
	watcher := n.newBystander(min(len(c.Nodes), 2))
	defer watcher.stop()
	for _, node := range c.Nodes {
		n.check(node.ResetPeakMemory())
	}
	if n.err != nil {
		return d, cmp.Or(context.Cause(ctx), n.err)
	}
	rig.Say("%s: the load begins in %v", label, calm)
	if d.gapBefore, err = watcher.during(func() {}); err != nil {
		return d, err
	}
	d.gap, err = watcher.during(func() {
		began := time.Now()
		act()
		d.took = time.Since(began)
	})
	if d.blocked = watcher.blocked; n.refused() {
		d.refusal, n.err = fmt.Errorf("the load was refused: %w", n.err), nil
	}
	for _, node := range c.Nodes {
		peak, err := node.PeakMemory()
		d.memory = max(d.memory, peak)
		n.check(err)
	}
	return d, cmp.Or(context.Cause(ctx), err, n.err)
}
