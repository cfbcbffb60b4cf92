//go:build linux

package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/warrenmq/warren/bench/internal/rig"
)

// warren is the path of a Warren binary.
type warren string

func (warren) name() string { return "Warren" }

func (warren) queueType(row) string { return "" }

func (warren) data(c *rig.Cluster) string { return filepath.Join(c.Directory, rig.NodeName(0)) }

func (warren) replication() replication { return replication{copies: 2, evensOut: true} }

func (warren) leader(ctx context.Context, c *rig.Cluster) (*rig.Node, error) {
	members, err := c.Nodes[0].Members(ctx)
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		for _, candidate := range c.Nodes {
			if member.Role == "leader" && member.Name == candidate.Name {
				return candidate, nil
			}
		}
	}
	return nil, errors.New("the cluster has no leader")
}

func (binary warren) launch(ctx context.Context, c *rig.Cluster, size int) error {
	return c.LaunchWarren(ctx, string(binary), size, nil)
}
