package operator

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// evacuee returns the draining member that a queue's only move is to empty, or nil. The controller would make that move again.
func evacuee(c *catalog.Catalog, queue *catalog.Queue) *catalog.Member {
	if len(queue.Moves) == 1 && queue.Moves[0].From != 0 && c.Member(queue.Moves[0].From).Draining {
		return c.Member(queue.Moves[0].From)
	}
	return nil
}

// CancelMove ends a queue's moves, or those of all its parts. It stays with whichever node owns it then.
func (o *Operator) CancelMove(ctx context.Context, vhost, name string) error {
	var moving []*catalog.Queue
	refusal := report.ErrNotFound
	if err := o.Read(func(c *catalog.Catalog) {
		if c.Vhost(vhost) == nil || c.Vhost(vhost).Queue(name) == nil {
			return
		}
		refusal = refusalf("queue '%s' is not moving", name)
		for _, part := range c.Parts(c.Vhost(vhost).Queue(name)) {
			if drained := evacuee(c, part); drained != nil {
				refusal = refusalf("queue '%s' has to leave node '%s', which is being drained; call that off with 'warren node resume %[2]s'", name, drained.Name)
			} else if len(part.Moves) > 0 {
				moving = append(moving, part)
			}
		}
	}); err != nil || len(moving) == 0 {
		return cmp.Or(err, refusal)
	}
	return o.cancel(ctx, moving)
}

// CancelMoves ends all moves but those of drains.
func (o *Operator) CancelMoves(ctx context.Context) error {
	var queues []*catalog.Queue
	if err := o.Read(func(c *catalog.Catalog) {
		queues = slices.DeleteFunc(c.MovingQueues(), func(queue *catalog.Queue) bool { return evacuee(c, queue) != nil })
	}); err != nil {
		return err
	}
	return o.cancel(ctx, queues)
}

func (o *Operator) cancel(ctx context.Context, queues []*catalog.Queue) error {
	var commands []catalog.Command
	for _, queue := range queues {
		commands = append(commands, catalog.Command{SetMoves: &catalog.SetMoves{Queue: queue.ID}})
	}
	if _, err := o.Propose(ctx, commands...); err != nil {
		return err
	}
	return o.dropDestinations(ctx, queues...)
}

// dropDestinations unassigns the unfinished copies of cancelled moves, unless their queues need them by now.
// It takes the records from before the cancel, and leaves to the controller any that changes meanwhile.
func (o *Operator) dropDestinations(ctx context.Context, cancelled ...*catalog.Queue) error {
	var commands []catalog.Command
	if err := o.Read(func(c *catalog.Catalog) {
		for _, was := range cancelled {
			queue, to := c.Queue(was.ID), was.Moves[0].To
			if queue == nil || len(queue.Moves) > 0 || !slices.Contains(queue.Copies, to) || slices.Contains(queue.InSync, to) {
				continue
			}
			running := slices.DeleteFunc(slices.Clone(queue.InSync), func(node ident.Node) bool { return c.Member(node).Health != catalog.Running })
			if len(running) >= c.WantedCopies(queue) {
				kept := slices.DeleteFunc(slices.Clone(queue.Copies), func(node ident.Node) bool { return node == to })
				commands = append(commands, catalog.Command{Assign: &catalog.Change{Queue: queue.ID, Version: queue.Version, Nodes: kept}})
			}
		}
	}); err != nil {
		return err
	}
	_, err := o.Propose(ctx, commands...)
	return err
}
