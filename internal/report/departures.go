package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/definitions"
	"github.com/warrenmq/warren/internal/management"
)

const (
	// maxNamed bounds the queues that one refusal names.
	maxNamed = 50
	// votePatience is how long a running node gets to give up its vote before it is forgotten.
	votePatience = 15 * time.Second
	votePoll     = 50 * time.Millisecond
)

func nameQueues(queues []*catalog.Queue) string {
	names := definitions.Each(queues[:min(len(queues), maxNamed)], func(queue *catalog.Queue) string {
		return fmt.Sprintf("'%s' in vhost '%s'", queue.Name, queue.Vhost)
	})
	if len(queues) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(queues)-maxNamed))
	}
	return strings.Join(names, ", ")
}

// Drain has a node emptied, or takes it into use again.
func (r *Reporter) Drain(ctx context.Context, name string, draining bool) error {
	return r.change(ctx, func(c *catalog.Catalog) (*catalog.Command, error) {
		member := c.MemberNamed(name)
		switch {
		case member == nil:
			return nil, ErrNotFound
		case member.Draining == draining:
			return nil, nil
		case !draining:
		case !member.Health.Alive():
			return nil, refusalf("node '%s' is %s, so nothing can be moved off it; bring it back, or forget it", name, member.Health)
		case c.Needed(member.ID):
			return nil, refusalf("no other running node could take the queues of '%s'; add or resume one first", name)
		case member.Holds():
			if starved := slices.DeleteFunc(c.ReplicatedQueues(), func(queue *catalog.Queue) bool { return queue.MinCopies != c.Holders() }); len(starved) > 0 {
				return nil, refusalf("without '%s' these queues would have fewer copies than their minimum: %s; add a node first", name, nameQueues(starved))
			}
		}
		return &catalog.Command{Drain: &catalog.Drain{Node: member.ID, Draining: draining}}, nil
	})
}

// Forget removes a node for good, and returns the queues that may have lost messages with it.
func (r *Reporter) Forget(ctx context.Context, name string, acceptLoss bool) (*management.Forgotten, error) {
	var lost []*catalog.Queue
	for deadline, waiting := time.Now().Add(votePatience), true; waiting; {
		if err := r.change(ctx, func(c *catalog.Catalog) (*catalog.Command, error) {
			member := c.MemberNamed(name)
			if member == nil {
				return nil, ErrNotFound
			}
			// The others cut a forgotten node off at once, so a vote that they may need has to go first.
			lost, waiting = c.Dependents(member.ID), member.Health == catalog.Running && r.options.Consensus.Role(member.ID) == consensus.Voter
			switch {
			case len(lost) > 0 && !acceptLoss:
				return nil, refusalf("no other running node has all the messages of these queues: %s; drain '%s' first, or give them up with --accept-loss", nameQueues(lost), name)
			case c.Needed(member.ID):
				return nil, refusalf("no other running node holds queues; add or resume one before you forget '%s'", name)
			case member.ID == r.options.Node:
				return nil, refusalf("node '%s' cannot forget itself; ask another node", name)
			case !waiting:
				return &catalog.Command{Forget: &catalog.Forget{Node: member.ID, AcceptLoss: acceptLoss}}, nil
			case !member.Draining:
				return &catalog.Command{Drain: &catalog.Drain{Node: member.ID, Draining: true}}, nil
			case time.Now().After(deadline):
				return nil, refusalf("the cluster needs the vote of '%s' for its majority; bring back or forget the nodes that are lost first", name)
			default:
				return nil, nil
			}
		}); err != nil {
			return nil, err
		}
		if waiting {
			time.Sleep(votePoll)
		}
	}
	return &management.Forgotten{Lost: definitions.Each(lost, func(queue *catalog.Queue) management.QueueName {
		return management.QueueName{Name: queue.Name, Vhost: queue.Vhost}
	})}, nil
}
