package perf

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// churn has each connection, on the nodes in turn, make and remove its own queue.
func (r *run) churn(ctx context.Context) (Result, error) {
	var (
		cycles    atomic.Uint64
		recording sync.Mutex
		latency   histogram
	)
	result, err := r.measureTasks(ctx, cycles.Load, r.Connections, func(ctx context.Context, index int) error {
		connection, err := r.dial(ctx, index%r.ClusterSize)
		if err != nil {
			return err
		}
		r.mayExist(index)
		for name := r.queueName(index); !r.stopping.Load(); cycles.Add(1) {
			began := time.Now()
			if err = r.cycle(connection, name); err != nil {
				break
			}
			if r.measuring.Load() {
				recording.Lock()
				latency.record(time.Since(began))
				recording.Unlock()
			}
		}
		return cmp.Or(err, connection.Close())
	})
	if err != nil {
		return Result{}, err
	}
	r.attempted.Store(0) // every cycle ran to its delete
	result.Latency = latency.summary()
	return result, nil
}

func (r *run) cycle(connection *client.Connection, name string) error {
	if err := Declare(connection, name, r.QueueType, r.Copies); err != nil {
		return err
	}
	if _, err := connection.Call(&codec.QueueBind{Queue: name, Exchange: "amq.direct", RoutingKey: name}); err != nil {
		return err
	}
	_, err := connection.Call(&codec.QueueDelete{Queue: name})
	return err
}
