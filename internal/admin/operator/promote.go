package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/host"
)

// Promote finds the best copy of a queue that is down and, if the loss is accepted, makes it the owner.
// A queue that is running gives up the messages that it waits for instead.
func (o *Operator) Promote(ctx context.Context, subject schema.QueueName, acceptLoss bool) (schema.Promotion, error) {
	v, err := o.options.Reporter.LookAtPart(ctx, subject)
	if err != nil {
		return schema.Promotion{}, err
	}
	promotion, command, err := planPromotion(v)
	if err != nil || !acceptLoss {
		return promotion, err
	}
	outcomes, err := o.Propose(ctx, command)
	if err == nil && outcomes[0] != catalog.Done {
		err = report.Refusal("the queue changed meanwhile; look at it again")
	}
	promotion.Promoted = err == nil
	return promotion, err
}

// planPromotion says what would be lost, and returns the command that accepts it.
func planPromotion(v *report.QueueView) (promotion schema.Promotion, command catalog.Command, err error) {
	record := v.Queues[0]
	if depth := v.Depths()[record.ID]; depth != nil && (depth.Damaged > 0 || len(record.Gaps) > 0) {
		return describeDamage(v.View, record, depth), catalog.Command{Since: catalog.GapProtocol, AcceptLoss: record.ID}, nil
	}
	if !record.Persisted {
		return promotion, command, refusalf("queue '%s' has only the copy on node '%s'; bring that node back, or delete the queue", record.Name, v.Names[record.Owner])
	}
	if !v.Down[record.ID] {
		return promotion, command, refusalf("queue '%s' is not down: its owner, '%s', has not been declared lost", record.Name, v.Names[record.Owner])
	}
	node, stored := bestCopy(v.View, record)
	if node == 0 {
		return promotion, command, refusalf("no node with a copy of queue '%s' can be reached; bring one back, or delete the queue", record.Name)
	}
	promotion = schema.Promotion{Node: v.Names[node], Messages: stored.Messages}
	for _, abandoned := range record.InSync {
		promotion.Abandoned = append(promotion.Abandoned, v.Names[abandoned])
	}
	since := "after it fell out of sync"
	if stored.Partial {
		since = "that its unfinished repair had not copied"
	}
	if len(record.InSync) == 0 {
		promotion.Abandoned = []string{v.Names[record.Owner]}
	}
	promotion.Loss = fmt.Sprintf("The copy on %s holds %d messages. All messages confirmed %s are only on %s, and are lost: that data is discarded "+
		"if it returns. Messages acknowledged since may be delivered again.", promotion.Node, stored.Messages, since, strings.Join(promotion.Abandoned, " and "))
	return promotion, catalog.Command{Promote: &catalog.Change{Queue: record.ID, Version: record.Version, Nodes: []ident.Node{node}}}, nil
}

func describeDamage(v *report.View, record *catalog.Queue, depth *host.Depth) schema.Promotion {
	promotion := schema.Promotion{Node: v.Names[record.Owner], Messages: depth.Ready + depth.Unacknowledged, Abandoned: []string{}}
	for _, node := range record.Keepers() {
		if !slices.Contains(record.InSync, node) && (record.Awaits(node) || v.Shares[node] == nil) {
			promotion.Abandoned = append(promotion.Abandoned, v.Names[node])
		}
	}
	var losses []string
	if depth.Damaged > 0 {
		losses = append(losses, fmt.Sprintf("The queue gives up %d messages that are damaged on %s.", depth.Damaged, promotion.Node))
	}
	if len(promotion.Abandoned) > 0 {
		losses = append(losses, fmt.Sprintf("What only %s may have is lost: it is not fetched if that copy returns.", strings.Join(promotion.Abandoned, " or ")))
	}
	promotion.Loss = strings.Join(losses, " ")
	return promotion
}

// bestCopy prefers a whole copy, then the latest, then the fullest.
func bestCopy(v *report.View, record *catalog.Queue) (node ident.Node, best host.Stored) {
	for _, candidate := range record.Copies {
		answer := v.Shares[candidate]
		if answer == nil {
			continue
		}
		stored := *cmp.Or(answer.Stored, &host.Stored{Partial: true})
		if node == 0 || best.Partial && !stored.Partial || best.Partial == stored.Partial &&
			cmp.Or(cmp.Compare(stored.Last.Epoch, best.Last.Epoch), cmp.Compare(stored.Last.Index, best.Last.Index), cmp.Compare(stored.Messages, best.Messages)) > 0 {
			node, best = candidate, stored
		}
	}
	return node, best
}
