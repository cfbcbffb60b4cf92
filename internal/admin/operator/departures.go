package operator

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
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
		if queue.Part != nil {
			return fmt.Sprintf("part %d of '%s' in vhost '%s'", queue.Part.Number, queue.Name, queue.Vhost)
		}
		return fmt.Sprintf("'%s' in vhost '%s'", queue.Name, queue.Vhost)
	})
	if len(queues) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(queues)-maxNamed))
	}
	return strings.Join(names, ", ")
}

func refuseStarving(name string, queues []*catalog.Queue) report.Refusal {
	return refusalf("without '%s' these queues would have fewer copies than their minimum: %s; add or bring back a node first, or lower the minimum", name, nameQueues(queues))
}

func refuseVote(name string) report.Refusal {
	return refusalf("the cluster needs the vote of '%s' for its majority; bring back or forget the nodes that are lost first", name)
}

// Drain has a node emptied, or takes it into use again.
func (o *Operator) Drain(ctx context.Context, name string, draining bool) error {
	return o.change(ctx, func(c *catalog.Catalog) (*catalog.Command, error) {
		member := c.MemberNamed(name)
		switch {
		case member == nil:
			return nil, report.ErrNotFound
		case member.Draining == draining:
			return nil, nil
		case draining:
			if err := o.checkDrain(c, member); err != nil {
				return nil, err
			}
		}
		return &catalog.Command{Drain: &catalog.Drain{Node: member.ID, Draining: draining}}, nil
	})
}

// checkDrain refuses a drain that would shut clients out and then not finish, or stop publishes.
func (o *Operator) checkDrain(c *catalog.Catalog, member *catalog.Member) error {
	switch starved, stranded := report.Starved(c, member), report.Stranded(c, member); {
	case !member.Health.Alive():
		return refusalf("node '%s' is %s, so nothing can be moved off it; bring it back, or forget it", member.Name, member.Health)
	case c.Needed(member.ID):
		return refusalf("no other running node could take the queues of '%s'; add or resume one first", member.Name)
	case len(starved) > 0:
		return refuseStarving(member.Name, starved)
	case len(stranded) > 0:
		return refusalf("these queues cannot leave '%s' while %s: %s; first bring back or forget the nodes that are lost, free some disk, or add a node",
			member.Name, report.Hindrances(c, member), nameQueues(stranded))
	case o.options.Reporter.VoteNeeded(c, member):
		return refuseVote(member.Name)
	default:
		return nil
	}
}

// Forget removes a node for good, and returns the queues that suffer by it. If it fails, the node is in use as before.
func (o *Operator) Forget(ctx context.Context, name string, acceptLoss bool) (*schema.Forgotten, error) {
	var forgotten schema.Forgotten
	var drained ident.Node
	for deadline, waiting := time.Now().Add(votePatience), true; waiting; {
		if err := o.change(ctx, func(c *catalog.Catalog) (*catalog.Command, error) {
			member := c.MemberNamed(name)
			if member == nil {
				return nil, report.ErrNotFound
			}
			lost, starved := c.Dependents(member.ID), report.Starved(c, member)
			forgotten.Lost, forgotten.BelowMinimum = definitions.Each(lost, report.NameOf), definitions.Each(starved, report.NameOf)
			heldFor := c.HeldFor(member.ID)
			forgotten.HeldFor = definitions.Each(heldFor, report.NameOf)
			forgotten.Voters = o.options.Reporter.VotesLeft(c, member)
			// The others cut a forgotten node off at once, so a vote that they may need has to go first.
			waiting = member.Health == catalog.Running && o.options.Consensus.Role(member.ID) == consensus.Voter
			switch {
			case len(lost)+len(heldFor) > 0 && !acceptLoss:
				return nil, refuseLoss(member, lost, heldFor)
			case c.Needed(member.ID):
				return nil, refusalf("no other running node holds queues; add or resume one before you forget '%s'", name)
			case member.ID == o.options.Node:
				return nil, refusalf("node '%s' cannot forget itself; ask another node", name)
			case len(starved) > 0 && member.Health.Alive():
				return nil, refuseStarving(name, starved)
			case ctx.Err() != nil:
				return nil, context.Cause(ctx)
			case !waiting:
				return &catalog.Command{Forget: &catalog.Forget{Node: member.ID, AcceptLoss: acceptLoss}}, nil
			case o.options.Reporter.VoteNeeded(c, member) || time.Now().After(deadline):
				return nil, refuseVote(name)
			case !member.Draining:
				drained = member.ID
				return &catalog.Command{Drain: &catalog.Drain{Node: member.ID, Draining: true}}, nil
			default:
				return nil, nil
			}
		}); err != nil {
			return nil, o.undoDrain(ctx, drained, name, err)
		}
		if waiting {
			time.Sleep(votePoll)
		}
	}
	return &forgotten, nil
}

func refuseLoss(member *catalog.Member, lost, heldFor []*catalog.Queue) report.Refusal {
	remedy := fmt.Sprintf("drain '%s' first", member.Name)
	if !member.Health.Alive() {
		remedy = fmt.Sprintf("bring '%s' back", member.Name)
	}
	var losses []string
	if len(lost) > 0 {
		losses = append(losses, "no other running node has all the messages of these queues: "+nameQueues(lost))
	}
	if len(heldFor) > 0 {
		losses = append(losses, fmt.Sprintf("'%s' holds publishes that have yet to reach these queues: %s", member.Name, nameQueues(heldFor)))
	}
	return refusalf("%s; %s, or give them up with --accept-loss", strings.Join(losses, "; "), remedy)
}

// undoDrain resumes the node that a failed Forget has drained, if any, and returns the failure.
// It does so even if the caller has gone, or the drain has yet to apply.
func (o *Operator) undoDrain(ctx context.Context, node ident.Node, name string, cause error) error {
	if node == 0 {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), votePatience)
	defer cancel()
	if _, err := o.Propose(ctx, catalog.Command{Drain: &catalog.Drain{Node: node}}); err != nil {
		return fmt.Errorf("%w; '%s' may be left drained, which 'warren node resume %[2]s' undoes", cause, name)
	}
	return cause
}
