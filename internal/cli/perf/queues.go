package perf

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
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
func identify(properties field.Table) (name string, isWarren bool) {
	product, _ := properties.Get("product")
	version, _ := properties.Get("version")
	if strings.Contains(string(version.Data), "-warren.") {
		return "Warren", true
	}
	return cmp.Or(strings.TrimSpace(string(product.Data)+" "+string(version.Data)), "an unnamed broker"), false
}

func (r *run) queueName(index int) string { return queueName(r.prefix, index) }

func queueName(prefix string, index int) string { return prefix + "-" + strconv.Itoa(index) }

// checkHeld fails unless the broker has each of the queues, and just that many messages in them.
func (r *run) checkHeld(ctx context.Context, kept Kept) error {
	var held atomic.Int64
	err := r.forEach(ctx, "counting messages", 0, kept.queues, func(connection *client.Connection, index int) error {
		queue, err := connection.Declare(codec.QueueDeclare{Queue: queueName(kept.prefix, index), Passive: true})
		if err == nil {
			held.Add(int64(queue.MessageCount))
		}
		return err
	})
	if err == nil && held.Load() != int64(kept.messages) {
		err = fmt.Errorf("the broker confirmed %d messages but holds %d", kept.messages, held.Load())
	}
	return err
}

// Declare makes a durable queue that the connection's node owns. An empty
// queueType leaves the choice to the broker.
func Declare(connection *client.Connection, name, queueType string, copies int) error {
	arguments := field.Table(nil).With("x-queue-leader-locator", field.String("client-local"))
	if queueType != "" {
		arguments = arguments.With("x-queue-type", field.String(queueType))
	}
	if queueType == Quorum {
		arguments = arguments.With("x-quorum-initial-group-size", field.Int(int64(copies)))
	} else if copies > 1 {
		arguments = arguments.With("x-replication-factor", field.Int(int64(copies)))
	}
	_, err := connection.Declare(codec.QueueDeclare{Queue: name, Durable: true, Arguments: arguments})
	if client.HasCode(err, codec.PreconditionFailed) || client.HasCode(err, codec.NotImplemented) {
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
		if err := Declare(connection, r.queueName(index), r.QueueType, r.Copies); err != nil || !r.FanOut {
			return err
		}
		return r.bind(connection, "fanout", index, "")
	})
}

// bind uses an exchange that goes with its last binding.
func (r *run) bind(connection *client.Connection, kind string, queue int, key string) error {
	connection.Send(&codec.ExchangeDeclare{Exchange: r.prefix, Type: kind, Durable: true, AutoDelete: true, NoWait: true})
	_, err := connection.Call(&codec.QueueBind{Queue: r.queueName(queue), Exchange: r.prefix, RoutingKey: key})
	return err
}

// topicKey gives a binding's pattern, a third of them with each kind of wildcard, and a key that only it matches.
func topicKey(index int) (pattern, key string) {
	stem := fmt.Sprintf("shop%d.item%d.", index%100, index)
	return stem + [...]string{"created", "*", "#"}[index%3], stem + "created"
}

func (r *run) bindTopics(ctx context.Context) error {
	return r.forEach(ctx, "binding", 0, r.Bindings, func(connection *client.Connection, index int) error {
		pattern, _ := topicKey(index)
		return r.bind(connection, "topic", index%r.Queues, pattern)
	})
}

// addresses are where messages go in turn.
func (r *run) addresses() (all []codec.BasicPublish) {
	if r.FanOut {
		return []codec.BasicPublish{{Exchange: r.prefix}}
	}
	for index := range r.Bindings {
		_, key := topicKey(r.bindingAt(index))
		all = append(all, codec.BasicPublish{Exchange: r.prefix, RoutingKey: key})
	}
	for index := 0; index < r.Queues && r.Bindings == 0; index++ {
		all = append(all, codec.BasicPublish{RoutingKey: r.queueName(index)})
	}
	return all
}

// addressesOf are those that lead to one queue.
func (r *run) addressesOf(queue int) (own []codec.BasicPublish) {
	if r.Bindings == 0 {
		return []codec.BasicPublish{{RoutingKey: r.queueName(queue)}}
	}
	for turn, address := range r.addresses() {
		if r.bindingAt(turn)%r.Queues == queue {
			own = append(own, address)
		}
	}
	return own
}

// bindingAt has a prime stride, which keeps neighbours in the broker's memory from following each other.
func (r *run) bindingAt(turn int) int { return int(int64(turn) * 1_000_003 % int64(r.Bindings)) }

func (r *run) mayExist(index int) {
	for seen := r.attempted.Load(); seen <= int64(index); seen = r.attempted.Load() {
		r.attempted.CompareAndSwap(seen, int64(index)+1)
	}
}

func (r *run) deleteQueues(ctx context.Context) error {
	err := r.forEach(ctx, "deleting queues", 0, int(r.attempted.Load()), func(connection *client.Connection, index int) error {
		_, err := connection.Call(&codec.QueueDelete{Queue: r.queueName(index)})
		if client.HasCode(err, codec.NotFound) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("queues named %s-* may be left: %w", r.prefix, err)
	}
	return nil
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
