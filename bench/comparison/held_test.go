//go:build linux

package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/harness"
)

func TestHeldPublishesAreTabledBesideTheirGoals(t *testing.T) {
	s := &settings{rounds: 1, scale: 0.001, firstPort: 31400, duration: 100 * time.Millisecond}
	b := &bench{settings: s, workspace: t.TempDir(), ours: buildWarren(t)}
	var table strings.Builder
	harness.Check(t, b.held(t.Context(), &table))
	// The figures and their verdicts depend on the machine.
	row := regexp.MustCompile(`\| +5,000 \| +-?[\d.]+ \w?B \| +30.0 MB (met|short) \| +[\d.]+ \w?B (\| +[\d.,]+\w?/s ){3}\| +[\d.]+x \| +0.5x (met|short) \|`)
	if !row.MatchString(table.String()) {
		t.Errorf("the table is\n%s", &table)
	}
}
