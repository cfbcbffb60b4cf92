//go:build linux

package rig

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"
)

// OneLine joins the lines of an error.
func OneLine(err error) string { return strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; ") }

// Say reports progress, apart from the table on standard output.
func Say(format string, values ...any) { fmt.Fprintf(os.Stderr, format+"\n", values...) }

// Align puts the first column to the left and the figures to the right.
func Align(cells [][]string) string {
	widths := make([]int, len(cells[0]))
	for _, row := range cells {
		for column, cell := range row {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	rule := []string{strings.Repeat("-", widths[0])}
	for _, width := range widths[1:] {
		rule = append(rule, strings.Repeat("-", width-1)+":")
	}
	var out strings.Builder
	for _, row := range slices.Insert(cells, 1, rule) {
		fmt.Fprintf(&out, "| %-*s |", widths[0], row[0])
		for column, cell := range row[1:] {
			fmt.Fprintf(&out, " %*s |", widths[column+1], cell)
		}
		out.WriteByte('\n')
	}
	return out.String()
}
