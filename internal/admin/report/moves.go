package report

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/host"
)

// Moves lists the moves that are not finished.
func (r *Reporter) Moves(ctx context.Context) ([]schema.Move, error) {
	var records []*catalog.Queue
	v, err := r.Look(ctx, Question{Queues: true, Moving: true}, func(c *catalog.Catalog) { records = c.MovingQueues() })
	if err != nil {
		return nil, err
	}
	all, depths := []schema.Move{}, v.Depths()
	for _, record := range records {
		all = append(all, v.DescribeMoves(record, record.Moves, depths[record.ID])...)
	}
	return all, nil
}

// DescribeMoves describes some moves of a queue. Its depth is nil if its owner did not answer.
func (v *View) DescribeMoves(record *catalog.Queue, moves []catalog.Move, depth *host.Depth) (all []schema.Move) {
	owner := record.Owner
	for _, move := range moves {
		d := schema.Move{
			QueueName: NameOf(record), From: v.Names[move.From], To: v.Names[move.To],
			Owner: move.Lead || move.From == owner, State: "waiting",
		}
		if d.Owner {
			owner = move.To
		}
		if depth == nil {
			d.State = "down"
		} else if move.From != 0 {
			d.Bytes = depth.Bytes
		}
		if move.Started && depth != nil {
			if d.State = "moving"; slices.Contains(record.InSync, move.To) {
				d.Copied = d.Bytes
			} else if i := slices.IndexFunc(depth.Lags, func(lag host.Lag) bool { return lag.Node == move.To }); i >= 0 {
				d.Copied = int64(float64(d.Bytes) * float64(depth.Lags[i].Copied) / float64(max(depth.Lags[i].Copied+depth.Lags[i].Messages, 1)))
			}
		}
		all = append(all, d)
	}
	return all
}
