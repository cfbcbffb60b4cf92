//go:build linux

package main

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/cli/perf"
)

// expectLines ignores the padding of cells.
func expectLines(t *testing.T, table string, lines ...string) {
	t.Helper()
	squeezed := regexp.MustCompile(` +`).ReplaceAllString(table, " ")
	for _, line := range lines {
		if !strings.Contains(squeezed, line+"\n") {
			t.Errorf("no line %q in\n%s", line, table)
		}
	}
}

func TestTableGivesMediansAndRatios(t *testing.T) {
	rows := map[string]row{}
	for _, r := range standardRows() {
		rows[r.workload.Name] = r
	}
	for _, workload := range perf.Workloads() {
		if _, found := rows[workload.Name]; !found && workload.Kind != perf.Start && workload.Name != "cores" { // these are commands
			t.Errorf("%s has no row", workload.Name)
		}
	}
	rounds := func(values ...float64) (o outcome[perf.Result]) {
		for _, value := range values {
			o.rounds = append(o.rounds, perf.Result{
				Broker: "RabbitMQ " + rabbitMQVersion, Rate: value, CPU: &perf.CPU{Broker: 1e9 / value},
				Memory: &perf.Memory{After: int64(value) * 1000, PerUnit: value},
			})
		}
		return o
	}
	expectLines(t, formatTable([]line{
		{rows["transient"], rounds(9e6, 1e6, 5), rounds(1e5)},
		{rows["durable"], rounds(39_999), rounds(10_000)},
		{rows["backlog"], rounds(50_000), rounds(150_000)},
		{rows["queues"], rounds(8000), rounds(40_000)},
		{rows["topic"], rounds(1000), rounds(10)},
		{rows["many-topics"], rounds(499), rounds(10)},
		{rows["ping"], outcome[perf.Result]{err: errors.New("n1 ended")}, rounds(1000)},
		{rows["replicated"], outcome[perf.Result]{err: &perf.RefusedError{Cause: errors.New("540")}}, rounds()},
	}),
		"| transient | 1,000,000/s | 1.00 µs | 100,000/s | 10.0 µs | 10.00x | 8x met | 20x short |",
		"many-topics: Warren has 0.49 of its topic rate; 0.5 short.",
		"| 3.99x | 4x short | 10x short |",
		"| backlog | 50.0 MB | 20.0 µs | 150 MB | 6.67 µs | 3.00x less | 1x met | 3x met |",
		"| queues | 8.00 KB | 125 µs | 40.0 KB | 25.0 µs | 5.00x less | 4x met | 10x short |",
		"| ping | failed | - | 1,000/s | 1.00 ms | - | 1x | 1.7x |",
		"| replicated | refused | - | - | - | - | 3x | 6x |",
		"ping on Warren: n1 ended")
}

func TestFailoverTableJudgesTheWorstRound(t *testing.T) {
	trials := standardTrials()
	rounds := func(values ...figures) outcome[figures] { return outcome[figures]{rounds: values} }
	expectLines(t, formatVerdicts([]verdict{
		{trials[0], rounds(figures{20e6}, figures{120e6}, figures{30e6}), rounds(figures{194e6})},
		{trials[2], rounds(figures{1.2e9}), rounds()},
		{trials[6], rounds(figures{250e6, 90e6}, figures{80e6, 310e6}), rounds()},
	}),
		"| killed | longest gap in confirms | 120 ms | 194 ms | 100 ms missed |",
		"| frozen | longest gap in confirms | 1.20 s | - | 2.00 s met |",
		"| rebuild | peak memory of each node | 80.0 MB, 310 MB | - | 300 MB missed |")
}
