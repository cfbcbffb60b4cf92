// Package host runs this node's queue copies. For each queue in use it drives
// a queue.Queue, a replica.Owner and a store.Copy, on behalf of the couriers of
// all nodes. A queue that nobody has used is only a record in the catalog.
package host

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/loop"
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/store"
)

// Options configure a Host.
type Options struct {
	Node      ident.Node
	Catalog   *catalog.Catalog
	Consensus *consensus.Consensus
	Store     *store.Store
	Log       *slog.Logger
}

// Host belongs to a loop.
type Host struct {
	Options
	loop *loop.Loop
	// boot is 0 while the node has none, and then nothing is led or deleted.
	boot     ident.Boot
	owners   map[ident.Queue]*owner
	sessions map[ident.Node]*session
	paused   []*attachment

	// Scratch, so that the hot path does not allocate.
	request protocol.Request
	run     run
	head    []byte
}

// New makes a Host, which serves nothing until Begin.
func New(l *loop.Loop, options Options) *Host {
	h := &Host{Options: options, loop: l, owners: map[ident.Queue]*owner{}, sessions: map[ident.Node]*session{}}
	h.Store.Start(h)
	return h
}

// Begin starts a boot. The catalog is now known to be current, so the copies
// that it does not assign here can go.
func (h *Host) Begin(boot ident.Boot) {
	h.boot = boot
	for _, id := range h.Store.Queues() {
		switch {
		case id >= store.FirstSetAside:
		case h.Catalog.Issued(id):
			h.review(id)
		default:
			messages := h.Store.Copy(id).Live().Len()
			h.Log.Error("the data directory has messages of a queue that the catalog never had; they are set aside, and not served",
				"queue_id", uint64(id), "messages", messages, "new_id", uint64(h.Store.SetAside(id)))
		}
	}
	h.reviewSessions()
}

// End ends the boot: the node leads nothing any more.
func (h *Host) End() {
	h.boot = 0
	for _, id := range keys(h.owners) {
		h.owners[id].stepDown()
	}
}

// Close ends the boot, records exactly what has been delivered, and calls done once all is on disk.
func (h *Host) Close(done func()) {
	for _, id := range keys(h.owners) {
		h.owners[id].markExactly()
	}
	h.End()
	h.Store.Flush(done)
}

// Update follows the catalog.
func (h *Host) Update(changes *catalog.Changes) {
	if h.boot == 0 {
		return
	}
	for _, change := range changes.Queues {
		if change.Old != nil {
			h.review(change.Old.ID)
		}
	}
	if len(changes.Queues) > 0 || len(changes.Members) > 0 {
		h.reviewSessions()
	}
}

// review brings one queue in line with its current record.
func (h *Host) review(id ident.Queue) {
	record := h.Catalog.Queue(id)
	if o := h.owners[id]; o != nil && (record == nil || record.Epoch != o.record.Epoch) {
		o.stepDown()
	}
	if record == nil || !slices.Contains(record.Copies, h.Node) {
		h.Store.Drop(id)
	}
}

func (h *Host) leads(record *catalog.Queue) bool {
	return record.Owner == h.Node && record.Boot == h.boot
}

// Synced implements store.Observer.
func (h *Host) Synced(id ident.Queue) { h.Readable(id) }

// Readable implements store.Observer.
func (h *Host) Readable(id ident.Queue) {
	if o := h.owners[id]; o != nil {
		o.flush.Schedule()
	}
}

// PressureChanged implements store.Observer.
func (h *Host) PressureChanged(pressure store.Pressure) {
	if pressure == store.DiskLow {
		h.Log.Warn("free disk space is below the limit; publishes to this node's queues wait", "free_bytes", h.Store.DiskFree())
	}
	for _, a := range h.paused {
		a.resume()
	}
	h.paused = nil
}

// Depth is a queue's counts at its owner.
type Depth struct {
	Queue          ident.Queue `json:"queue"`
	Ready          int         `json:"ready,omitempty"`
	Unacknowledged int         `json:"unacknowledged,omitempty"`
	Consumers      int         `json:"consumers,omitempty"`
}

// Depth returns a queue's counts, if this node leads it.
func (h *Host) Depth(record *catalog.Queue) (Depth, bool) {
	depth := Depth{Queue: record.ID}
	if o := h.owners[record.ID]; o != nil {
		depth.Ready, depth.Unacknowledged, depth.Consumers = o.queue.Ready(), o.queue.Unacknowledged(), len(o.queue.Consumers())
	} else if h.Store.Has(record.ID) {
		depth.Ready = h.Store.Copy(record.ID).Live().Len()
	}
	return depth, h.leads(record)
}

// keys gives maps an order, so that a simulation repeats.
func keys[K ident.Queue | ident.Node, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
