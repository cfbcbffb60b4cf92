//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

const absent = "-"

// formatTable writes aligned Markdown, which reads well in a terminal too,
// followed by whatever qualifies the figures.
func formatTable(lines []line) string {
	cells := [][]string{{"Workload", "Warren", "CPU each", "RabbitMQ", "CPU each", "Ratio", "First", "Goal"}}
	var notes footnotes
	for _, l := range lines {
		cells = append(cells, slices.Concat([]string{l.workload.Name}, l.figureCells(l.warren), l.figureCells(l.rabbitMQ), l.ratioCells()))
		notes.qualify(l.workload.Name, l.warren.err, l.rabbitMQ.err, l.altered)
		notes.relate(l, lines)
		if l.rabbitMQ.measured() && l.rabbitMQ.rounds[0].Broker != "RabbitMQ "+rabbitMQVersion {
			notes.add("The targets are set against RabbitMQ %s, but this was %s.", rabbitMQVersion, l.rabbitMQ.rounds[0].Broker)
		}
	}
	return rig.Align(cells) + notes.String()
}

// footnotes are the lines below a table, each of them once.
type footnotes []string

func (f *footnotes) add(format string, values ...any) {
	if text := fmt.Sprintf(format, values...) + "\n"; !slices.Contains(*f, text) {
		*f = append(*f, text)
	}
}

func (f *footnotes) qualify(row string, warren, rabbitMQ error, altered bool) {
	if warren != nil {
		f.add("%s on Warren: %s", row, rig.OneLine(warren))
	}
	if rabbitMQ != nil {
		f.add("%s on RabbitMQ: %s", row, rig.OneLine(rabbitMQ))
	}
	if altered {
		f.add("Times or counts differ from those for which the targets are set.")
	}
}

func (f footnotes) String() string {
	if len(f) == 0 {
		return ""
	}
	return "\n" + strings.Join(f, "")
}

func (l line) figureCells(o outcome[perf.Result]) []string {
	if !o.measured() {
		return []string{o.excuse(), absent}
	}
	result := l.median(o.rounds)
	return []string{l.format(result), perf.FormatNanoseconds(result.CPU.Broker)}
}

func (l line) advantage() (float64, bool) {
	if !l.warren.measured() || !l.rabbitMQ.measured() {
		return 0, false
	}
	return l.ratio(l.median(l.warren.rounds), l.median(l.rabbitMQ.rounds))
}

func judge(ratio, target float64) string {
	if ratio >= target {
		return "met"
	}
	return "short"
}

// steadyFilling is the share of its early rate that the filling of a backlog must keep.
const steadyFilling = 0.9

// relate notes how Warren does against itself.
func (f *footnotes) relate(l line, lines []line) {
	if !l.warren.measured() {
		return
	}
	result := l.median(l.warren.rounds)
	for _, other := range lines {
		if other.workload.Name == l.like && other.warren.measured() {
			share := result.Rate / other.median(other.warren.rounds).Rate
			f.add("%s: Warren has %.2f of its %s rate; %g %s.", l.workload.Name, math.Floor(share*100)/100, l.like, l.share, judge(share, l.share))
		}
	}
	if tenths := result.Filling; len(tenths) > 0 {
		half := len(tenths) / 2
		early, late := slices.Sorted(slices.Values(tenths[:half]))[half/2], slices.Sorted(slices.Values(tenths[half:]))[half/2]
		f.add("%s: Warren's median tenth filled at %s/s in the first half, and %s/s in the second; at least %g of the first: %s.",
			l.workload.Name, perf.FormatCount(early), perf.FormatCount(late), steadyFilling, judge(late/early, steadyFilling))
	}
}

func (l line) ratioCells() []string {
	ratio, known := l.advantage()
	verdict := func(target float64) string {
		if target == 0 {
			return absent
		} else if !known {
			return fmt.Sprintf("%gx", target)
		}
		return fmt.Sprintf("%gx %s", target, judge(ratio, target))
	}
	// Rounding down keeps a near miss from reading as the target.
	shown := fmt.Sprintf("%.2fx", math.Floor(ratio*100)/100)
	if !known {
		shown = absent
	} else if l.lessIsBetter() {
		shown += " less"
	}
	return []string{shown, verdict(l.first), verdict(l.goal)}
}
