//go:build linux

package main

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
)

func TestSerialTimeIsCountedOnceAndWithoutTheSync(t *testing.T) {
	var p profile.Profile
	for stack, nanoseconds := range map[string]int64{
		"syscall.Fdatasync store.(*journalFiles).write":  500,
		"syscall.Pwrite store.(*journalFiles).write":     30,
		"store.(*journal).append loop.(*Real).runAlone":  15,
		"store.writeSegment store.(*Store).runJob.func2": 5,
		"route.(*Router).Route loop.(*Real).runLocked":   950,
	} {
		sample := &profile.Sample{Value: []int64{1, nanoseconds}}
		for name := range strings.FieldsSeq(stack) {
			sample.Location = append(sample.Location, &profile.Location{Line: []profile.Line{{Function: &profile.Function{Name: name}}}})
		}
		p.Sample = append(p.Sample, sample)
	}
	var spent cpuTime
	spent.add(&p)
	if got, want := spent.cells(3), []string{"1.5%", "3.0%", "0.5%", "5.0%", "50.0%", "3% short"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A function that had been renamed would count as parallel.
func TestEachMarkOfSerialTimeIsInTheBinary(t *testing.T) {
	binary, err := os.ReadFile(string(buildWarren(t)))
	if err != nil {
		t.Fatal(err)
	}
	for _, mark := range slices.Concat(marks[:]...) {
		if !bytes.Contains(binary, []byte(mark)) {
			t.Errorf("no function is named %s", mark)
		}
	}
}
