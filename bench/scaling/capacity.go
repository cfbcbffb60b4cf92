//go:build linux

package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const (
	// blockedFor is how long no confirm may come, with every disk alarm on, before the cluster counts as full.
	blockedFor  = 2 * time.Second
	fillTimeout = 3 * time.Minute
)

// capacity publishes until every node is blocked, and returns the confirmed bytes of bodies.
func (r row) capacity(ctx context.Context, c *rig.Cluster) (sample, error) {
	w, err := perf.Find("durable")
	if err != nil {
		return sample{}, err
	}
	owned, err := r.declareAnywhere(ctx, c)
	if err != nil {
		return sample{}, err
	}
	ctx, end := context.WithCancelCause(ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer end(nil)
	var senders []*sender
	for number, node := range c.Nodes {
		if len(owned[node.Name]) == 0 {
			return sample{}, fmt.Errorf("no queue was placed on %s", node.Name)
		}
		connection, err := dial(ctx, node)
		if err != nil {
			return sample{}, err
		}
		defer connection.Abort()
		s, err := newSender(connection, w, number, "", owned[node.Name])
		if err != nil {
			return sample{}, err
		}
		senders = append(senders, s)
		clients.Go(func() { end(s.send(math.MaxUint64)) })
	}

	var confirmed uint64
	changed := time.Now()
	err = c.Await(ctx, fillTimeout, func() error {
		var total uint64
		for _, s := range senders {
			total += s.Confirmed()
		}
		if total != confirmed {
			confirmed, changed = total, time.Now()
		}
		if time.Since(changed) < blockedFor {
			return fmt.Errorf("publishers are not blocked after %d messages", confirmed)
		}
		return allDisksFull(ctx, c)
	})
	if err != nil {
		return sample{}, err
	}
	return sample{value: float64(confirmed) * float64(w.BodySize)}, checkStored(ctx, c, owned, confirmed)
}

// declareAnywhere leaves placement to the cluster, and returns the queues for each node's publisher.
func (r row) declareAnywhere(ctx context.Context, c *rig.Cluster) (map[string][]string, error) {
	owned := map[string][]string{}
	if r.partitioned {
		for _, node := range c.Nodes {
			owned[node.Name] = []string{partitionedQueue}
		}
		return owned, declarePartitioned(ctx, c)
	}
	connection, err := dial(ctx, c.Nodes[0])
	if err != nil {
		return nil, err
	}
	defer func() { _ = connection.Close() }() // every declare has been answered
	queues := queuesPerNode * len(c.Nodes)
	for index := range queues {
		if _, err := connection.Declare(codec.QueueDeclare{Queue: fmt.Sprint("stored-", index), Durable: true}); err != nil {
			return nil, err
		}
	}
	placements, err := awaitCopies(ctx, c, queues, 1)
	for name, queue := range placements {
		owned[queue.Owner] = append(owned[queue.Owner], name)
	}
	return owned, err
}

func allDisksFull(ctx context.Context, c *rig.Cluster) error {
	members, err := c.Nodes[0].Members(ctx)
	if index := slices.IndexFunc(members, func(m rig.Member) bool { return !m.DiskFreeAlarm }); index >= 0 {
		return fmt.Errorf("confirms have stopped, but %s has no disk alarm", members[index].Name)
	}
	return err
}

// checkStored keeps a cluster from seeming large by dropping messages.
func checkStored(ctx context.Context, c *rig.Cluster, owned map[string][]string, confirmed uint64) error {
	connection, err := dial(ctx, c.Nodes[0])
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }() // it only asks
	var stored uint64
	for _, name := range slices.Compact(slices.Concat(slices.Collect(maps.Values(owned))...)) {
		queue, err := connection.Declare(codec.QueueDeclare{Queue: name, Passive: true})
		if err != nil {
			return err
		}
		stored += uint64(queue.MessageCount)
	}
	if stored < confirmed {
		return fmt.Errorf("the queues hold %d messages, but %d were confirmed", stored, confirmed)
	}
	return nil
}
