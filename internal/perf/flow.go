package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// errFinished ends a flow whose every message has been accounted for.
var errFinished = errors.New("finished")

// flow runs one publisher against one consumer.
func (r *run) flow(ctx context.Context) (Result, error) {
	if err := r.declareQueues(ctx); err != nil {
		return Result{}, err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)

	consumer, err := r.dial(ctx, 0)
	if err != nil {
		return Result{}, err
	}
	sink := r.newSink()
	if err := sink.subscribe(consumer); err != nil {
		return Result{}, cmp.Or(err, consumer.Close())
	}
	source, err := r.newSource(ctx)
	if err != nil {
		return Result{}, cmp.Or(err, consumer.Close())
	}
	sink.epoch = source.epoch

	count := sink.consumed.Load
	if r.Unconfirmed > 0 {
		count = func() uint64 { return min(sink.consumed.Load(), source.Confirmed()) }
	}
	var result Result
	consumed, measured := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(consumed)
		end(sink.consume(consumer))
	}()
	var measureErr error
	go func() {
		defer close(measured)
		result, measureErr = r.measure(ctx, count)
	}()
	end(cmp.Or(r.feed(source, sink), errFinished))
	<-consumed
	<-measured

	closeErr := cmp.Or(source.Close(), consumer.Close())
	if err := context.Cause(ctx); !errors.Is(err, errFinished) {
		return Result{}, err
	}
	result.Latency = sink.latency.summary()
	return result, cmp.Or(measureErr, closeErr)
}

// feed publishes until told to stop, and then waits until nothing is missing.
func (r *run) feed(source *source, sink *sink) error {
	patience := time.NewTimer(r.Timeout)
	defer patience.Stop()
	// awaitRoom waits until at most limit messages are in flight.
	awaitRoom := func(limit uint64) error {
		for sink.consumed.Load()+limit < source.published {
			if err := source.Flush(); err != nil {
				return err
			}
			patience.Reset(r.Timeout)
			select {
			case <-sink.progress:
			case <-source.Failed():
				return source.Err()
			case <-patience.C:
				return fmt.Errorf("%d of %d messages are missing: none has arrived for %v",
					source.published-sink.consumed.Load(), source.published, r.Timeout)
			}
		}
		return nil
	}

	window := uint64(r.InFlight)
	for !r.stopping.Load() {
		if err := awaitRoom(window - 1); err != nil {
			return err
		}
		if err := source.publish(window + sink.consumed.Load() - source.published); err != nil {
			return err
		}
	}
	if err := source.Settle(); err != nil {
		return err
	}
	return awaitRoom(0)
}
