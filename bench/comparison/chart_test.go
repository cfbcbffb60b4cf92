//go:build linux

package main

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/cli/perf"
)

func standardRow(t *testing.T, name string) row {
	t.Helper()
	for _, r := range standardRows() {
		if r.workload.Name == name {
			return r
		}
	}
	t.Fatalf("no row is named %q", name)
	return row{}
}

// rates gives each round a rate, and a p99 latency of as many nanoseconds.
func rates(values ...float64) (o outcome[perf.Result]) {
	for _, value := range values {
		o.rounds = append(o.rounds, perf.Result{
			Broker: "RabbitMQ " + rabbitMQVersion, Rate: value, CPU: &perf.CPU{}, Latency: &perf.Latency{P99: time.Duration(value)},
		})
	}
	return o
}

// chart is what is drawn, in pixels from where the bars begin.
type chart struct {
	bars, goals []float64
	texts       []string
}

func readChart(t *testing.T, lines ...line) (drawn chart) {
	t.Helper()
	type element struct {
		X      float64 `xml:"x,attr"`
		Width  string  `xml:"width,attr"`
		Fill   string  `xml:"fill,attr"`
		Stroke string  `xml:"stroke,attr"`
		Path   string  `xml:"d,attr"`
		Text   string  `xml:",chardata"`
	}
	var svg struct {
		Rects []element `xml:"rect"`
		Paths []element `xml:"path"`
		Texts []element `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(drawChart(lines)), &svg); err != nil {
		t.Fatal(err)
	}
	number := func(text, format string) (value float64) {
		if _, err := fmt.Sscanf(text, format, &value); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		return value
	}
	for _, rect := range svg.Rects {
		if rect.Fill != "" {
			drawn.bars = append(drawn.bars, number(rect.Width, "%f"))
		}
	}
	for _, path := range svg.Paths {
		if path.Stroke != "" {
			drawn.goals = append(drawn.goals, number(path.Path, "M%f")-barsLeft)
		}
	}
	for _, text := range svg.Texts[1:] { // after the title
		if drawn.texts = append(drawn.texts, text.Text); text.X > barsRight+10 {
			t.Errorf("%q is at %g, off the chart", text.Text, text.X)
		}
	}
	return drawn
}

func TestChartDrawsRatiosOnALogarithmicScale(t *testing.T) {
	const full = barsRight - barsLeft
	got := readChart(t,
		line{standardRow(t, "durable"), rates(1, 1000, 9000), rates(10)},
		line{standardRow(t, "ping"), outcome[perf.Result]{err: errors.New("n1 ended")}, rates(10)},
		line{standardRow(t, "topic"), rates(99.99), rates(10)},
		line{standardRow(t, "large"), rates(5), rates(10)},
		line{standardRow(t, "many"), rates(5), rates()})
	want := chart{
		bars: []float64{full, full / 2, 0}, goals: []float64{full / 2, 0},
		texts: strings.Fields("1× 2× 5× 10× 20× 50× 100× durable 100.0× topic 9.9× large 0.5×"),
	}
	if !slices.Equal(got.bars, want.bars) || !slices.Equal(got.goals, want.goals) || !slices.Equal(got.texts, want.texts) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestChartHasRoomForAGoalThatNoRowReaches(t *testing.T) {
	got := readChart(t, line{standardRow(t, "remote"), rates(50), rates(10)})
	if full := barsRight - barsLeft; !slices.Equal(got.goals, []float64{full}) || !slices.Equal(got.bars, []float64{full / 2}) {
		t.Errorf("5 times against a goal of 25 gives %v", got)
	}
}

func TestChartWithoutRatiosHasOnlyItsScale(t *testing.T) {
	got := readChart(t, line{standardRow(t, "remote"), rates(50), rates()})
	if len(got.bars)+len(got.goals) > 0 || !slices.Equal(got.texts, []string{"1×", "2×", "5×", "10×"}) {
		t.Errorf("got %v", got)
	}
}
