package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// mayHaveGoneBack reports whether the copy may lack what the others have committed, with nothing to show it:
// a disk may lose its last writes, or be put back from a snapshot. A promoted copy is known to lack some.
func (h *shard) mayHaveGoneBack(record *catalog.Queue) bool {
	restarted := record.Created < h.Catalog.Member(h.Node).Registered
	if h.Store.Has(record.ID) {
		stored := h.Store.Copy(record.ID)
		restarted = stored.Recovered() || stored.Last().Index == 0 && restarted
	}
	return restarted && len(record.Copies) > 1 && record.Epoch > 1 && record.Timeline != record.Epoch
}

// A survey holds the marker back while such a copy compares its log with the others in sync.
type survey struct {
	owner *owner
	// inSyncAtStart has the other copies that it began with. With flagsAll, it has ended without them, and any message may have been delivered.
	inSyncAtStart []ident.Node
	flagsAll      bool
}

// compare has the longest log lead.
// The copies that it goes on without are recorded in a gap, so that what they have is fetched when they are back.
func (s *survey) compare() {
	o := s.owner
	var ahead *backup
	var uncompared []ident.Node
	last := o.copy.Last()
	for _, b := range o.replication.backups {
		switch {
		case !b.inSync:
			if !s.covers(b.node) && b.member().Health != catalog.Removed {
				uncompared = append(uncompared, b.node)
			}
		case b.phase != surveyed:
			return
		case b.last.Compare(last) > 0:
			ahead, last = b, b.last
		}
	}
	switch raft := o.host.Consensus; {
	case o.proposing || ahead != nil && ahead.member().Leaving:
	case ahead != nil:
		o.proposing = true
		raft.Insist(catalog.Command{Appoint: &catalog.Change{Queue: o.record.ID, Version: o.record.Version, Nodes: []ident.Node{ahead.node}}}, nil)
		raft.Insist(catalog.Command{HandOver: o.claim()}, nil)
	case len(uncompared) > 0 && !o.record.LossAccepted && o.gaps.add(s.beyondLog(uncompared)):
	default:
		if s.flagsAll = s.unverified(); s.flagsAll {
			o.log().Warn("a queue goes on after a crash with no other copy to compare its own with; what those have beyond it is fetched when they return",
				"copies", o.host.names(s.inSyncAtStart))
		}
		for _, b := range o.replication.backups {
			b.rest(0)
		}
		o.state = opening
		o.append(&queuelog.Entry{Kind: queuelog.Marker})
	}
}

// beyondLog is the gap of all that some nodes have and this log does not.
func (s *survey) beyondLog(nodes []ident.Node) catalog.Gap {
	o := s.owner
	var pending message.Set
	for entry := range o.copy.Pending() {
		for ids := range entry.Ranges() {
			pending.Add(ids)
		}
	}
	extent := o.copy.Extent()
	return catalog.Gap{IDs: catalog.AllBut(&extent), After: o.copy.Last(), Unverified: s.unverified(), Pending: pending.Ranges(), Nodes: nodes}
}

// unverified reports whether the survey has lost every other copy that was in sync. A disk that was stopped cleanly needs none:
// it is either the last state of its node, or known to be older.
func (s *survey) unverified() bool {
	o := s.owner
	return len(s.inSyncAtStart) > 0 && len(o.record.InSync) == 1 && !o.host.Store.StoppedCleanly()
}

// covers reports whether a gap already asks a node for all that it has beyond this log.
func (s *survey) covers(node ident.Node) bool {
	o := s.owner
	return slices.ContainsFunc(o.record.Gaps, func(gap catalog.Gap) bool {
		return !gap.Damaged && slices.Contains(gap.Nodes, node) && gap.After.Compare(o.copy.Last()) <= 0
	})
}

// maxStartPatience is in units of DropAfter. It keeps a long LostAfter from holding a queue up for a node that refuses connections.
const maxStartPatience = 15

// awaitsStart has a node that has just started give another as long to start as it would give one that is silent.
func (b *backup) awaitsStart() bool {
	o, h := b.owner, b.owner.host
	patience := min(h.LostAfter, maxStartPatience*h.DropAfter)
	return o.state == surveying && !b.refused && b.member().Health != catalog.Removed && h.loop.Now().Sub(h.begunAt) < patience
}

func (b *backup) askLast() {
	b.begin(asking)
	b.send(rpc.Transfer{Kind: rpc.Ask}, nil)
}

// offer tells the catalog what this node has of a queue that has no trusted copy left.
func (h *shard) offer(record *catalog.Queue) {
	if h.offered[record.ID] == record.Epoch || slices.ContainsFunc(record.Offers, func(offer catalog.Offer) bool { return offer.Node == h.Node }) {
		return
	}
	h.offered[record.ID] = record.Epoch
	stored, _ := h.Stored(record.ID)
	h.logAbout(record).Error("a queue has no trusted copy left; it is down until its copies are compared, or one is promoted", "messages_here", stored.Messages)
	offer := &catalog.Offer{Queue: record.ID, Epoch: record.Epoch, Node: h.Node, Reach: stored.Reach, Messages: stored.Messages, Whole: !stored.Partial && stored.Last.Index > 0}
	command := catalog.Command{Offer: offer}
	if h.Catalog.Spoken() >= catalog.GapProtocol {
		var accounted message.Set
		if h.Store.Has(record.ID) {
			accounted = h.Store.Copy(record.ID).Accounted()
		}
		command.Since, offer.Unaccounted = catalog.GapProtocol, catalog.AllBut(&accounted)
	}
	h.Consensus.Insist(command, func(catalog.Outcome) { delete(h.offered, record.ID) })
}
