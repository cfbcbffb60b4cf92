package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// askPartsPause spaces the tries to delete a partitioned queue that its first part finds unused.
const askPartsPause = 500 * time.Millisecond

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

func (a *abandonment) delete(c rpc.Conditions) rpc.Outcome {
	outcome := a.mayDelete(c)
	if outcome == rpc.OK {
		a.die(c.IfEmpty)
	}
	return outcome
}

func (a *abandonment) mayDelete(c rpc.Conditions) rpc.Outcome {
	o := a.owner
	switch {
	case c.IfEmpty && o.queue.Ready()+o.damage.count()+o.intake.Arriving() > 0, c.IfEmpty && a.awaitsHeld():
		return rpc.NotEmpty
	case c.IfUnused && o.queue.Consumers() > 0, c.IfAbandoned && a.respite(true) > 0, c.IfExpired && (o.settings.Expires == catalog.None || a.respite(false) > 0):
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

// check leaves a partitioned queue to its first part, which has the others asked.
func (a *abandonment) check() {
	o := a.owner
	h, autoDelete := o.host, o.record.AutoDelete && a.consumed
	if !autoDelete && o.settings.Expires == catalog.None || o.state != serving || o.queue.Consumers() > 0 || !o.record.IsFirst() {
		return
	}
	wait := a.respite(autoDelete)
	if wait == 0 && o.record.Part == nil {
		a.die(false)
		return
	} else if wait == 0 {
		wait = askPartsPause
		h.Abandoned(h.number, o.record, rpc.Conditions{IfUnused: true, IfAbandoned: autoDelete, IfExpired: !autoDelete})
	}
	if a.reprieve == nil {
		a.reprieve = h.loop.NewTimer(a.check)
	}
	a.reprieve.Reset(wait)
}

// respite is how long a queue without consumers has at least, before auto-delete or else x-expires may end it.
func (a *abandonment) respite(autoDelete bool) time.Duration {
	o := a.owner
	h, now := o.host, o.host.loop.Now()
	// Nothing is destroyed for a node that is only suspect. If it comes back, it has the grace to bring its consumers.
	if slices.ContainsFunc(a.lapsed, func(node ident.Node) bool { return h.Catalog.Member(node).Health == catalog.Suspect }) {
		a.sparedUntil = now.Add(grace)
	}
	switch expiry := a.usedAt.Add(catalog.Milliseconds(o.settings.Expires)); {
	case !autoDelete && now.Before(expiry):
		return expiry.Sub(now)
	case now.Before(a.sparedUntil), !autoDelete && (!h.Consensus.InTouch() || a.awaitsHeld()), o.letters.outbox != nil && len(o.letters.deaths)+o.letters.outbox.Len() > 0:
		return watchInterval
	default:
		return 0
	}
}

func (a *abandonment) die(ifEmpty bool) {
	o := a.owner
	o.state = dying
	command := &catalog.DeleteQueue{Queue: o.record.ID, Epoch: o.record.Epoch, IfEmpty: ifEmpty}
	o.host.Consensus.Insist(catalog.Command{DeleteQueue: command}, nil)
}
