package perf

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

const (
	plainInterval = 5 * time.Second
	eraseLine     = "\r\x1b[K"
)

// Display shows a run's progress: as one live line on a terminal, and
// elsewhere as a plain line for each phase and every few seconds within it.
type Display struct {
	out   io.Writer
	label string
	unit  string
	// width is the terminal's, or 0 if out is none.
	width int
	shown Progress
}

// NewDisplay makes a Display whose lines start with label.
func NewDisplay(out io.Writer, label string, kind Kind) *Display {
	display := &Display{out: out, label: label, unit: kind.Unit()}
	if file, ok := out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			display.width = width
		}
	}
	return display
}

// Show is for Options.Progress.
func (d *Display) Show(now Progress) {
	samePhase := now.Phase == d.shown.Phase
	if d.width == 0 && samePhase && now.Elapsed-d.shown.Elapsed < plainInterval {
		return
	}
	line := fmt.Sprintf("%s %3.0fs %s", d.label, now.Elapsed.Seconds(), now.Phase)
	if now.Total > 0 {
		line += fmt.Sprintf(": %s of %s", FormatCount(float64(now.Count)), FormatCount(float64(now.Total)))
	} else if now.Count > 0 {
		line += fmt.Sprintf(": %s %ss", FormatCount(float64(now.Count)), d.unit)
	}
	// Phases without a total share one count, so the rate carries across them.
	if sameCount := samePhase || now.Total+d.shown.Total == 0 && d.shown.Count > 0; sameCount && now.Count > 0 {
		line += fmt.Sprintf(", %s/s", FormatCount(float64(now.Count-d.shown.Count)/(now.Elapsed-d.shown.Elapsed).Seconds()))
	}
	d.shown = now
	if d.width == 0 {
		d.print(line + "\n")
		return
	}
	// A line that wraps could not be erased.
	d.print(eraseLine + line[:min(len(line), d.width-1)])
}

// Clear removes the live line.
func (d *Display) Clear() {
	if d.width > 0 {
		d.print(eraseLine)
	}
}

func (d *Display) print(text string) {
	_, _ = io.WriteString(d.out, text) // a run is worth finishing without its progress
}
