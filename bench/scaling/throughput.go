//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/perf"
)

// queuesPerNode divides evenly over every size of cluster.
const queuesPerNode = 8

func queueName(owner, index int) string { return fmt.Sprintf("%s-%d", rig.NodeName(owner), index) }

// queuesOf names the queues that the clients on a node use.
func (r row) queuesOf(node, size int) (queues []string) {
	for index := range queuesPerNode {
		owner := node
		if r.spread {
			owner = (node + index) % size
		}
		queues = append(queues, queueName(owner, index))
	}
	return queues
}

// throughput loads every node with one pair of clients, and counts them all over the same time.
func (r row) throughput(ctx context.Context, c *rig.Cluster, warmUp, duration time.Duration) (result sample, err error) {
	w, err := perf.Find(r.workload)
	if err != nil {
		return result, err
	}
	size := len(c.Nodes)
	if err := together(ctx, size, func(ctx context.Context, node int) error {
		return declare(ctx, c.Nodes[node], r.factor, row{}.queuesOf(node, size)...)
	}); err != nil {
		return result, err
	}
	if _, err := awaitCopies(ctx, c, size*queuesPerNode, min(r.factor, size)); err != nil {
		return result, err
	}

	ctx, end := context.WithCancelCause(ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer end(nil)
	var pairs []*pair
	for index, node := range c.Nodes {
		p, err := dialPair(ctx, node)
		if err != nil {
			return result, err
		}
		defer p.abort()
		if p.receiver, err = newReceiver(p.in, w, r.queuesOf(index, size)); err != nil {
			return result, err
		}
		if p.sender, err = newSender(p.out, w, r.queuesOf(index, size)); err != nil {
			return result, err
		}
		pairs = append(pairs, p)
	}
	for _, p := range pairs {
		progress := make(chan struct{}, 1)
		clients.Go(func() { end(p.saturate(progress)) })
		clients.Go(func() {
			end(p.receive(func() {
				select {
				case progress <- struct{}{}:
				default:
				}
			}))
		})
	}

	if err := pause(ctx, warmUp); err != nil {
		return result, err
	}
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
func (p *pair) saturate(progress <-chan struct{}) error {
	for {
		if err := p.send(uint64(p.workload.InFlight) + p.consumed.Load() - p.published); err != nil {
			return err
		}
		if err := p.Flush(); err != nil {
			return err
		}
		select {
		case <-progress:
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
