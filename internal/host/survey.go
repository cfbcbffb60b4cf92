package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/replica"
)

// survey holds the marker back while a copy that has only been read from disk
// compares its log with the others in sync. A disk may lose its last write, or
// be put back from a snapshot, without a sign. So the longest log leads.
func (o *owner) survey() {
	var ahead *backup
	last := o.copy.Last()
	for _, b := range o.backups {
		switch {
		case !b.inSync:
		case b.phase != surveyed:
			return
		case b.last.Compare(last) > 0 && !b.member().Leaving:
			ahead, last = b, b.last
		}
	}
	switch raft := o.host.Consensus; {
	case o.proposing:
	case ahead != nil:
		o.proposing = true
		raft.Insist(catalog.Command{Appoint: &catalog.Change{Queue: o.record.ID, Version: o.record.Version, Nodes: []ident.Node{ahead.node}}}, nil)
		raft.Insist(catalog.Command{HandOver: o.claim()}, nil)
	default:
		for _, b := range o.backups {
			b.rest(0)
		}
		o.surveying = false
		o.append(&replica.Entry{Kind: replica.Marker})
	}
}

// awaitsRestarts has a node that has just started give the queue's other copies time to start too.
func (o *owner) awaitsRestarts() bool {
	return o.surveying && o.host.loop.Now().Sub(o.host.begunAt) < 3*o.host.DropAfter
}

func (b *backup) askLast() {
	b.begin(asking)
	b.send(protocol.Transfer{Kind: protocol.Ask}, nil)
}

// offer tells the catalog what this node has of a queue that has no trusted copy left.
func (h *Host) offer(record *catalog.Queue) {
	if h.offered[record.ID] == record.Epoch || slices.ContainsFunc(record.Offers, func(offer catalog.Offer) bool { return offer.Node == h.Node }) {
		return
	}
	h.offered[record.ID] = record.Epoch
	stored, _ := h.Stored(record.ID)
	h.Log.Error("a queue has no trusted copy left; it is down until its copies are compared, or one is promoted", "queue", record.Name, "messages_here", stored.Messages)
	offer := &catalog.Offer{Queue: record.ID, Epoch: record.Epoch, Node: h.Node, Reach: stored.Reach, Messages: stored.Messages, Whole: !stored.Partial && stored.Last.Index > 0}
	h.Consensus.Insist(catalog.Command{Offer: offer}, func(catalog.Outcome) { delete(h.offered, record.ID) })
}
