package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// errFinished ends a flow whose every message has been accounted for.
var errFinished = errors.New("finished")

// flow runs one publisher against one consumer.
func (r *run) flow(ctx context.Context) (Result, error) {
	if err := r.declareQueues(ctx); err != nil {
		return Result{}, err
	}
	if err := r.bindTopics(ctx); err != nil {
		return Result{}, err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)

	consumer, err := r.dial(ctx, 0)
	if err != nil {
		return Result{}, err
	}
	sink := r.newSink()
	if err := r.subscribe(consumer, 0, r.Queues); err != nil {
		return Result{}, cmp.Or(err, consumer.Close())
	}
	source, err := r.newSource(ctx, r.addresses())
	if err != nil {
		return Result{}, cmp.Or(err, consumer.Close())
	}

	count := sink.consumed.Load
	if r.Unconfirmed > 0 {
		count = func() uint64 { return min(sink.consumed.Load(), source.Confirmed()*r.deliveriesEach()) }
	}
	var result Result
	var measureErr error
	var background sync.WaitGroup
	background.Go(func() { end(sink.consume(consumer)) })
	background.Go(func() { result, measureErr = r.measure(ctx, count) })
	end(cmp.Or(r.feed(source, &sink.arrivals), errFinished))
	background.Wait()

	closeErr := cmp.Or(source.Close(), consumer.Close())
	if err := context.Cause(ctx); !errors.Is(err, errFinished) {
		return Result{}, err
	}
	result.Latency = sink.latency.summary()
	return result, cmp.Or(measureErr, closeErr)
}

func (r *run) deliveriesEach() uint64 {
	if r.FanOut {
		return uint64(r.Queues)
	}
	return 1
}

// feed publishes until told to stop, and then waits until nothing is missing.
func (r *run) feed(source *source, arrived *arrivals) error {
	patience, each := time.NewTimer(r.Timeout), r.deliveriesEach()
	defer patience.Stop()
	inFlight := func() uint64 { return source.published - arrived.consumed.Load()/each }
	awaitRoom := func(limit uint64) error {
		for inFlight() > limit {
			if err := source.Flush(); err != nil {
				return err
			}
			patience.Reset(r.Timeout)
			select {
			case <-arrived.progress:
			case <-source.Failed():
				return source.Err()
			case <-patience.C:
				return fmt.Errorf("%d of %d messages are missing: none has arrived for %v", inFlight(), source.published, r.Timeout)
			}
		}
		return nil
	}

	// A publisher at a fixed rate that is held up still sends all that was due.
	scheduled := uint64(float64(r.Rate) * (r.WarmUp + r.Duration).Seconds())
	for window, start := max(uint64(r.InFlight)/each, 1), time.Since(r.began); !r.stopping.Load() || source.published < scheduled; {
		err := awaitRoom(window - 1)
		if err == nil && r.Rate > 0 {
			err = r.publishOnTime(source, start+time.Duration(source.published)*time.Second/time.Duration(r.Rate))
		} else if err == nil {
			err = source.publish(window - inFlight())
		}
		if err != nil {
			return err
		}
	}
	if err := source.Settle(); err != nil {
		return err
	}
	return awaitRoom(0)
}

// publishOnTime stamps a message with when it was due, so that a broker which holds the publisher up is charged for that too.
func (r *run) publishOnTime(source *source, due time.Duration) error {
	for time.Since(r.began) < due {
		if err := source.Flush(); err != nil {
			return err
		}
		// Go's own sleep is rounded up to a millisecond.
		wait := unix.NsecToTimeval(int64(max(due-time.Since(r.began), 0)))
		_, _ = unix.Select(0, nil, nil, nil, &wait) // a signal only ends it early
	}
	return source.publishAt(1, due)
}
