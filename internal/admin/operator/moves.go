package operator

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
	"github.com/warrenmq/warren/internal/queue/host"
)

// Move has a queue moved so that a node owns it. If that has no copy, it takes the owner's, or else the one in its own zone.
func (o *Operator) Move(ctx context.Context, subject schema.QueueName, node string) error {
	return o.change(ctx, func(c *catalog.Catalog) (*catalog.Command, error) {
		queue, err := report.FindPart(c, subject)
		name, to := subject.Name, c.MemberNamed(node)
		switch {
		case err != nil:
			return nil, err
		case queue.IsExclusive():
			return nil, refusalf("queue '%s' is exclusive, so it lives on its connection's node and cannot move", name)
		case to == nil:
			return nil, refusalf("no node is named '%s'", node)
		case len(queue.Moves) == 1 && queue.Moves[0].To == to.ID && queue.Moves[0].Lead:
			return nil, nil
		case len(queue.Moves) > 0:
			return nil, refusalf("queue '%s' is moving to '%s'; wait for that, or cancel it", name, c.Name(queue.Moves[0].To))
		case c.Down(queue):
			return nil, refusalf("queue '%s' is down with node '%s'; bring that back first", name, c.Name(queue.Owner))
		case queue.Owner == to.ID:
			return nil, nil
		case unfit(to) != "":
			return nil, refusalf("node '%s' %s, and takes no queues", node, unfit(to))
		}
		move := catalog.Move{To: to.ID, Lead: true}
		if !slices.Contains(queue.Copies, to.ID) {
			move.From = queue.Owner
			if i := slices.Index(c.Zones(queue.Copies), to.Zone); i >= 0 && to.Zone != "" && c.Member(queue.Owner).Zone != to.Zone {
				move.From = queue.Copies[i]
			}
		}
		return &catalog.Command{SetMoves: &catalog.SetMoves{Queue: queue.ID, Version: queue.Version, Moves: []catalog.Move{move}}}, nil
	})
}

func unfit(member *catalog.Member) string {
	switch {
	case member.Witness:
		return "is a witness"
	case member.Health != catalog.Running:
		return "is " + string(member.Health)
	case member.Draining:
		return "is drained"
	case member.Leaving:
		return "is stopping"
	case member.DiskFull:
		return "is short of disk"
	default:
		return ""
	}
}

// Rebalance plans the moves that even the cluster out and, unless it is a dry run, hands them to the cluster.
// It takes the moves that are under way as done.
func (o *Operator) Rebalance(ctx context.Context, dryRun bool) ([]schema.Move, error) {
	var records []*catalog.Queue
	var candidates []placement.Candidate
	// The controller is about to add or drop copies of these, which would undo a plan.
	unsettled := map[ident.Queue]bool{}
	v, err := o.options.Reporter.Look(ctx, report.Question{Queues: true}, func(c *catalog.Catalog) {
		records, candidates = slices.Collect(c.AllQueues()), c.Candidates()
		for _, record := range records {
			if len(record.Copies) != c.WantedCopies(record) {
				unsettled[record.ID] = true
			}
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(records, func(a, b *catalog.Queue) int { return cmp.Compare(a.ID, b.ID) })
	records = slices.DeleteFunc(records, (*catalog.Queue).IsReply)
	for i := range candidates {
		candidates[i].Shunned = candidates[i].Shunned || v.Shares[candidates[i].Node] == nil
	}
	depths, queues := v.Depths(), make([]*placement.Queue, len(records))
	partsOwned := map[ident.Queue]map[ident.Node]int{}
	for i, record := range records {
		if queues[i] = weigh(v, record, depths[record.ID]); record.Part != nil {
			if record.IsFirst() {
				partsOwned[record.ID] = map[ident.Node]int{}
			}
			queues[i].PartsOwned = partsOwned[record.First()]
			queues[i].PartsOwned[queues[i].Owner]++
		}
		queues[i].Fixed = queues[i].Fixed || unsettled[record.ID]
	}
	placement.Rebalance(candidates, queues)
	var plans [][]schema.Move
	var commands []catalog.Command
	for i, record := range records {
		if moves := record.MovesTo(queues[i]); len(moves) > 0 && !queues[i].Fixed {
			commands = append(commands, catalog.Command{SetMoves: &catalog.SetMoves{Queue: record.ID, Version: record.Version, Moves: moves}})
			plans = append(plans, v.DescribeMoves(record, moves, depths[record.ID]))
		}
	}
	if !dryRun {
		return o.startPlans(ctx, plans, commands)
	}
	plan := append([]schema.Move{}, slices.Concat(plans...)...)
	for i := range plan {
		plan[i].State = "planned"
	}
	return plan, nil
}

// startPlans proposes a command for each queue's plan, and returns only the moves that the cluster has taken on.
func (o *Operator) startPlans(ctx context.Context, plans [][]schema.Move, commands []catalog.Command) ([]schema.Move, error) {
	outcomes, err := o.Propose(ctx, commands...)
	started := []schema.Move{}
	for i, outcome := range outcomes {
		if outcome == catalog.Done {
			started = append(started, plans[i]...)
		}
	}
	if !slices.Contains(outcomes, catalog.Outdated) {
		return started, err
	}
	more, err := o.Rebalance(ctx, false) // for the queues that changed meanwhile
	return append(started, more...), err
}

func weigh(v *report.View, record *catalog.Queue, depth *host.Depth) *placement.Queue {
	queue := &placement.Queue{Owner: record.Owner, Copies: record.Copies}
	queue.Fixed = depth == nil || record.IsExclusive() || len(record.Moves) > 0 || len(record.InSync) < len(record.Copies)
	for _, move := range record.Moves {
		queue.Copies = append(slices.DeleteFunc(slices.Clone(queue.Copies), func(node ident.Node) bool { return node == move.From || node == move.To }), move.To)
		if move.Lead || queue.Owner == move.From {
			queue.Owner = move.To
		}
	}
	if depth != nil {
		queue.Bytes = float64(depth.Bytes)
	}
	for _, share := range v.Shares {
		for _, event := range []meter.Event{meter.Publish, meter.Deliver, meter.DeliverNoAck, meter.Get, meter.GetNoAck} {
			queue.Rate += share.Traffic[record.ID].Readings[event].Rate
		}
	}
	return queue
}
