//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/perf"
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

func (l line) ratioCells() []string {
	var ratio float64
	known := l.warren.measured() && l.rabbitMQ.measured()
	if known {
		ratio, known = l.ratio(l.median(l.warren.rounds), l.median(l.rabbitMQ.rounds))
	}
	if !known {
		return []string{absent, fmt.Sprintf("%gx", l.first), fmt.Sprintf("%gx", l.goal)}
	}
	verdict := func(target float64) string {
		if ratio >= target {
			return fmt.Sprintf("%gx met", target)
		}
		return fmt.Sprintf("%gx short", target)
	}
	// Rounding down keeps a near miss from reading as the target.
	shown := fmt.Sprintf("%.2fx", math.Floor(ratio*100)/100)
	if l.workload.Kind.MeasuresMemory() {
		shown += " less"
	}
	return []string{shown, verdict(l.first), verdict(l.goal)}
}
