package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// replication is an owner's dealings with the queue's other copies.
type replication struct {
	owner   *owner
	backups []*backup
	// verified is how far the owner's copy has been read whole, before another is wiped.
	verified verification
}

func (r *replication) backup(node ident.Node) *backup {
	for _, b := range r.backups {
		if b.node == node {
			return b
		}
	}
	return nil
}

// follow brings the backups in line with the record.
func (r *replication) follow() {
	o := r.owner
	record := o.record
	o.replica.Follow(record.InSync)
	old := r.backups
	r.backups = nil
	for _, node := range record.Copies {
		if i := slices.IndexFunc(old, func(b *backup) bool { return b.node == node }); i >= 0 {
			r.backups, old = append(r.backups, old[i]), slices.Delete(old, i, i+1)
		} else if node != o.host.Node {
			r.backups = append(r.backups, &backup{owner: o, node: node, inSync: slices.Contains(record.InSync, node)})
		}
	}
	for _, b := range old {
		b.rest(0)
	}
	for _, b := range r.backups {
		b.follow(slices.Contains(record.InSync, b.node))
	}
}

// proposeInSync asks the catalog to drop the copies that have failed, and to add those that have caught up.
func (r *replication) proposeInSync() {
	o := r.owner
	nodes, due := o.replica.Propose(func(node ident.Node) bool { return node != o.host.Node && r.backup(node).failed() })
	if due {
		o.propose(catalog.Command{SetInSync: &catalog.Change{Queue: o.record.ID, Version: o.record.Version, Nodes: nodes}})
	}
}

func (r *replication) enoughCopies() bool {
	o := r.owner
	return o.record.Factor <= 1 || len(o.record.InSync) >= o.host.Catalog.MinCopies(o.record)
}
