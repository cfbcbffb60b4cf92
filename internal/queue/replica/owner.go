// Package replica decides when the entries of a queue's log are committed, with no I/O,
// goroutine or clock. A queue with one copy is the case of an in-sync set of one.
package replica

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// Owner numbers the entries of one epoch and decides when they are committed.
// It starts out knowing nothing of what copies acknowledged in earlier epochs.
//
// It waits for every copy that the catalog has in sync or may yet put there,
// and for those that are joining.
type Owner struct {
	epoch      ident.Epoch
	replicated bool
	last       queuelog.Index
	marker     queuelog.Index
	commit     queuelog.Index
	// taken is the last entry that took effect without waiting for its commit.
	taken    queuelog.Index
	inSync   []ident.Node
	proposed []ident.Node
	awaited  []progress
}

type progress struct {
	node    ident.Node
	synced  queuelog.Index
	joining bool
}

// Lead returns the Owner for a log that ends at last. It refuses an epoch that
// was granted to another boot, which may have written entries that this one
// has lost, and an epoch that the log has already seen.
func Lead(grant catalog.Grant, node ident.Node, boot ident.Boot, last queuelog.Position, replicated bool) (*Owner, bool) {
	if grant.Owner != node || grant.Boot != boot || grant.Epoch <= last.Epoch {
		return nil, false
	}
	owner := &Owner{epoch: grant.Epoch, replicated: replicated, last: last.Index, marker: last.Index + 1}
	owner.Follow(grant.InSync)
	return owner, true
}

// Next returns the position of a new entry. The first must be the epoch's marker.
func (o *Owner) Next() queuelog.Position {
	o.last++
	return queuelog.Position{Epoch: o.epoch, Index: o.last}
}

// Follow takes the in-sync set of a new version of the queue's record. A
// proposal names the version that it saw, so none made before can apply now.
func (o *Owner) Follow(inSync []ident.Node) {
	o.inSync, o.proposed = inSync, nil
	for _, node := range inSync {
		o.progress(node).joining = false
	}
	o.advance()
}

// Join begins to wait for a copy that has just been sent all that is committed.
func (o *Owner) Join(node ident.Node) {
	*o.progress(node) = progress{node: node, joining: true}
}

// Abandon gives up on a copy that was joining. It is still awaited if the catalog may have it in sync.
func (o *Owner) Abandon(node ident.Node) {
	o.progress(node).joining = false
	o.advance()
}

// Propose returns the in-sync set to ask the catalog for, if that differs from
// the current one: without the failed copies, and with those that have joined.
// Dropped copies are awaited until Follow. There is one proposal for each version.
func (o *Owner) Propose(failed func(ident.Node) bool) ([]ident.Node, bool) {
	joined := func(p progress) bool { return p.joining && p.synced >= max(o.commit, o.marker) && !failed(p.node) }
	if o.proposed != nil || !slices.ContainsFunc(o.inSync, failed) && !slices.ContainsFunc(o.awaited, joined) {
		return nil, false
	}
	o.proposed = slices.DeleteFunc(slices.Clone(o.inSync), failed)
	for _, p := range o.awaited {
		if joined(p) {
			o.proposed = append(o.proposed, p.node)
		}
	}
	return o.proposed, true
}

// Acknowledge records that a copy has matched and synced the log up to a position.
func (o *Owner) Acknowledge(node ident.Node, synced queuelog.Position) {
	if synced.Epoch == o.epoch {
		p := o.progress(node)
		p.synced = max(p.synced, synced.Index)
		o.advance()
	}
}

func (o *Owner) progress(node ident.Node) *progress {
	for i := range o.awaited {
		if o.awaited[i].node == node {
			return &o.awaited[i]
		}
	}
	o.awaited = append(o.awaited, progress{node: node})
	return &o.awaited[len(o.awaited)-1]
}

func (o *Owner) advance() {
	o.awaited = slices.DeleteFunc(o.awaited, func(p progress) bool {
		return !p.joining && !slices.Contains(o.inSync, p.node) && !slices.Contains(o.proposed, p.node)
	})
	everywhere := o.last
	for _, p := range o.awaited {
		everywhere = min(everywhere, p.synced)
	}
	if everywhere >= o.marker {
		o.commit = max(o.commit, everywhere)
	}
}

// Committed is the highest entry that every in-sync copy has synced, together
// with this epoch's marker. Only such entries may be confirmed.
func (o *Owner) Committed() queuelog.Index { return o.commit }

// SetReplicated says whether entries from now on take effect only once they are committed.
func (o *Owner) SetReplicated(replicated bool) { o.taken, o.replicated = o.Final(), replicated }

// Final is the highest entry that may take effect. A queue that has only one
// copy need not wait for its disk: what a crash takes, no other copy has seen.
func (o *Owner) Final() queuelog.Index {
	if o.replicated {
		return max(o.commit, o.taken)
	}
	return o.last
}
