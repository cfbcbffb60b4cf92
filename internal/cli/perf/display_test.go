package perf

import (
	"strings"
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	for _, test := range [][2]string{
		{FormatCount(999.4), "999"},
		{FormatCount(999.6), "1,000"},
		{FormatCount(-1234567), "-1,234,567"},
		{FormatCount(-0.2), "0"},
		{FormatBytes(999), "999 B"},
		{FormatBytes(999_600), "1.00 MB"},
		{FormatBytes(-44_040), "-44.0 KB"},
		{FormatBytes(5e12), "5000 GB"},
		{FormatNanoseconds(9_996), "10.0 µs"},
		{FormatNanoseconds(194e6), "194 ms"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}

func TestPlainDisplayPrintsEachPhaseAndThenSeldom(t *testing.T) {
	var out strings.Builder
	display := NewDisplay(&out, "run", Flow)
	for _, progress := range []Progress{
		{Phase: "declaring", Count: 40, Total: 100},
		{Phase: "warming up", Elapsed: time.Second, Count: 1000},
		{Phase: "measuring", Elapsed: 3 * time.Second, Count: 5000},
		{Phase: "measuring", Elapsed: 4 * time.Second, Count: 6000},
		{Phase: "measuring", Elapsed: 8 * time.Second, Count: 20_000},
	} {
		display.Show(progress)
	}
	display.Clear()
	want := `run   0s declaring: 40 of 100
run   1s warming up: 1,000 messages
run   3s measuring: 5,000 messages, 2,000/s
run   8s measuring: 20,000 messages, 3,000/s
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestLiveLineNeverWraps(t *testing.T) {
	var out strings.Builder
	display := &Display{out: &out, label: "run", width: 12}
	display.Show(Progress{Phase: "measuring"})
	display.Clear()
	if want := eraseLine + "run   0s me" + eraseLine; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
