package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A gapFiller gets the messages that a queue's record says it may lack.
type gapFiller struct {
	owner      *owner
	retrievals []*retrieval
	// purgedAt is the version of the record at the last purge, which ends the gaps that it had.
	purgedAt uint64
	// madeGood counts the messages that retrievals have found.
	madeGood int
}

// A retrieval fetches one gap's messages from one node, and appends them to the log as new ones, flagged as redelivered.
// Once they are committed, the owner takes the node out of the gap. Another owner would begin again, and only repeat some.
type retrieval struct {
	gap  catalog.Gap
	node ident.Node
	// wanted has yet to be sent by this node, and missing by any.
	wanted, missing message.Set
	found           int
	// answered is set once the node has sent some, and the next question has to wait for room.
	asking, answered, done bool
	restUntil              time.Time
	// last is the entry with the last messages.
	last queuelog.Index
	// duplicates is nil unless the node has sent messages for a stream.
	duplicates *duplicateFinder
}

func (g *gapFiller) set(gaps []catalog.Gap, done func()) {
	o := g.owner
	o.proposing = true
	command := catalog.Command{Since: catalog.GapProtocol, SetGaps: &catalog.SetGaps{Queue: o.record.ID, Version: o.record.Version, Gaps: gaps}}
	o.host.Consensus.Insist(command, func(outcome catalog.Outcome) {
		if outcome == catalog.Done {
			done()
		}
	})
}

// add reports false if the cluster has a node that is too old for gaps. It waits for its turn to propose.
func (g *gapFiller) add(gap catalog.Gap) bool {
	o := g.owner
	if o.host.Catalog.Spoken() < catalog.GapProtocol {
		return false
	}
	if gap.Version = o.record.Version; !o.proposing && !o.record.LossAccepted {
		g.set(append(slices.Clip(o.record.Gaps), gap), func() {})
	}
	return true
}

// answerable reports whether a gap's node can be asked, or never will be.
func (h *shard) answerable(node ident.Node) bool {
	return h.canFetchFrom(node) || h.Catalog.Member(node).Health == catalog.Removed
}

func (g *gapFiller) work() {
	o := g.owner
	if o.record.LossAccepted {
		g.acceptLoss()
		return
	}
	if kept := slices.DeleteFunc(slices.Clone(o.record.Gaps), func(gap catalog.Gap) bool { return gap.Version < g.purgedAt }); len(kept) < len(o.record.Gaps) {
		if g.retrievals = nil; !o.proposing {
			g.set(kept, func() {})
		}
		return
	}
	g.retrievals = slices.DeleteFunc(g.retrievals, func(r *retrieval) bool { return !slices.ContainsFunc(o.record.Gaps, r.concerns) })
	h, r := o.host, g.nextRetrieval()
	switch {
	case r == nil || r.asking:
	case r.done || h.Catalog.Member(r.node).Health == catalog.Removed:
		if !o.proposing && o.replica.Committed() >= r.last {
			g.finishRetrieval(r)
		}
	case r.duplicates != nil && !r.duplicates.read():
	case h.canFetchFrom(r.node) && !h.loop.Now().Before(r.restUntil) && (!r.answered || o.canAppend()):
		r.asking = true
		h.fetch(rpc.Retrieve, r.node, o.record, &r.wanted, r.gap.After, func(answer fetched) { g.retrieved(r, answer) })
	}
}

func (r *retrieval) concerns(gap catalog.Gap) bool {
	return gap.Version == r.gap.Version && slices.Contains(gap.Nodes, r.node)
}

// nextRetrieval goes on with one that has begun, if its node can be asked.
func (g *gapFiller) nextRetrieval() *retrieval {
	o := g.owner
	if i := slices.IndexFunc(g.retrievals, func(r *retrieval) bool { return r.asking || r.done || o.host.answerable(r.node) }); i >= 0 {
		return g.retrievals[i]
	}
	for _, gap := range o.record.Gaps {
		if i := slices.IndexFunc(gap.Nodes, o.host.answerable); i >= 0 {
			g.retrievals = append(g.retrievals, &retrieval{gap: gap, node: gap.Nodes[i], wanted: gap.Messages(), missing: gap.Messages()})
			return g.retrievals[len(g.retrievals)-1]
		}
	}
	return nil
}

