package holding

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// backUp has other nodes hold the confirmed messages too. On a drained node it passes all messages on, and reports whether that is done.
func (sp *spool) backUp(record *catalog.Queue) (passedOn bool) {
	s := sp.shard
	wanted, end, leaving := sp.copies-1, sp.copiedEnd, s.draining()
	if leaving {
		sp.admit(true)
		if wanted, end = 1, sp.copy.NextID(0); record.WhenDown() == catalog.HoldAll {
			wanted = s.Catalog.WantedCopies(record)
		}
	}
	if wanted <= 0 || !sp.copy.Live().Overlaps(message.Range{End: end}) {
		sp.backups = nil
		return false
	}
	sp.chooseBackups(wanted)
	passedOn = leaving && len(sp.backups) > 0 && len(sp.unconfirmed) == 0
	for _, f := range sp.backups {
		f.send(end)
		passedOn = passedOn && f.has(end)
	}
	return passedOn && sp.unreadable.Len() == 0
}

// chooseBackups replaces those that are gone, and one that has no room if there is another. A new one is sent the spool from its start.
func (sp *spool) chooseBackups(wanted int) {
	s := sp.shard
	candidates := s.candidates()
	sp.backups = slices.DeleteFunc(sp.backups, func(f *feed) bool { return placement.Find(candidates, f.node) == nil })
	var nodes []ident.Node
	for _, f := range sp.backups {
		nodes = append(nodes, f.node)
	}
	full := slices.IndexFunc(sp.backups, func(f *feed) bool { return f.refusal == rpc.DiskLow && !s.loop.Now().Before(f.restUntil) })
	if full >= 0 && len(candidates) > len(nodes) {
		// The search goes round, so that it gets past two nodes without room.
		at := slices.IndexFunc(candidates, func(c placement.Candidate) bool { return c.Node == nodes[full] })
		candidates, sp.backups = slices.Concat(candidates[at:], candidates[:at]), slices.Delete(sp.backups, full, full+1)
	}
	for len(sp.backups) < wanted {
		chosen := placement.Replacement(candidates, nodes, s.Catalog.Zones(append(nodes, s.Node)))
		if chosen == nil {
			return
		}
		nodes, sp.backups = append(nodes, chosen.Node), append(sp.backups, &feed{spool: sp, kind: rpc.Hold, node: chosen.Node})
	}
}
