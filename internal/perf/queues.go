package perf

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/client"
)

// Quorum is the queue type that makes RabbitMQ sync before it confirms.
const Quorum = "quorum"

// setUpConnections is how many connections share the work around a measurement.
const setUpConnections = 16

// RefusedError means that the broker does not offer the queues that a workload needs.
type RefusedError struct{ Cause error }

func (e *RefusedError) Error() string { return "the workload's queue was refused: " + e.Cause.Error() }
func (e *RefusedError) Unwrap() error { return e.Cause }

// identify names a broker. Warren announces itself as a RabbitMQ version with a suffix.
func identify(properties amqp.Table) (name string, isWarren bool) {
	product, _ := properties.Get("product")
	version, _ := properties.Get("version")
	if strings.Contains(string(version.Data), "-warren.") {
		return "Warren", true
	}
	return cmp.Or(strings.TrimSpace(string(product.Data)+" "+string(version.Data)), "an unnamed broker"), false
}

func (r *run) queueName(index int) string { return r.prefix + "-" + strconv.Itoa(index) }

func (r *run) declare(connection *client.Connection, name string) error {
	return Declare(connection, name, r.QueueType, r.Copies)
}

// Declare makes a durable queue that the connection's node owns. An empty
// queueType leaves the choice to the broker.
func Declare(connection *client.Connection, name, queueType string, copies int) error {
	arguments := amqp.Table(nil).With("x-queue-leader-locator", amqp.String("client-local"))
	if queueType != "" {
		arguments = arguments.With("x-queue-type", amqp.String(queueType))
	}
	if queueType == Quorum {
		arguments = arguments.With("x-quorum-initial-group-size", amqp.Int(int64(copies)))
	} else if copies > 1 {
		arguments = arguments.With("x-replication-factor", amqp.Int(int64(copies)))
	}
	_, err := connection.Declare(amqp.QueueDeclare{Queue: name, Durable: true, Arguments: arguments})
	if client.HasCode(err, amqp.PreconditionFailed) || client.HasCode(err, amqp.NotImplemented) {
		return &RefusedError{err}
	}
	return err
}

// declareQueues declares the workload's queues through the node that is to own them.
func (r *run) declareQueues(ctx context.Context) error {
	owner := 0
	if r.Remote {
		owner = 1
	}
	return r.forEach(ctx, "declaring queues", owner, r.Queues, func(connection *client.Connection, index int) error {
		r.mayExist(index)
		return r.declare(connection, r.queueName(index))
	})
}

func (r *run) mayExist(index int) {
	for seen := r.attempted.Load(); seen <= int64(index); seen = r.attempted.Load() {
		r.attempted.CompareAndSwap(seen, int64(index)+1)
	}
}

func (r *run) deleteQueues(ctx context.Context) error {
	err := r.forEach(ctx, "deleting queues", 0, int(r.attempted.Load()), func(connection *client.Connection, index int) error {
		return deleteQueue(connection, r.queueName(index))
	})
	if err != nil {
		return fmt.Errorf("queues named %s-* may be left: %w", r.prefix, err)
	}
	return nil
}

func deleteQueue(connection *client.Connection, name string) error {
	_, err := connection.Call(&amqp.QueueDelete{Queue: name})
	if client.HasCode(err, amqp.NotFound) {
		return nil
	}
	return err
}

// forEach spreads total steps over several connections to one node.
func (r *run) forEach(ctx context.Context, phase string, node, total int, step func(*client.Connection, int) error) error {
	var next, done atomic.Uint64
	r.enter(phase, done.Load, total)
	return together(ctx, min(total, setUpConnections), func(ctx context.Context, _ int) error {
		connection, err := r.dial(ctx, node)
		if err != nil {
			return err
		}
		for err == nil {
			index := int(next.Add(1) - 1)
			if index >= total {
				break
			}
			err = step(connection, index)
			done.Add(1)
		}
		return cmp.Or(err, connection.Close())
	})
}
