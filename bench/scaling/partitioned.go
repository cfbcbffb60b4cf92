//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const partitionedQueue, keyedExchange = "whole", "amq.direct"

// partitionKeys are enough to load eight parts alike.
func partitionKeys() (keys []string) {
	for i := range 1000 {
		keys = append(keys, fmt.Sprint("customer-", i))
	}
	return keys
}

// declarePartitioned makes one queue with a part for each node. For a lone node that is a plain queue.
func declarePartitioned(ctx context.Context, c *rig.Cluster) error {
	connection, err := dial(ctx, c.Nodes[0])
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }() // the last call has been answered
	declare := codec.QueueDeclare{Queue: partitionedQueue, Durable: true, Arguments: field.Table{}.With(catalog.ArgumentPartitions, field.Int(int64(len(c.Nodes))))}
	if _, err := connection.Declare(declare); err != nil {
		return err
	}
	for _, key := range partitionKeys() {
		connection.Send(&codec.QueueBind{Queue: partitionedQueue, Exchange: keyedExchange, RoutingKey: key, NoWait: true})
	}
	_, err = connection.Declare(declare)
	return err
}
