//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
)

// factorAll is above any number of nodes, and so means all of them.
const factorAll = 99

// row is one thing that is measured at every size of cluster.
type row struct {
	name, label string
	// workload is that of `warren perf`. Without one, the row measures stored bytes.
	workload string
	factor   int
	// spread puts a client's queues on all nodes evenly, as a random choice does on average.
	spread bool
	// With partitioned, all clients use one queue that has a part for each node. Keyed gives its messages keys.
	partitioned, keyed bool
	// target is the share of linear that the row must reach, if any.
	target float64
}

var standardRows = []row{
	{name: "transient", label: "Transient, local clients", workload: "transient", factor: 1, target: 0.95},
	{name: "local", label: "Persistent, local clients", workload: "durable", factor: 1, target: 0.95},
	{name: "random", label: "Persistent, random nodes", workload: "durable", factor: 1, spread: true},
	{name: "factor-2", label: "Persistent, factor 2", workload: "durable", factor: 2},
	{name: "factor-all", label: "Persistent, factor all", workload: "durable", factor: factorAll},
	{name: "parts", label: "One queue in parts", workload: "durable", partitioned: true, target: 0.9},
	{name: "parts-keyed", label: "One queue in parts, with keys", workload: "durable", partitioned: true, keyed: true},
	{name: "capacity", label: "Stored capacity", factor: 1, target: 0.95},
	{name: "parts-capacity", label: "Capacity of one queue in parts", partitioned: true, target: 0.9},
}

func (r row) isRate() bool { return r.workload != "" }

func rowNames() string {
	var names []string
	for _, r := range standardRows {
		names = append(names, r.name)
	}
	return strings.Join(names, " ")
}

func selectRows(names []string) ([]row, error) {
	for _, name := range names {
		if !slices.ContainsFunc(standardRows, func(r row) bool { return r.name == name }) {
			return nil, fmt.Errorf("unknown row %q; choose from: %s", name, rowNames())
		}
	}
	return slices.DeleteFunc(slices.Clone(standardRows), func(r row) bool { return len(names) > 0 && !slices.Contains(names, r.name) }), nil
}
