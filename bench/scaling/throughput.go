//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// queuesPerNode divides evenly over every size of cluster.
const queuesPerNode = 8

func queueName(owner, index int) string { return fmt.Sprintf("%s-%d", rig.NodeName(owner), index) }

// queuesOf names the queues that the clients on a node use.
func (r row) queuesOf(node, size int) (queues []string) {
	if r.partitioned {
		return []string{partitionedQueue}
	}
	for index := range queuesPerNode {
		owner := node
		if r.spread {
			owner = (node + index) % size
		}
		queues = append(queues, queueName(owner, index))
	}
	return queues
}

// throughput loads every node with one pair of clients, and counts all clusters over the same time.
func (r row) throughput(ctx context.Context, warmUp, duration time.Duration, clusters ...*rig.Cluster) ([]sample, error) {
	ctx, end := context.WithCancelCause(ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer end(nil)
	pairs := make([][]*pair, len(clusters))
	for index, c := range clusters {
		if err := r.declareQueues(ctx, c); err != nil {
			return nil, err
		}
		for number, node := range c.Nodes {
			p, err := dialPair(ctx, node)
			if err != nil {
				return nil, err
			}
			defer p.abort()
			if err := r.equip(p, number, len(c.Nodes)); err != nil {
				return nil, err
			}
			pairs[index] = append(pairs[index], p)
		}
	}
	for _, all := range pairs {
		for _, p := range all {
			clients.Go(func() { end(p.saturate()) })
			clients.Go(func() { end(p.receive(func(counts []uint64) { noteConsumed(all, counts) })) })
		}
	}

	if err := pause(ctx, warmUp); err != nil {
		return nil, err
	}
	results := make([]sample, len(clusters))
	return results, together(ctx, len(clusters), func(ctx context.Context, index int) (err error) {
		results[index], err = count(ctx, clusters[index], pairs[index], duration)
		return err
	})
}

func (r row) declareQueues(ctx context.Context, c *rig.Cluster) error {
	if r.partitioned {
		return declarePartitioned(ctx, c)
	}
	size := len(c.Nodes)
	if err := together(ctx, size, func(ctx context.Context, node int) error {
		return declare(ctx, c.Nodes[node], r.factor, row{}.queuesOf(node, size)...)
	}); err != nil {
		return err
	}
	_, err := awaitCopies(ctx, c, size*queuesPerNode, min(r.factor, size))
	return err
}

func (r row) equip(p *pair, node, size int) error {
	w, err := perf.Find(r.workload)
	if err != nil {
		return err
	}
	queues := r.queuesOf(node, size)
	exchange, keys := "", queues
	if r.keyed {
		exchange, keys = keyedExchange, partitionKeys()
	}
	if p.receiver, err = newReceiver(p.in, w, queues, size, len(keys)); err != nil {
		return err
	}
	p.shared = r.partitioned
	p.sender, err = newSender(p.out, w, node, exchange, keys)
	return err
}

func count(ctx context.Context, c *rig.Cluster, pairs []*pair, duration time.Duration) (result sample, err error) {
	shares, err := coresUsed(c, func() error {
		began, before := time.Now(), completed(pairs)
		err := pause(ctx, duration)
		result.value = float64(completed(pairs)-before) / time.Since(began).Seconds()
		return err
	})
	if err == nil && result.value == 0 {
		err = errors.New("no message was completed")
	}
	result.cores = mean(shares)
	return result, err
}

// saturate keeps as many messages in flight as the workload allows. It ends only with an error.
func (p *pair) saturate() error {
	for {
		if err := p.send(uint64(p.workload.InFlight) + p.consumed.Load() - p.published); err != nil {
			return err
		}
		if err := p.Flush(); err != nil {
			return err
		}
		select {
		case <-p.progress:
		case <-p.Failed():
			return p.Err()
		}
	}
}

// completed counts the messages that are consumed and, under confirms, confirmed.
func completed(pairs []*pair) (total uint64) {
	for _, p := range pairs {
		count := p.consumed.Load()
		if p.workload.Unconfirmed > 0 {
			count = min(count, p.Confirmed())
		}
		total += count
	}
	return total
}
