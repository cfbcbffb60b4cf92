//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

const (
	idleNodes  = 8
	idleFactor = 3
	// idleLimit is a share of a core.
	idleLimit = 0.005
	// idleSettle lets the work that follows the declares end.
	idleSettle = 10 * time.Second
	// declarers is enough connections for declares to share Raft's syncs.
	declarers = 8 * idleNodes
)

func (b *bench) idle(ctx context.Context, queues int, duration time.Duration, out io.Writer) error {
	return b.withCluster(ctx, idleNodes, false, func(c *rig.Cluster) error {
		rig.Say("declaring %s queues", perf.FormatCount(float64(queues)))
		if err := together(ctx, declarers, func(ctx context.Context, declarer int) error {
			var names []string
			for index := declarer; index < queues; index += declarers {
				names = append(names, queueName(declarer%idleNodes, index))
			}
			return declare(ctx, c.Nodes[declarer%idleNodes], idleFactor, names...)
		}); err != nil {
			return err
		}
		if _, err := awaitCopies(ctx, c, queues, idleFactor); err != nil {
			return err
		}
		rig.Say("waiting for %v, and measuring for %v", idleSettle, duration)
		if err := pause(ctx, idleSettle); err != nil {
			return err
		}
		shares, err := coresUsed(c, func() error { return pause(ctx, duration) })
		if err != nil {
			return err
		}
		members, err := c.Nodes[0].Members(ctx)
		if err != nil {
			return err
		}
		_, err = io.WriteString(out, formatIdle(c, members, shares))
		return err
	})
}

func formatIdle(c *rig.Cluster, members []rig.Member, shares []float64) string {
	byRole := map[string][]float64{}
	var roles []string
	for _, member := range members {
		if byRole[member.Role] == nil {
			roles = append(roles, member.Role)
		}
		index := slices.IndexFunc(c.Nodes, func(n *rig.Node) bool { return n.Name == member.Name })
		byRole[member.Role] = append(byRole[member.Role], shares[index])
	}
	slices.Sort(roles)
	percent := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
	cells := [][]string{{"Role", "Nodes", "Mean, of a core", "Highest", "Limit"}}
	for _, role := range roles {
		used := byRole[role]
		cells = append(cells, []string{
			role, fmt.Sprint(len(used)), percent(mean(used)), percent(slices.Max(used)), verdict(percent(idleLimit), slices.Max(used) < idleLimit),
		})
	}
	return rig.Align(cells)
}
