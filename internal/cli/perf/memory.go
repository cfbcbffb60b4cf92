package perf

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/cli/client"
)

// weigh reads the broker's memory before and after load has made count units.
func (r *run) weigh(ctx context.Context, count int, load func() error) (Result, error) {
	before, err := r.settledMemory(ctx)
	if err != nil {
		return Result{}, err
	}
	first, err := r.read(func() uint64 { return 0 })
	if err != nil {
		return Result{}, err
	}
	if err := load(); err != nil {
		return Result{}, err
	}
	last, err := r.read(func() uint64 { return uint64(count) })
	if err != nil {
		return Result{}, err
	}
	after, err := r.settledMemory(ctx)
	if err != nil {
		return Result{}, err
	}
	result := r.between(first, last)
	result.Memory = &Memory{Before: before, After: after, PerUnit: float64(after-before) / float64(count)}
	return result, nil
}

func (r *run) settledMemory(ctx context.Context) (int64, error) {
	r.enter("letting memory settle", nil, 0)
	if err := pause(ctx, r.Settle); err != nil {
		return 0, err
	}
	return residentBytes(r.Processes)
}

func (r *run) backlog(ctx context.Context) (Result, error) {
	if err := r.declareQueues(ctx); err != nil {
		return Result{}, err
	}
	result, err := r.weigh(ctx, r.Messages, func() error {
		_, err := r.fill(ctx, r.addresses())
		return err
	})
	if err != nil {
		return Result{}, err
	}
	// Little memory is no feat for a broker that dropped the messages.
	return result, r.checkHeld(ctx, Kept{prefix: r.prefix, queues: r.Queues, messages: r.Messages})
}

func (r *run) idleQueues(ctx context.Context) (Result, error) {
	return r.weigh(ctx, r.Queues, func() error { return r.declareQueues(ctx) })
}

func (r *run) idleBindings(ctx context.Context) (Result, error) {
	if err := r.declareQueues(ctx); err != nil {
		return Result{}, err
	}
	return r.weigh(ctx, r.Bindings, func() error { return r.bindTopics(ctx) })
}

func (r *run) idleConnections(ctx context.Context) (Result, error) {
	connections := make([]*client.Connection, r.Connections)
	defer func() {
		for _, connection := range connections {
			if connection != nil {
				connection.Abort()
			}
		}
	}()
	result, err := r.weigh(ctx, r.Connections, func() error {
		return r.spread(ctx, "connecting", func(index int) (err error) {
			connections[index], err = r.dial(ctx, 0)
			return err
		})
	})
	if err != nil {
		return Result{}, err
	}
	// An orderly close also shows that the broker kept every connection.
	return result, r.spread(ctx, "closing", func(index int) error { return connections[index].Close() })
}

// spread runs step for each of the workload's connections, a few at a time.
func (r *run) spread(ctx context.Context, phase string, step func(index int) error) error {
	var done atomic.Uint64
	r.enter(phase, done.Load, r.Connections)
	return together(ctx, setUpConnections, func(ctx context.Context, first int) error {
		for index := first; index < r.Connections; index += setUpConnections {
			if err := cmp.Or(context.Cause(ctx), step(index)); err != nil {
				return fmt.Errorf("connection %d of %d: %w", index+1, r.Connections, err)
			}
			done.Add(1)
		}
		return nil
	})
}
