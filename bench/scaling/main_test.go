//go:build linux

package main

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"
)

func TestCommandLinesThatAreRefused(t *testing.T) {
	for arguments, want := range map[string]string{
		"remote":              `unknown row "remote"`,
		"--nodes 2,4":         "--nodes takes",
		"--nodes 1,3":         "--nodes takes",
		"--nodes 1,0":         "--nodes takes",
		"--nodes 1,1":         "--nodes takes",
		"--rounds 0":          "--rounds must",
		"--warm-up=-1s":       "--warm-up may not",
		"--duration 1ms":      "--duration must",
		"move --backlog=-1":   "--backlog must",
		"move --factor 3":     "--factor takes",
		"idle --duration 0s":  "--duration must",
		"idle --first-port 1": "--first-port must",
	} {
		cmd := newCommand()
		// No directory can be made there, so a line that slips through starts nothing.
		cmd.SetArgs(append(strings.Fields(arguments), "--dir", "/dev/null/none"))
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arguments, err, want)
		}
	}
}

func curveOf(cores, two, four float64) []curve {
	lone := sample{1000, cores}
	return []curve{{row: standardRows[0], sizes: []int{1, 2, 4}, trials: [][]trial{{{lone, lone}}, {{sample{two, 0.1}, lone}}, {{sample{four, 0.1}, lone}}}}}
}

func TestAStarvedLoneNodeProvesNothing(t *testing.T) {
	for cores, want := range map[float64]string{0.099: "95% met", 0.09: "inconclusive"} {
		if table := formatCurves(curveOf(cores, 2000, 4000)); !strings.Contains(table, want) {
			t.Error(table)
		}
	}
}

func TestANearMissAtAnySizeIsAMiss(t *testing.T) {
	curves := curveOf(0.1, 1899, 4000)
	if table := formatCurves(curves); !strings.Contains(table, " 94% ") || !strings.Contains(table, "95% missed") {
		t.Error(table)
	}
	if err := xml.Unmarshal([]byte(drawChart(curves)), new(struct{})); err != nil {
		t.Errorf("the chart is not XML: %v", err)
	}
}

func TestAGapThatNeverEndsCounts(t *testing.T) {
	g := gaps{last: time.Now().Add(-time.Minute)}
	if got := g.take().length; got < time.Minute {
		t.Errorf("got %v", got)
	}
}
