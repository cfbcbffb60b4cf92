package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// abandonment is what auto-delete and x-expires go by.
type abandonment struct {
	owner    *owner
	consumed bool // the queue has had a consumer
	usedAt   time.Time
	// lapsed nodes may have had consumers, and gone silent. The delete then waits until sparedUntil.
	lapsed      []ident.Node
	sparedUntil time.Time
	reprieve    *loop.Timer
}

func (a *abandonment) delete(ifUnused, ifEmpty bool) rpc.Outcome {
	outcome := a.mayDelete(ifUnused, ifEmpty)
	if outcome == rpc.OK {
		a.die(ifEmpty)
	}
	return outcome
}

func (a *abandonment) mayDelete(ifUnused, ifEmpty bool) rpc.Outcome {
	o := a.owner
	switch {
	case ifEmpty && o.queue.Ready()+o.damage.count()+o.intake.Arriving() > 0, ifEmpty && a.awaitsHeld():
		return rpc.NotEmpty
	case ifUnused && o.queue.Consumers() > 0:
		return rpc.InUse
	case !o.host.Consensus.InTouch():
		return rpc.NoMajority // closing the queue now could close it for long
	default:
		return rpc.OK
	}
}

func (a *abandonment) awaitsHeld() bool {
	c := a.owner.host.Catalog
	return slices.ContainsFunc(c.Parts(a.owner.record), func(part *catalog.Queue) bool { return len(c.HeldOn(part.ID)) > 0 })
}

// check leaves a partitioned queue to its first part, which has all of its consumers.
func (a *abandonment) check() {
	o := a.owner
	h, autoDelete := o.host, o.record.AutoDelete && a.consumed
	if !autoDelete && o.settings.Expires == catalog.None || o.state != serving || o.queue.Consumers() > 0 || !o.record.IsFirst() {
		return
	}
	now := h.loop.Now()
	// Nothing is destroyed for a node that is only suspect. If it comes back, it has the grace to bring its consumers.
	if slices.ContainsFunc(a.lapsed, func(node ident.Node) bool { return h.Catalog.Member(node).Health == catalog.Suspect }) {
		a.sparedUntil = now.Add(grace)
	}
	wait := watchInterval
	switch expiry := a.usedAt.Add(catalog.Milliseconds(o.settings.Expires)); {
	case !autoDelete && now.Before(expiry):
		wait = expiry.Sub(now)
	case now.Before(a.sparedUntil), !autoDelete && (!h.Consensus.InTouch() || a.awaitsHeld()), o.letters.outbox != nil && len(o.letters.deaths)+o.letters.outbox.Len() > 0:
	default:
		a.die(false)
		return
	}
	if a.reprieve == nil {
		a.reprieve = h.loop.NewTimer(a.check)
	}
	a.reprieve.Reset(wait)
}

func (a *abandonment) die(ifEmpty bool) {
	o := a.owner
	o.state = dying
	command := &catalog.DeleteQueue{Queue: o.record.ID, Epoch: o.record.Epoch, IfEmpty: ifEmpty}
	o.host.Consensus.Insist(catalog.Command{DeleteQueue: command}, nil)
}
