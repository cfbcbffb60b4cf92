//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/bench/internal/rig"
)

const chartWidth, barsLeft, barsRight, barsTop, barSpacing = 760, 130.0, 690.0, 60.0, 22.0

// drawChart gives each row a bar on a logarithmic scale, which starts where the brokers are equal.
func drawChart(lines []line) string {
	highest := 10.0
	lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool {
		ratio, known := l.advantage()
		if known {
			highest = max(highest, ratio, l.goal)
		}
		return !known
	})
	x := func(ratio float64) float64 {
		return barsLeft + math.Log(max(ratio, 1))/math.Log(highest)*(barsRight-barsLeft)
	}
	bottom := barsTop + barSpacing*float64(len(lines))

	var svg strings.Builder
	add := func(format string, values ...any) { fmt.Fprintf(&svg, format+"\n", values...) }
	svg.WriteString(rig.ChartStart("How many times better than RabbitMQ "+rabbitMQVersion+"; a tick marks the goal", chartWidth, int(bottom)+36, barsLeft))
	for _, ratio := range []float64{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000} {
		if ratio <= highest {
			add(`<path class="grid" d="M%.1f %gV%g"/><text x="%.1[1]f" y="%[4]g" text-anchor="middle">%g×</text>`, x(ratio), barsTop-6, bottom, bottom+18, ratio)
		}
	}
	for index, l := range lines {
		ratio, _ := l.advantage()
		y := barsTop + barSpacing*float64(index)
		add(`<text x="%g" y="%g" text-anchor="end">%s</text>`, barsLeft-10, y+12, l.workload.Name)
		add(`<rect x="%g" y="%g" width="%.1f" height="15" fill="#2f81f7"/>`, barsLeft, y, x(ratio)-barsLeft)
		if l.goal > 0 {
			add(`<path d="M%.1f %gv19" stroke="#c98500" stroke-width="3"/>`, x(l.goal), y-2)
		}
		add(`<text x="%.1f" y="%g">%.1f×</text>`, x(max(ratio, l.goal))+8, y+12, math.Floor(ratio*10)/10)
	}
	return svg.String() + "</svg>\n"
}
