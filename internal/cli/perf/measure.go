package perf

import (
	"context"
	"fmt"
	"os"
	"time"
)

// Measuring is the Phase in which a rate is measured.
const Measuring = "measuring"

// reading is the counters at one moment.
type reading struct {
	at           time.Time
	count        uint64
	broker, tool time.Duration
}

func (r *run) read(count func() uint64) (reading, error) {
	now := reading{at: time.Now(), count: count()}
	if len(r.Processes) == 0 {
		return now, nil
	}
	var err error
	if now.broker, err = ProcessorTime(r.Processes); err != nil {
		return now, err
	}
	now.tool, err = ProcessorTime([]int{os.Getpid()})
	return now, err
}

// measure times a load that is already running, and then tells it to stop.
func (r *run) measure(ctx context.Context, count func() uint64) (Result, error) {
	defer r.stopping.Store(true)
	r.enter("warming up", count, 0)
	if err := pause(ctx, r.WarmUp); err != nil {
		return Result{}, err
	}
	first, err := r.read(count)
	if err != nil {
		return Result{}, err
	}
	r.enter(Measuring, count, 0)
	r.measuring.Store(true)
	err = pause(ctx, r.Duration)
	// At a fixed rate, what is still to come was due by now. Leaving it out would hide a stall at the end.
	r.measuring.Store(r.Rate > 0)
	if err != nil {
		return Result{}, err
	}
	last, err := r.read(count)
	if err != nil {
		return Result{}, err
	}
	r.enter("draining", count, 0)
	if last.count == first.count {
		return Result{}, fmt.Errorf("no %s was completed in the %v measured", r.Kind.Unit(), r.Duration)
	}
	return r.between(first, last), nil
}

// measureTasks runs the tasks at once, and times the load that they make.
func (r *run) measureTasks(ctx context.Context, count func() uint64, tasks int, task func(context.Context, int) error) (result Result, err error) {
	err = together(ctx, tasks+1, func(ctx context.Context, index int) (err error) {
		if index < tasks {
			return task(ctx, index)
		}
		result, err = r.measure(ctx, count)
		return err
	})
	return result, err
}

func (r *run) between(first, last reading) Result {
	count, seconds := last.count-first.count, last.at.Sub(first.at).Seconds()
	result := Result{Count: count, Seconds: seconds, Rate: float64(count) / seconds}
	if len(r.Processes) > 0 {
		result.CPU = &CPU{
			Broker: float64(last.broker-first.broker) / float64(count),
			Tool:   float64(last.tool-first.tool) / float64(count),
		}
	}
	return result
}
