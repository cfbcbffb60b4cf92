package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// attractProtocol brought the command Attract.
const attractProtocol = 2

// countTraffic notes messages that a node's clients have published or received. Parts stay spread, wherever those are.
func (o *owner) countTraffic(node ident.Node, messages int) {
	record, h := o.record, o.host
	if len(record.InSync) < 2 || record.Pinned || record.Part != nil {
		return
	} else if o.attraction == nil {
		o.attraction = &placement.Attraction{}
	}
	to := o.attraction.Review(h.loop.Now(), record.Attracted == h.Node)
	o.attraction.Count(node, messages)
	if to == 0 || to == h.Node || !slices.Contains(record.InSync, to) || record.Successor != 0 || len(record.Moves) > 0 || h.Catalog.Spoken() < attractProtocol {
		return
	}
	if member := h.Catalog.Member(to); member.Holds() && member.Health == catalog.Running && !member.DiskFull && h.Consensus.InTouch() {
		o.log().Info("a queue follows its traffic to a node that has a copy", "to", member.Name)
		h.Consensus.Insist(catalog.Command{Since: attractProtocol, Attract: &catalog.Change{Queue: record.ID, Version: record.Version, Nodes: []ident.Node{to}}}, nil)
	}
}
