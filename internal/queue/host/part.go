package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// sealTime is how long a part waits for the delete that it was sealed for.
const sealTime = time.Second

// part is what an owner does only for a part of a partitioned queue.
type part struct {
	owner    *owner
	retry    *loop.Timer
	clearing clearing
	// The part takes no message and no consumer while its record's version is at most sealedAt.
	sealedAt uint64
}

// A clearing waits for all to be settled that the part had when it was fenced, and for the log to commit that.
type clearing struct {
	parts   int
	earlier message.Set
	index   queuelog.Index
	settled bool
	told    bool
}

// followPart comes with the opening and with each later version of the record.
func (o *owner) followPart() {
	place := o.record.Part
	if place == nil || o.queue == nil {
		return
	}
	if o.part == nil {
		o.part = &part{owner: o, retry: o.host.loop.NewTimer(o.flush.Schedule)}
		// Its consumers may be at work on other parts, and have to find that this one is back.
		if o.record.Epoch > 1 {
			o.abandonment.sparedUntil = o.host.loop.Now().Add(grace)
		}
	}
	if !o.queue.SetPart(place.Number, o.host.Node, place.Waits) {
		return
	}
	for _, a := range o.attachments {
		for _, id := range keys(a.consumers) {
			o.queue.Unsubscribe(a.consumers[id])
			o.queue.Subscribe(a.consumers[id])
		}
	}
}

// work follows the deliveries.
func (p *part) work() {
	o := p.owner
	if at := o.queue.RetryAt(); !at.IsZero() {
		p.retry.Reset(at.Sub(o.host.loop.Now()))
	}
	if o.record.MustClear() {
		p.clear()
	}
}

func (p *part) clear() {
	o, c := p.owner, &p.clearing
	if fenced := o.record.Part.Fenced; c.parts <= o.record.Part.Cleared {
		*c = clearing{parts: fenced, earlier: o.copy.Extent(), index: o.copy.Last().Index}
	}
	if !c.settled && o.replica.Committed() >= c.index && !slices.ContainsFunc(c.earlier.Ranges(), p.keeps) {
		c.settled, c.index = true, o.copy.Last().Index
	}
	if c.settled && o.replica.Committed() >= c.index && !c.told {
		c.told = true
		o.host.Consensus.Insist(catalog.Command{Since: catalog.PartsProtocol, Cleared: &catalog.Raise{Queue: o.record.ID, Parts: c.parts}}, nil)
	}
}

// keeps reports whether any of some messages may yet be delivered.
func (p *part) keeps(ids message.Range) bool {
	o := p.owner
	return o.queue.Keeps(ids) || o.intake.Keeps(ids) || o.damage.withheld.Overlaps(ids)
}

// pauses reports whether the part takes no publishes now. A new one waits until every node in touch sends its keys to it.
func (p *part) pauses() bool {
	return p != nil && (p.sealed() || p.owner.record.Waits() && p.owner.host.Consensus.Settled() < p.owner.record.Created)
}

func (p *part) sealed() bool { return p != nil && p.owner.record.Version <= p.sealedAt }

// seal ends only with a new version of the record, at which the delete can no longer apply.
func (p *part) seal(call *pendingCall) rpc.Outcome {
	o := p.owner
	if outcome := o.abandonment.mayDelete(call.conditions); outcome != rpc.OK || call.version == 0 {
		return outcome
	}
	p.sealedAt = max(p.sealedAt, call.version)
	o.host.loop.After(sealTime, func() {
		if o.state != deposed && p.sealed() {
			o.host.Consensus.Insist(catalog.Command{Since: catalog.PartsProtocol, Open: o.claim()}, nil)
		}
	})
	return rpc.OK
}
