//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/cli/perf"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// gapTimeout outlasts the minute after which Erlang gives up on a silent node.
	gapTimeout    = 2 * time.Minute
	repairTimeout = 15 * time.Minute
	// countTimeout allows for RabbitMQ, which counts zero during an election.
	countTimeout = 10 * time.Second

	// Small bodies keep the gap from measuring the disk.
	probeBodySize   = 100
	backlogBodySize = 1 << 10
	publishWindow   = 1000
	noiseSize       = 4 << 20
)

// replication is the cheapest queue with which a broker survives the loss of a node.
type replication struct {
	queueType string
	copies    int
	// evensOut means that the broker takes queues from a node that owns more than its share.
	evensOut bool
}

// incident is one trial on one cluster.
type incident struct {
	trial
	label   string
	broker  broker
	cluster *rig.Cluster

	owner *rig.Node
	// survivors are the other nodes. The publisher uses the first.
	survivors []*rig.Node
	publisher *client.Publisher
	routes    []client.Route
	noise     []byte
}

func (i *incident) run(ctx context.Context, warmUp, duration time.Duration) (result figures, err error) {
	rig.Say("%s: declaring queues", i.label)
	if err := i.chooseOwner(ctx); err != nil {
		return nil, err
	}
	if err := i.declare(ctx); err != nil {
		return nil, err
	}
	if err := i.awaitPlacement(ctx); err != nil {
		return nil, err
	}
	if err := i.connect(ctx); err != nil {
		return nil, err
	}
	defer func() { _ = i.publisher.Close() }() // the confirms have told all there is to know
	if i.measures == confirmGap {
		result, err = i.measureGap(ctx, warmUp, duration)
	} else {
		result, err = i.measureRepair(ctx)
	}
	if err != nil {
		return nil, err
	}
	// A frozen node could hold up the count for long.
	i.owner.Stop()
	return result, i.cluster.Await(ctx, countTimeout, func() error { return i.checkNothingLost(ctx) })
}

func (i *incident) chooseOwner(ctx context.Context) error {
	return i.cluster.Await(ctx, rig.StartTimeout, func() error {
		leader, err := i.broker.leader(ctx, i.cluster)
		if err != nil {
			return err
		}
		nodes := slices.Clone(i.cluster.Nodes)
		index := slices.IndexFunc(nodes, func(n *rig.Node) bool { return (n == leader) == i.onLeader })
		i.owner = nodes[index]
		i.survivors = slices.Delete(nodes, index, index+1)
		return nil
	})
}

func queueName(owner *rig.Node, index int) string { return owner.Name + "-" + strconv.Itoa(index) }

func dial(ctx context.Context, n *rig.Node) (*client.Connection, error) {
	return client.Dial(ctx, n.URL(), client.Options{Name: "bench/compare failover", Timeout: gapTimeout})
}

