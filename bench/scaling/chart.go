//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/bench/internal/rig"
)

const (
	chartWidth, chartHeight = 760, 420
	plotLeft, plotRight     = 56.0, 500.0
	plotTop, plotBottom     = 56.0, 366.0
	labelSpacing            = 18.0
)

// colours stand out from both backgrounds.
var colours = []string{"#2f81f7", "#1a9e77", "#c98500", "#a371f7", "#e5534b", "#db61a2", "#1b9aaa", "#7d8590", "#8a9a1b"}

// drawChart plots each curve as a multiple of one node.
func drawChart(curves []curve) string {
	sizes := curves[0].sizes
	last := len(sizes) - 1
	widest := float64(sizes[last])
	highest := widest
	for _, c := range curves {
		for index := range sizes {
			highest = max(highest, math.Ceil(c.gain(index)))
		}
	}
	x := func(size float64) float64 { return plotLeft + (size-1)/(widest-1)*(plotRight-plotLeft) }
	y := func(gain float64) float64 { return plotBottom - gain/highest*(plotBottom-plotTop) }

	var svg strings.Builder
	add := func(format string, values ...any) { fmt.Fprintf(&svg, format+"\n", values...) }
	svg.WriteString(rig.ChartStart("Throughput and capacity, as multiples of one node", chartWidth, chartHeight, plotLeft))
	for gain := 0.0; gain <= highest; gain++ {
		add(`<path class="grid" d="M%g %.1fH%g"/>`, plotLeft, y(gain), plotRight)
		add(`<text x="%g" y="%.1f" text-anchor="end">%g×</text>`, plotLeft-10, y(gain)+4, gain)
	}
	for _, size := range sizes {
		add(`<text x="%.1f" y="%g" text-anchor="middle">%d</text>`, x(float64(size)), plotBottom+20, size)
	}
	add(`<text x="%g" y="%g" text-anchor="middle">Nodes, each with 10%% of a core and its own disk</text>`, (plotLeft+plotRight)/2, plotBottom+42)
	add(`<path class="linear" d="M%g %.1fL%g %.1fM%g %gh28"/>`, plotLeft, y(1), plotRight, y(widest), plotLeft+12, plotTop+16)
	add(`<text x="%g" y="%g">Linear</text>`, plotLeft+48, plotTop+20)

	// From the top down, so that a label can step aside from the one above it.
	ranked := slices.SortedStableFunc(slices.Values(curves), func(a, b curve) int { return cmp.Compare(b.gain(last), a.gain(last)) })
	labelY := 0.0
	for _, c := range ranked {
		colour := colours[slices.Index(standardRows, c.row)]
		var points []string
		for index, size := range sizes {
			points = append(points, fmt.Sprintf("%.1f,%.1f", x(float64(size)), y(c.gain(index))))
			add(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`, x(float64(size)), y(c.gain(index)), colour)
		}
		add(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, strings.Join(points, " "), colour)
		labelY = max(labelY+labelSpacing, y(c.gain(last)))
		add(`<path d="M%g %.1fh16" stroke="%s" stroke-width="4"/>`, plotRight+12, labelY, colour)
		add(`<text x="%g" y="%.1f">%.1f× %s</text>`, plotRight+34, labelY+4, c.gain(last), c.label)
	}
	add(`</svg>`)
	return svg.String()
}
