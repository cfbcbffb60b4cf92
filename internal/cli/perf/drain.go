package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// fill publishes the workload's messages, and returns the rate of each tenth.
func (r *run) fill(ctx context.Context, addresses []codec.BasicPublish) (rates []float64, err error) {
	source, err := r.newSource(ctx, addresses)
	if err != nil {
		return nil, err
	}
	r.enter("publishing", source.Confirmed, r.Messages)
	for tenth := uint64(1); tenth <= 10 && err == nil; tenth++ {
		began, before := time.Now(), source.published
		for end := uint64(r.Messages) * tenth / 10; err == nil && source.published < end; {
			err = source.publish(end - source.published)
		}
		if err == nil {
			err = source.Settle()
		}
		rates = append(rates, float64(source.published-before)/max(time.Since(began), 1).Seconds())
	}
	return rates, cmp.Or(err, source.Close())
}

func (r *run) drain(ctx context.Context) (Result, error) {
	if err := r.declareQueues(ctx); err != nil {
		return Result{}, err
	}
	rates, err := r.fill(ctx, r.addresses())
	if err == nil && r.Filled != nil {
		err = r.Filled()
	}
	if err != nil {
		return Result{}, err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	consumer, err := r.dial(ctx, 0)
	if err != nil {
		return Result{}, err
	}
	sink := r.newSink()
	r.enter("consuming", sink.consumed.Load, r.Messages)
	first, err := r.read(sink.consumed.Load)
	if err := cmp.Or(err, r.subscribe(consumer, 0, r.Queues)); err != nil {
		return Result{}, cmp.Or(err, consumer.Close())
	}
	var consuming sync.WaitGroup
	consuming.Go(func() { end(sink.consume(consumer)) })
	for ctx.Err() == nil && sink.consumed.Load() < uint64(r.Messages) {
		select {
		case <-sink.progress:
		case <-ctx.Done():
		case <-time.After(r.Timeout):
			end(fmt.Errorf("%d of %d messages are missing: none has arrived for %v", uint64(r.Messages)-sink.consumed.Load(), r.Messages, r.Timeout))
		}
	}
	last, err := r.read(sink.consumed.Load)
	end(errFinished)
	consuming.Wait()
	closeErr := consumer.Close()
	if cause := context.Cause(ctx); !errors.Is(cause, errFinished) {
		return Result{}, cause
	}
	result := r.between(first, last)
	result.Filling = rates
	return result, cmp.Or(err, closeErr)
}

// start counts from before the first attempt to connect.
func (r *run) start(ctx context.Context) (Result, error) {
	addresses, err := r.reachQueue(ctx)
	if err != nil {
		return Result{}, err
	}
	if _, err := r.fill(ctx, addresses); err != nil {
		return Result{}, err
	}
	seconds := time.Since(r.began).Seconds()
	// A quick start is no feat for a broker that lost its data.
	if kept := r.Earlier; kept.queues > 0 {
		kept.messages += r.Messages
		if err := r.checkHeld(ctx, kept); err != nil {
			return Result{}, err
		}
	}
	return Result{Count: 1, Seconds: seconds, Rate: 1 / seconds}, nil
}

// reachQueue looks up the last of the earlier queues, or declares a queue if there are none.
func (r *run) reachQueue(ctx context.Context) ([]codec.BasicPublish, error) {
	if r.Earlier.queues == 0 {
		return r.addresses(), r.declareQueues(ctx)
	}
	last := queueName(r.Earlier.prefix, r.Earlier.queues-1)
	return []codec.BasicPublish{{RoutingKey: last}}, r.forEach(ctx, "finding the queue", 0, 1, func(connection *client.Connection, _ int) error {
		_, err := connection.Declare(codec.QueueDeclare{Queue: last, Passive: true})
		return err
	})
}
