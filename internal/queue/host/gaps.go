package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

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
}

func (o *owner) setGaps(gaps []catalog.Gap, done func()) {
	o.proposing = true
	command := catalog.Command{Since: catalog.GapProtocol, SetGaps: &catalog.SetGaps{Queue: o.record.ID, Version: o.record.Version, Gaps: gaps}}
	o.host.Consensus.Insist(command, func(outcome catalog.Outcome) {
		if outcome == catalog.Done {
			done()
		}
	})
}

// addGap reports false if the cluster has a node that is too old for gaps. It waits for its turn to propose.
func (o *owner) addGap(gap catalog.Gap) bool {
	if o.host.Catalog.Spoken() < catalog.GapProtocol {
		return false
	}
	if gap.Version = o.record.Version; !o.proposing && !o.record.LossAccepted {
		o.setGaps(append(slices.Clip(o.record.Gaps), gap), func() {})
	}
	return true
}

// answerable reports whether a gap's node can be asked, or never will be.
func (h *Host) answerable(node ident.Node) bool {
	return h.canFetchFrom(node) || h.Catalog.Member(node).Health == catalog.Removed
}

func (o *owner) closeGaps() {
	if o.record.LossAccepted {
		o.acceptLoss()
		return
	}
	if kept := slices.DeleteFunc(slices.Clone(o.record.Gaps), func(gap catalog.Gap) bool { return gap.Version < o.purgedAt }); len(kept) < len(o.record.Gaps) {
		if o.retrievals = nil; !o.proposing {
			o.setGaps(kept, func() {})
		}
		return
	}
	o.retrievals = slices.DeleteFunc(o.retrievals, func(r *retrieval) bool { return !slices.ContainsFunc(o.record.Gaps, r.concerns) })
	h, r := o.host, o.nextRetrieval()
	switch {
	case r == nil || r.asking:
	case r.done || h.Catalog.Member(r.node).Health == catalog.Removed:
		if !o.proposing && o.replica.Committed() >= r.last {
			o.finishRetrieval(r)
		}
	case h.canFetchFrom(r.node) && !h.loop.Now().Before(r.restUntil) && (!r.answered || o.canAppend()):
		r.asking = true
		h.fetch(r.node, o.record, &r.wanted, r.gap.After, func(answer fetched) { o.retrieved(r, answer) })
	}
}

func (r *retrieval) concerns(gap catalog.Gap) bool {
	return gap.Version == r.gap.Version && slices.Contains(gap.Nodes, r.node)
}

// nextRetrieval goes on with one that has begun, if its node can be asked.
func (o *owner) nextRetrieval() *retrieval {
	if i := slices.IndexFunc(o.retrievals, func(r *retrieval) bool { return r.asking || r.done || o.host.answerable(r.node) }); i >= 0 {
		return o.retrievals[i]
	}
	for _, gap := range o.record.Gaps {
		if i := slices.IndexFunc(gap.Nodes, o.host.answerable); i >= 0 {
			o.retrievals = append(o.retrievals, &retrieval{gap: gap, node: gap.Nodes[i], wanted: gap.Messages(), missing: gap.Messages()})
			return o.retrievals[len(o.retrievals)-1]
		}
	}
	return nil
}

func (o *owner) retrieved(r *retrieval, answer fetched) {
	r.asking, r.answered = false, answer.ids.Len() > 0
	o.flush.Schedule()
	pending := message.SetOf(r.gap.Pending...)
	switch position := answer.position; {
	case o.deposed || !slices.Contains(o.retrievals, r) || r.gap.Version < o.purgedAt || r.answered && !o.canAppend():
	case answer.ids.Len() == 0:
		r.done, r.restUntil = !answer.later, o.host.loop.Now().Add(fetchPause)
	case position.Index > 0 && position.Compare(r.gap.After) <= 0:
		r.wanted.Remove(answer.ids) // the log that went on had got further, so these were never committed
	case (position.Index == 0 || answer.shared) && pending.Overlaps(answer.ids):
		r.wanted.RemoveAll(&pending)
	default:
		o.appendRetrieved(answer)
		r.wanted.Remove(answer.ids)
		r.found, r.last = r.found+answer.ids.Len(), o.copy.Last().Index
		// A log that cannot be verified may have other messages under the ids, so the remaining nodes are asked too.
		if !r.gap.Damaged || len(r.gap.Nodes) == 1 || position.Index > 0 && o.copy.Log().Holds(position) {
			r.missing.Remove(answer.ids)
		}
	}
}

func (o *owner) appendRetrieved(answer fetched) {
	s := sorter{owner: o}
	for rest := answer.messages; len(rest) > 0; rest = rest[len(message.First(rest)):] {
		envelope, body := message.First(rest).Unpack()
		envelope.Redelivered = true
		s.pack(answer.ids.First.Subqueue(), &envelope, body)
	}
	s.log(&queuelog.Entry{Kind: queuelog.Publish, Safe: true})
}

func (o *owner) finishRetrieval(r *retrieval) {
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
	o.setGaps(gaps, func() {
		if o.madeGood += r.found; r.found > 0 {
			o.log().Warn("a copy had messages that the queue lacked; they are back in it, flagged as redelivered", "copy", h.Catalog.Name(r.node), "messages", r.found)
		}
		if i < 0 && r.gap.Damaged {
			o.countUnsent(r.missing.Len())
		}
		if len(gaps) == 0 {
			h.countLoss(record, o.madeGood)
		}
	})
}

// acceptLoss gives up all that the queue waits for, as a user has asked.
func (o *owner) acceptLoss() {
	if m, damage := o.host.menders[o.record.ID], o.copy.Damage(); m != nil {
		o.giveUp(m, &damage.IDs, damage.Err)
	}
	if count := o.damaged(); !o.proposing {
		o.setGaps(nil, func() {
			o.countUnsent(count)
			o.host.countLoss(o.record, o.madeGood)
		})
	}
}

func (o *owner) countUnsent(count int) {
	if count > 0 {
		o.host.lostMessages += count
		o.log().Error("messages are damaged, and lost, since no other copy has sent them", "messages", count)
	}
}