func (g *gapFiller) retrieved(r *retrieval, answer fetched) {
	o := g.owner
	r.asking, r.answered = false, answer.ids.Len() > 0
	o.flush.Schedule()
	pending := message.SetOf(r.gap.Pending...)
	switch position := answer.position; {
	case o.state == deposed || !slices.Contains(g.retrievals, r) || r.gap.Version < g.purgedAt || r.answered && !o.canAppend():
	case answer.ids.Len() == 0:
		r.done, r.restUntil = !answer.later, o.host.loop.Now().Add(fetchPause)
	case position.Index > 0 && position.Compare(r.gap.After) <= 0:
		r.wanted.Remove(answer.ids) // the log that went on had got further, so these were never committed
	case (position.Index == 0 || answer.shared) && pending.Overlaps(answer.ids):
		r.wanted.RemoveAll(&pending)
	case o.stream != nil && r.duplicates == nil:
		r.duplicates = newDuplicateFinder(o, answer.ids.First) // they are fetched again once that has read
	default:
		o.intake.TakeBack(answer.ids.First.Subqueue(), answer.messages, o.host.loop.Now(), func(m message.Message) bool { return r.duplicates != nil && r.duplicates.has(m) })
		r.wanted.Remove(answer.ids)
		r.found, r.last = r.found+answer.ids.Len(), o.copy.Last().Index
		// A log that cannot be verified may have other messages under the ids, so the remaining nodes are asked too.
		if !r.gap.Damaged || len(r.gap.Nodes) == 1 || position.Index > 0 && o.copy.Log().Holds(position) {
			r.missing.Remove(answer.ids)
		}
	}
}

func (g *gapFiller) finishRetrieval(r *retrieval) {
	o := g.owner
	h, record := o.host, o.record
	gaps := record.GapsWithout(r.node, func(gap *catalog.Gap) bool { return gap.Version == r.gap.Version })
	i := slices.IndexFunc(gaps, func(gap catalog.Gap) bool { return gap.Version == r.gap.Version })
	for j := range record.Gaps {
		if ids := record.Gaps[j].Messages(); r.concerns(record.Gaps[j]) {
			r.missing = ids.Common(&r.missing) // another node may have sent some meanwhile
		}
	}
	if ranges := r.missing.Ranges(); i >= 0 && len(ranges) == 0 {
		gaps, i = slices.Delete(gaps, i, i+1), -1
	} else if i >= 0 && len(ranges) <= catalog.MaxGapRanges {
		gaps[i].IDs = slices.Clone(ranges)
	}
	g.set(gaps, func() {
		if g.madeGood += r.found; r.found > 0 {
			o.log().Warn("a copy had messages that the queue lacked; they are back in it, flagged as redelivered", "copy", h.Catalog.Name(r.node), "messages", r.found)
		}
		if i < 0 && r.gap.Damaged {
			g.countUnsent(r.missing.Len())
		}
		if len(gaps) == 0 {
			h.countLoss(record, g.madeGood)
		}
	})
}

// acceptLoss gives up all that the queue waits for, as a user has asked.
func (g *gapFiller) acceptLoss() {
	o := g.owner
	if m, damage := o.host.menders[o.record.ID], o.copy.Damage(); m != nil {
		o.damage.giveUp(m, &damage.IDs, damage.Err)
	}
	if count := o.damage.count(); !o.proposing {
		g.set(nil, func() {
			g.countUnsent(count)
			o.host.countLoss(o.record, g.madeGood)
		})
	}
}

func (g *gapFiller) countUnsent(count int) {
	o := g.owner
	if count > 0 {
		o.host.lostMessages += count
		o.log().Error("messages are damaged, and lost, since no other copy has sent them", "messages", count)
	}
}
