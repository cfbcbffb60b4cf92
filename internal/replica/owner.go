package replica

import "github.com/warrenmq/warren/internal/ident"

// Grant is the catalog's word on who leads a queue.
type Grant struct {
	Owner ident.Node  `json:"owner"`
	Boot  ident.Boot  `json:"boot"`
	Epoch ident.Epoch `json:"epoch"`
	// InSync lists the copies, the owner's among them, that hold every committed entry.
	InSync []ident.Node `json:"in_sync"`
}

// Owner numbers the entries of one epoch and decides when they are committed.
// It starts out knowing nothing of what copies acknowledged in earlier epochs.
type Owner struct {
	epoch   ident.Epoch
	last    Index
	marker  Index
	commit  Index
	awaited []progress
}

type progress struct {
	node   ident.Node
	synced Index
}

// Lead returns the Owner for a log that ends at last. It refuses an epoch that
// was granted to another boot, which may have written entries that this one
// has lost, and an epoch that the log has already seen.
func Lead(grant Grant, node ident.Node, boot ident.Boot, last Position) (*Owner, bool) {
	if grant.Owner != node || grant.Boot != boot || grant.Epoch <= last.Epoch {
		return nil, false
	}
	owner := &Owner{epoch: grant.Epoch, last: last.Index}
	for _, member := range grant.InSync {
		owner.awaited = append(owner.awaited, progress{node: member})
	}
	return owner, true
}

// Epoch is the epoch being led.
func (o *Owner) Epoch() ident.Epoch { return o.epoch }

// Open returns the epoch's marker, the first time it is called. The marker
// must be appended before any other entry, so an unused queue writes nothing.
func (o *Owner) Open() (Position, bool) {
	if o.marker != 0 {
		return Position{}, false
	}
	o.marker = o.last + 1
	return o.Next(), true
}

// Next returns the position of a new entry.
func (o *Owner) Next() Position {
	if o.marker == 0 {
		panic("replica: entry before the epoch's marker")
	}
	o.last++
	return Position{o.epoch, o.last}
}

// Acknowledge records that a copy has matched and synced the log up to a position.
func (o *Owner) Acknowledge(node ident.Node, synced Position) {
	if synced.Epoch != o.epoch || o.marker == 0 {
		return
	}
	everywhere := o.last
	for i := range o.awaited {
		member := &o.awaited[i]
		if member.node == node {
			member.synced = max(member.synced, synced.Index)
		}
		everywhere = min(everywhere, member.synced)
	}
	if everywhere >= o.marker {
		o.commit = everywhere
	}
}

// Committed is the highest entry that every in-sync copy has synced, together
// with this epoch's marker. Only such entries may be confirmed.
func (o *Owner) Committed() Index { return o.commit }

// Final is the highest entry that no later owner can replace with another, so
// that it may take effect. An only copy has no rival, and need not wait for its disk.
func (o *Owner) Final() Index {
	if len(o.awaited) == 1 {
		return o.last
	}
	return o.commit
}