func (i *incident) declare(ctx context.Context) error {
	kind, owners := i.broker.replication(), []*rig.Node{i.owner}
	if kind.evensOut && i.queues > 1 {
		owners = i.cluster.Nodes // with as many idle queues on the others, none is moved
	}
	var connections []*client.Connection
	for _, owner := range owners {
		connection, err := dial(ctx, owner)
		if err != nil {
			return err
		}
		defer func() { _ = connection.Close() }() // every declare has been answered
		connections = append(connections, connection)
	}
	for index := range i.queues {
		for which, owner := range owners {
			if err := perf.Declare(connections[which], queueName(owner, index), kind.queueType, kind.copies); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitPlacement waits until the fault would strike what the trial says it
// does. It puts a survivor without a copy first, whose clients have furthest to go.
func (i *incident) awaitPlacement(ctx context.Context) error {
	return i.cluster.Await(ctx, rig.StartTimeout, func() error {
		placements, err := i.survivors[0].Placements(ctx)
		if err != nil {
			return err
		}
		copies := i.broker.replication().copies
		for index := range i.queues {
			name := queueName(i.owner, index)
			if queue := placements[name]; queue.Owner != i.owner.Name || len(queue.Online) != copies {
				return fmt.Errorf("queue %s should be on %s with %d copies, but is on %q with %v online", name, i.owner.Name, copies, queue.Owner, queue.Online)
			}
		}
		if i.publisher == nil && slices.Contains(placements[queueName(i.owner, 0)].Online, i.survivors[0].Name) {
			slices.Reverse(i.survivors)
		}
		return nil
	})
}

// aim checks, just before the fault, that the load has moved neither queues nor leader.
func (i *incident) aim(ctx context.Context) error {
	if err := i.awaitPlacement(ctx); err != nil {
		return err
	}
	leader, err := i.broker.leader(ctx, i.cluster)
	if err == nil && (leader == i.owner) != i.onLeader {
		err = fmt.Errorf("%s took over as the Raft leader before the fault", leader.Name)
	}
	return err
}

func (i *incident) strike() error {
	rig.Say("%s: sending %s to %s", i.label, unix.SignalName(i.signal), i.owner.Name)
	return i.owner.Strike(i.signal)
}

func (i *incident) connect(ctx context.Context) error {
	for index := range i.queues {
		// Mandatory, or a broker that had dropped the queue would confirm at once.
		route, err := client.NewRoute(codec.BasicPublish{RoutingKey: queueName(i.owner, index), Mandatory: true})
		if err != nil {
			return err
		}
		i.routes = append(i.routes, route)
	}
	i.noise = make([]byte, noiseSize)
	if _, err := rand.Read(i.noise); err != nil {
		return err
	}
	connection, err := dial(ctx, i.survivors[0])
	if err != nil {
		return err
	}
	i.publisher, err = client.NewPublisher(connection, max(i.queues, publishWindow))
	return err
}

var persistent = (&message.Properties{DeliveryMode: message.Persistent}).Append(nil)

// publish sends count messages to the queues in turn, and waits for all their confirms.
func (i *incident) publish(count, size int) error {
	for number := range count {
		body := i.noise[number%(noiseSize/size)*size:][:size]
		if err := i.publisher.Publish(i.routes[number%len(i.routes)], persistent, body); err != nil {
			return err
		}
	}
	return i.publisher.Settle()
}

func (i *incident) measureGap(ctx context.Context, warmUp, duration time.Duration) (figures, error) {
	// One message to every queue: the slowest decides, not the first that is back.
	sweep := func() error { return i.publish(i.queues, probeBodySize) }
	if _, err := longestOf(sweep, warmUp); err != nil {
		return nil, err
	}
	if err := i.aim(ctx); err != nil {
		return nil, err
	}
	if err := i.strike(); err != nil {
		return nil, err
	}
	longest, err := longestOf(sweep, duration)
	return figures{float64(longest)}, err
}

// longestOf repeats step for a stretch of time, at least once, and returns the longest it took.
func longestOf(step func() error, stretch time.Duration) (longest time.Duration, err error) {
	for began, last := time.Now(), time.Now(); ; {
		if err := step(); err != nil {
			return 0, err
		}
		now := time.Now()
		if longest, last = max(longest, now.Sub(last)), now; now.Sub(began) >= stretch {
			return longest, nil
		}
	}
}

func (i *incident) measureRepair(ctx context.Context) (figures, error) {
	rig.Say("%s: publishing %s", i.label, perf.FormatBytes(float64(i.backlog)))
	if err := i.publish((i.backlog+backlogBodySize-1)/backlogBodySize, backlogBodySize); err != nil {
		return nil, err
	}
	if err := i.aim(ctx); err != nil {
		return nil, err
	}
	if i.measures == peakMemory {
		if err := cmp.Or(i.survivors[0].ResetPeakMemory(), i.survivors[1].ResetPeakMemory()); err != nil {
			return nil, err
		}
	}
	struck := time.Now()
	if err := i.strike(); err != nil {
		return nil, err
	}
	if err := i.cluster.Await(ctx, repairTimeout, func() error { return i.repaired(ctx) }); err != nil {
		return nil, err
	}
	took := time.Since(struck)
	if i.measures == repairTime {
		return figures{float64(took)}, nil
	}
	rig.Say("%s: two copies again after %s", i.label, perf.FormatNanoseconds(float64(took)))
	target, targetErr := i.survivors[0].PeakMemory()
	source, sourceErr := i.survivors[1].PeakMemory()
	return figures{source, target}, cmp.Or(sourceErr, targetErr)
}

// repaired asks for both survivors by name: the dead owner counts as online for a moment.
func (i *incident) repaired(ctx context.Context) error {
	placements, err := i.survivors[0].Placements(ctx)
	if err != nil {
		return err
	}
	online := placements[queueName(i.owner, 0)].Online
	if !slices.Contains(online, i.survivors[0].Name) || !slices.Contains(online, i.survivors[1].Name) {
		return fmt.Errorf("the copies online are %v", online)
	}
	return nil
}

// checkNothingLost keeps a broker from being quick by dropping or doubling messages.
func (i *incident) checkNothingLost(ctx context.Context) error {
	connection, err := dial(ctx, i.survivors[0])
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }() // it only asks
	each := i.publisher.Confirmed() / uint64(i.queues)
	for index := range i.queues {
		name := queueName(i.owner, index)
		queue, err := connection.Declare(codec.QueueDeclare{Queue: name, Passive: true})
		if err != nil {
			return fmt.Errorf("cannot count queue %s after the fault: %w", name, err)
		}
		if uint64(queue.MessageCount) != each {
			return fmt.Errorf("queue %s holds %d messages after the fault, but %d were confirmed", name, queue.MessageCount, each)
		}
	}
	return nil
}
