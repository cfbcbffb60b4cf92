//go:build linux

package rig

import "fmt"

// A chart brings its own background, since a page's theme need not be the browser's.
const chartStyle = `<style>
text { font: 13px sans-serif; fill: #1f2328 }
.title { font-size: 15px; font-weight: bold }
.page { fill: #ffffff }
.grid { stroke: #8b949e; stroke-opacity: 0.3 }
.linear { stroke: #8b949e; stroke-width: 1.5; stroke-dasharray: 5 4 }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } }
</style>
`

// ChartStart opens an SVG image, and writes its title from left.
func ChartStart(title string, width, height int, left float64) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%s</title>
%s<rect class="page" width="100%%" height="100%%" rx="6"/>
<text class="title" x="%g" y="30">%[3]s</text>
`, width, height, title, chartStyle, left)
}
