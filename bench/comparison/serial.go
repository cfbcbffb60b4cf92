//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/pprof/profile"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// serialCores gives a node 16 shards.
const serialCores = 8

// A use is a kind of CPU time. All but the parallel one can be spent by only one goroutine of a node at once.
type use int

const (
	inSync use = iota
	onMainLoop
	inJournal
	inSegmentWriter
	parallel
)

// marks are parts of the function names that show each use. The first use with a match counts.
var marks = [parallel][]string{
	inSync:          {"syscall.Fdatasync"},
	onMainLoop:      {"loop.(*Real).runAlone"},
	inJournal:       {"store.(*journal).", "store.(*journalFiles).", "store.(*Store).askForMaintenance"},
	inSegmentWriter: {"store.(*Store).runJob", "store.(*Store).remove"},
}

// unlocked is the journal's one function that shards run outside its mutex.
const unlocked = "store.room.fill"

// cpuTime is a profile's nanoseconds, by use.
type cpuTime [parallel + 1]int64

func (t *cpuTime) add(p *profile.Profile) {
	for _, sample := range p.Sample {
		found, outsideMutex := parallel, false
		for _, location := range sample.Location {
			for _, line := range location.Line {
				if i := slices.IndexFunc(marks[:found], func(parts []string) bool {
					return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(line.Function.Name, part) })
				}); i >= 0 && (use(i) != inJournal || !outsideMutex) {
					found = use(i)
				}
				outsideMutex = outsideMutex || strings.Contains(line.Function.Name, unlocked) // a stack begins at its innermost call
			}
		}
		t[found] += sample.Value[len(sample.Value)-1]
	}
}

// share is of all the time outside the sync, in percent.
func (t cpuTime) share(uses ...use) (percent float64) {
	for _, u := range uses {
		percent += 100 * float64(t[u]) / float64(t[onMainLoop]+t[inJournal]+t[inSegmentWriter]+t[parallel])
	}
	return percent
}

func (t cpuTime) serial() float64 { return t.share(onMainLoop, inJournal, inSegmentWriter) }

func (t cpuTime) cells(goal float64) (cells []string) {
	// Rounding up keeps a near miss from reading as the goal.
	for _, percent := range []float64{t.share(onMainLoop), t.share(inJournal), t.share(inSegmentWriter), t.serial(), t.share(inSync)} {
		cells = append(cells, fmt.Sprintf("%.1f%%", math.Ceil(percent*10)/10))
	}
	return append(cells, fmt.Sprintf("%g%% %s", goal, judge(goal, t.serial())))
}

// serial profiles the first node, which has the clients and owns the queues, under eight publishers and eight consumers.
func (b *bench) serial(ctx context.Context, out io.Writer) error {
	cells := [][]string{{"Serial", "Main loop", "Journal", "Segment writer", "In all", "Sync, beside that", "Goal"}}
	for _, each := range []struct {
		name string
		// The workload runs that many times at once, and they share its queues.
		runs int
		goal float64
	}{{"cores", 1, 3}, {"many", 8, 8}, {"replicated", 8, 8}} {
		w, err := b.timedWorkload(each.name)
		if err != nil {
			return err
		}
		w.Queues = (w.Queues + each.runs - 1) / each.runs
		rounds, _ := experiment[cpuTime]{
			name: "serial-" + each.name, warrenOnly: true, launch: b.launchOn(ctx, serialCores, w.ClusterSize),
			run:    func(_ string, _ broker, c *rig.Cluster) (cpuTime, error) { return profileUnder(ctx, w, each.runs, c) },
			format: func(t cpuTime) string { return fmt.Sprintf("%.1f%%", t.serial()) },
		}.repeat(ctx, b)
		if err := errors.Join(context.Cause(ctx), rounds.err); err != nil {
			return err
		}
		var sum cpuTime
		for _, round := range rounds.rounds {
			for u := range sum {
				sum[u] += round[u]
			}
		}
		cells = append(cells, append([]string{each.name}, sum.cells(each.goal)...))
	}
	_, err := io.WriteString(out, rig.Align(cells))
	return err
}

// profileUnder takes a profile for the whole seconds in which the first run is measured.
func profileUnder(ctx context.Context, w perf.Workload, runs int, c *rig.Cluster) (t cpuTime, err error) {
	var running sync.WaitGroup
	failures := make([]error, runs+1)
	begin := sync.OnceFunc(func() {
		running.Go(func() {
			failures[runs] = c.Nodes[0].Read(ctx, fmt.Sprint("/debug/pprof/profile?seconds=", max(int(w.Duration/time.Second), 1)), t.read)
		})
	})
	for i := range runs {
		options := perf.Options{KeepQueues: true, Progress: func(p perf.Progress) {
			if p.Phase == perf.Measuring {
				begin()
			}
		}}
		for _, node := range c.Nodes {
			options.Nodes = append(options.Nodes, node.URL())
		}
		running.Go(func() { _, failures[i] = perf.Run(ctx, w, options) })
	}
	running.Wait()
	if err := errors.Join(failures...); err != nil || t[parallel] > 0 {
		return t, err
	}
	return t, errors.New("the profile is empty")
}

func (t *cpuTime) read(encoded io.Reader) error {
	p, err := profile.Parse(encoded)
	if err == nil {
		t.add(p)
	}
	return err
}
