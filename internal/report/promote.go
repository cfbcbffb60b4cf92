package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/host"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/management"
)

// Refusal is a request that cannot be carried out as things are.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Promote finds the best copy of a queue that is down and, if the loss is accepted, makes it the owner.
func (r *Reporter) Promote(ctx context.Context, vhost, name string, acceptLoss bool) (management.Promotion, error) {
	v, err := r.lookAtQueue(ctx, vhost, name)
	if err != nil {
		return management.Promotion{}, err
	}
	record := v.queues[0]
	if !record.Replicated() {
		return management.Promotion{}, Refusal(fmt.Sprintf("queue '%s' has only the copy on node '%s'; bring that node back, or delete the queue", name, v.names[record.Owner]))
	}
	if !v.down[record.ID] {
		return management.Promotion{}, Refusal(fmt.Sprintf("queue '%s' is not down: its owner, '%s', has not been declared lost", name, v.names[record.Owner]))
	}
	node, stored := v.bestCopy(record)
	if node == 0 {
		return management.Promotion{}, Refusal(fmt.Sprintf("no node with a copy of queue '%s' can be reached; bring one back, or delete the queue", name))
	}
	promotion := management.Promotion{Node: v.names[node], Messages: stored.Messages}
	for _, abandoned := range record.InSync {
		promotion.Abandoned = append(promotion.Abandoned, v.names[abandoned])
	}
	since := "after it fell out of sync"
	if stored.Partial {
		since = "that its unfinished repair had not copied"
	}
	if len(record.InSync) == 0 {
		promotion.Abandoned = []string{v.names[record.Owner]}
	}
	promotion.Loss = fmt.Sprintf("The copy on %s holds %d messages. All messages confirmed %s are only on %s, and are lost: that data is discarded "+
		"if it returns. Messages acknowledged since may be delivered again.", promotion.Node, stored.Messages, since, strings.Join(promotion.Abandoned, " and "))
	if acceptLoss {
		err = r.propose(ctx, catalog.Command{Promote: &catalog.Change{Queue: record.ID, Version: record.Version, Nodes: []ident.Node{node}}})
		promotion.Promoted = err == nil
	}
	return promotion, err
}

// bestCopy prefers a whole copy, then the latest, then the fullest.
func (v *view) bestCopy(record *catalog.Queue) (node ident.Node, best host.Stored) {
	for _, candidate := range record.Copies {
		answer := v.reports[candidate]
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

func (r *Reporter) propose(ctx context.Context, command catalog.Command) error {
	outcomes := make(chan catalog.Outcome, 1)
	if !r.loop.Do(func() { r.options.Consensus.Propose(command, func(outcome catalog.Outcome) { outcomes <- outcome }) }) {
		return ErrUnavailable
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case outcome := <-outcomes:
		if outcome == catalog.NoMajority {
			return errors.New("a majority of the cluster's nodes did not answer in time; the change may still take effect")
		} else if outcome != catalog.Done {
			return Refusal("the queue changed meanwhile; look at it again")
		}
		return nil
	}
}
