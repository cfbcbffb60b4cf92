package perf

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
)

func TestStandardWorkloadsAreValid(t *testing.T) {
	for _, workload := range Workloads() {
		if found, err := Find(workload.Name); err != nil || found != workload || found.Validate() != nil {
			t.Errorf("%s: found %+v, %v, %v", workload.Name, found, err, found.Validate())
		}
	}
}

func TestRunRefusesBeforeConnecting(t *testing.T) {
	for _, test := range []struct {
		workload string
		change   func(*Workload)
		want     string
	}{
		{"transient", func(w *Workload) { w.BodySize = 15 }, "body size must be between 16"},
		{"transient", func(w *Workload) { w.InFlight = 0 }, "in flight"},
		{"transient", func(w *Workload) { w.Duration = 0 }, "duration must be above zero"},
		{"durable", func(w *Workload) { w.Prefetch = 99 }, "messages per ack"},
		{"durable", func(w *Workload) { w.Prefetch = 1 << 16 }, "the prefetch must be"},
		{"backlog", func(w *Workload) { w.Unconfirmed = 0 }, "unconfirmed"},
		{"churn", func(w *Workload) { w.Connections = 0 }, "connections"},
		{"remote", func(*Workload) {}, "addresses of 2 nodes"},
		{"queues", func(*Workload) {}, "process id"},
	} {
		workload, err := Find(test.workload)
		if err != nil {
			t.Fatal(err)
		}
		test.change(&workload)
		if _, err := Run(t.Context(), workload, Options{Nodes: []*url.URL{{}}}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.workload, err, test.want)
		}
	}
}

func TestMeasureLeavesOutTheWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := &run{Workload: Workload{WarmUp: 2 * time.Second, Duration: 5 * time.Second}}, time.Now()
		squares := func() uint64 { return uint64(time.Since(began).Seconds() * time.Since(began).Seconds()) }
		result, err := r.measure(t.Context(), squares)
		if want := (Result{Count: 49 - 4, Seconds: 5, Rate: 9}); err != nil || !reflect.DeepEqual(result, want) || !r.stopping.Load() {
			t.Errorf("got %+v, %v", result, err)
		}
		if _, err := r.measure(t.Context(), func() uint64 { return 7 }); err == nil {
			t.Error("a load that stalled was given a rate")
		}
	})
}

func TestCPUIsPerUnitMeasured(t *testing.T) {
	r, now := &run{Options: Options{Processes: []int{1}}}, time.Now()
	result := r.between(reading{now, 10, 100, 200}, reading{now.Add(time.Second), 20, 600, 230})
	if want := (CPU{Broker: 50, Tool: 3}); *result.CPU != want {
		t.Errorf("got %+v, want %+v", *result.CPU, want)
	}
}

func TestTogetherEndsTheOthersWithTheFirstError(t *testing.T) {
	first := errors.New("first")
	err := together(t.Context(), 3, func(ctx context.Context, index int) error {
		if index == 1 {
			return first
		}
		<-ctx.Done()
		return errors.New("a consequence")
	})
	if !errors.Is(err, first) {
		t.Errorf("got %v", err)
	}
}

func TestIdentifyTellsWarrenFromRabbitMQ(t *testing.T) {
	for version, want := range map[string]string{"4.2.5-warren.1": "Warren", "4.2.5": "RabbitMQ 4.2.5"} {
		name, isWarren := identify(field.Table(nil).With("product", field.String("RabbitMQ")).With("version", field.String(version)))
		if name != want || isWarren != (want == "Warren") {
			t.Errorf("%s: got %s, %t", version, name, isWarren)
		}
	}
}
