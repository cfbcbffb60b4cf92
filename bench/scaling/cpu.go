//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
)

// processorTimes is how long each node's threads have run. The ticks in
// /proc/PID/stat are too coarse for a node that is capped or idle.
func processorTimes(c *rig.Cluster) ([]time.Duration, error) {
	times := make([]time.Duration, len(c.Nodes))
	for index, node := range c.Nodes {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", node.ID())) // the pattern is valid
		if len(files) == 0 {
			return nil, fmt.Errorf("/proc has no schedstat for %s", node.Name)
		}
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			var nanoseconds int64
			if _, err := fmt.Sscan(string(content), &nanoseconds); err != nil {
				return nil, fmt.Errorf("cannot read %s: %w", file, err)
			}
			times[index] += time.Duration(nanoseconds)
		}
	}
	return times, nil
}

// coresUsed is the share of a core that each node uses while during runs.
func coresUsed(c *rig.Cluster, during func() error) ([]float64, error) {
	before, err := processorTimes(c)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := during(); err != nil {
		return nil, err
	}
	took := time.Since(began)
	after, err := processorTimes(c)
	var shares []float64
	for index := range after {
		shares = append(shares, float64(after[index]-before[index])/float64(took))
	}
	return shares, err
}

func mean(values []float64) (result float64) {
	for _, value := range values {
		result += value / float64(len(values))
	}
	return result
}
