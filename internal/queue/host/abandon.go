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
	consumed bool // the queue has had a consumer
	usedAt   time.Time
	// lapsed nodes may have had consumers, and gone silent. The delete then waits until sparedUntil.
	lapsed      []ident.Node
	sparedUntil time.Time
	reprieve    *loop.Timer
}

func (o *owner) delete(ifUnused, ifEmpty bool) rpc.Outcome {
	switch {
	case ifEmpty && int64(o.queue.Ready()+o.damaged())+o.arriving.count > 0:
		return rpc.NotEmpty
	case ifUnused && o.queue.Consumers() > 0:
		return rpc.InUse
	case !o.host.Consensus.InTouch():
		return rpc.NoMajority // closing the queue now could close it for long
	}
	o.die(ifEmpty)
	return rpc.OK
}

func (o *owner) deleteIfAbandoned() {
	h, autoDelete := o.host, o.record.AutoDelete && o.consumed
	if !autoDelete && o.settings.Expires == catalog.None || o.dying || !o.gatherUntil.IsZero() || o.queue.Consumers() > 0 {
		return
	}
	now := h.loop.Now()
	// Nothing is destroyed for a node that is only suspect. If it comes back, it has the grace to bring its consumers.
	if slices.ContainsFunc(o.lapsed, func(node ident.Node) bool { return h.Catalog.Member(node).Health == catalog.Suspect }) {
		o.sparedUntil = now.Add(grace)
	}
	wait := watchInterval
	switch expiry := o.usedAt.Add(catalog.Milliseconds(o.settings.Expires)); {
	case !autoDelete && now.Before(expiry):
		wait = expiry.Sub(now)
	case now.Before(o.sparedUntil), !autoDelete && !h.Consensus.InTouch(), o.outbox != nil && len(o.deaths)+o.outbox.Len() > 0:
	default:
		o.die(false)
		return
	}
	if o.reprieve == nil {
		o.reprieve = h.loop.NewTimer(o.deleteIfAbandoned)
	}
	o.reprieve.Reset(wait)
}

// die closes the queue for the rest of the epoch, so that what was checked stays true until the catalog deletes it.
func (o *owner) die(ifEmpty bool) {
	o.dying = true
	command := &catalog.DeleteQueue{Queue: o.record.ID, Epoch: o.record.Epoch, IfEmpty: ifEmpty}
	o.host.Consensus.Insist(catalog.Command{DeleteQueue: command}, nil)
}
