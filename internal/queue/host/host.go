// Package host runs this node's queue copies. For each queue that it owns it
// drives a queue.Queue, a replica.Owner and a store.Copy, on behalf of the
// couriers of all nodes. For the others it follows their owners. A queue that
// nobody has used is only a record in the catalog.
package host

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/store"
)

// Options configure a Host.
type Options struct {
	Node      ident.Node
	Catalog   *catalog.Catalog
	Consensus *consensus.Consensus
	Store     *store.Store
	// Outboxes returns what makes the outboxes of a shard.
	Outboxes func(shard int) func(*catalog.Queue, Source) Outbox
	// Abandoned is called on a shard, and deletes a partitioned queue if all of its parts meet some conditions.
	Abandoned func(shard int, first *catalog.Queue, conditions rpc.Conditions)
	// Spools returns those of a shard.
	Spools func(shard int) Spools
	Log    *slog.Logger
	// DropAfter is how long a copy may make no progress and stay in sync.
	DropAfter time.Duration
	// LostAfter is how long a node may be silent before it counts as lost.
	LostAfter time.Duration
	// MoveRate is the bytes a second that this node sends for moves, or 0 for any number.
	MoveRate int64
	// LinkBacklog bounds what all queues together have waiting on the link to one node.
	LinkBacklog int
}

// Host belongs to the main loop. It has what the node's queues share, and a shard for each loop.
type Host struct {
	Options
	main   *loop.Loop
	shards []*shard
	// boot is 0 while the node has none, and then nothing is led or deleted.
	boot      ident.Boot
	begunAt   time.Time
	failovers int

	// These are bounds of the whole node, which any shard may use.
	catchUps catchUps
	// own is this node's loads, and loads has those of each that has had a link.
	own   *loads
	loads map[ident.Node]*loads
}

// loads is what all shards have to do with one node.
type loads struct {
	// lightBytes is what it has been given since its disk fell behind.
	lightBytes atomic.Int64
	// fetches counts those that it has yet to answer.
	fetches atomic.Int64
	bulk    bulkCredit
}

// New makes a Host, which serves nothing until Begin.
func New(l *loop.Loop, options Options) *Host {
	h := &Host{Options: options, main: l, loads: map[ident.Node]*loads{}}
	h.own = h.loadsOf(h.Node)
	for number, each := range l.Shards() {
		h.shards = append(h.shards, newShard(h, each, number))
	}
	h.Store.Start(h)
	return h
}

func (h *Host) loadsOf(node ident.Node) *loads {
	if h.loads[node] == nil {
		h.loads[node] = &loads{}
	}
	return h.loads[node]
}

func (h *Host) shardOf(id ident.Queue) *shard {
	return h.shards[loop.ShardOf(id.Target(), len(h.shards))]
}

// Couriers is the handler of the links that couriers dial.
func (h *Host) Couriers() *peer.Sharded {
	return h.handler(rpc.RequestConcerns, func(s *shard) peer.Handler { return couriers{s} })
}

// Backups is the handler of the links that this node dials to keep its queues' other copies.
func (h *Host) Backups() *peer.Sharded {
	return h.handler(rpc.ConcernsOne, func(s *shard) peer.Handler { return backups{s} })
}

// Owners is the handler of the links that the owners of queues dial.
func (h *Host) Owners() *peer.Sharded {
	return h.handler(rpc.ConcernsOne, func(s *shard) peer.Handler { return owners{s} })
}

func (h *Host) handler(concerns func([]byte) (ident.Queue, bool), of func(*shard) peer.Handler) *peer.Sharded {
	sharded := &peer.Sharded{Loops: h.main.Shards(), Concerns: concerns}
	for _, s := range h.shards {
		sharded.Handlers = append(sharded.Handlers, of(s))
	}
	return sharded
}

// Begin starts a boot. The catalog is now known to be current, so the copies
// that it does not assign here can go.
func (h *Host) Begin(boot ident.Boot) {
	h.boot, h.begunAt = boot, h.main.Now()
	for _, s := range h.shards {
		clear(s.offered)
		for _, m := range s.menders {
			m.leaving = false // the last boot's commands have ended
		}
	}
	h.Store.Reported()
	for _, id := range h.Store.Queues() {
		switch s := h.shardOf(id); {
		case id >= store.FirstSetAside, id.IsSpool() && h.Catalog.Issued(id.Target()):
		case h.Catalog.Issued(id):
			s.review(id)
		default:
			messages := h.Store.Copy(id).Held().Len()
			s.lostMessages += messages
			h.Log.Error("the data directory has messages of a queue that the catalog never had; they are set aside, and not served",
				"queue_id", uint64(id), "messages", messages, "new_id", uint64(h.Store.SetAside(id)))
		}
	}
	for _, s := range h.shards {
		for _, id := range keys(s.followers) {
			s.followers[id].review()
		}
	}
	for _, record := range h.Catalog.Queues() {
		s := h.shardOf(record.ID)
		if !record.Persisted && h.leads(record) {
			s.countLoss(record, 0)
		}
		s.review(record.ID)
	}
	for _, s := range h.shards {
		s.reviewSessions()
	}
}

// Recovered comes before the first Begin in a cluster that has been recovered. Its catalog may
// have forgotten that a queue came here, and then this copy could be the only one.
func (h *Host) Recovered() {
	for _, id := range h.Store.Queues() {
		record, messages := h.Catalog.Queue(id), h.Store.Copy(id).Held().Len()
		if record != nil && !slices.Contains(record.Keepers(), h.Node) && messages > 0 {
			h.logAbout(record).Error("the recovered catalog does not know of this node's copy of a queue; its messages are set aside, and not served",
				"messages", messages, "new_id", uint64(h.Store.SetAside(id)))
		}
	}
}

// End ends the boot: the node leads nothing any more.
func (h *Host) End() {
	h.boot = 0
	for _, s := range h.shards {
		s.end()
	}
}

// Close ends the boot, records exactly what has been delivered, and calls done once all is on disk.
func (h *Host) Close(done func()) {
	for _, s := range h.shards {
		for _, id := range keys(s.owners) {
			s.owners[id].marks.lower()
		}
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
		id := cmp.Or(change.Old, change.New).ID
		if old, record := change.Old, change.New; old != nil && record != nil && record.Owner == h.Node && (old.Owner != h.Node || record.Persisted && record.Timeline != old.Timeline) {
			h.logSuccession(old, record)
		}
		h.shardOf(id).review(id)
	}
	members := len(changes.Members) > 0
	if members {
		h.reviewReplicated()
	}
	for _, s := range h.shards {
		if s.followBindings(changes); members {
			s.wake.Schedule()
		}
		if members || len(changes.Queues) > 0 && s.hasEarlyRequests() {
			s.reviewSessions()
		}
	}
}

func (h *Host) logSuccession(old, record *catalog.Queue) {
	level, text := slog.LevelWarn, "a queue has failed over"
	if record.Timeline == record.Epoch {
		if text = "a queue has been promoted, and may have lost messages"; len(record.Gaps) == 0 {
			h.shardOf(record.ID).countLoss(record, 0)
		}
	} else if old.Successor == h.Node {
		level, text = slog.LevelInfo, "a queue has been handed over"
	} else {
		h.failovers++
	}
	h.logAbout(record).Log(context.Background(), level, text, "from", h.Catalog.Name(old.Owner), "to", h.Catalog.Name(h.Node), "epoch", uint64(record.Epoch))
}

func (h *Host) logAbout(record *catalog.Queue) *slog.Logger {
	return h.Log.With(record.LogNames()...)
}

func (h *Host) names(nodes []ident.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, h.Catalog.Name(node))
	}
	return names
}

// Failovers counts the queues that this node has taken over from a failed owner.
func (h *Host) Failovers() int { return h.failovers }

func (h *Host) reviewReplicated() {
	for _, record := range h.Catalog.QueuesWhere(func(q *catalog.Queue) bool {
		return (q.Replicated() || len(q.Gaps) > 0) && slices.Contains(q.Copies, h.Node)
	}) {
		h.shardOf(record.ID).review(record.ID)
	}
}

func (h *Host) leads(record *catalog.Queue) bool {
	return record.Owner == h.Node && record.Boot == h.boot
}

// Synced implements store.Observer.
func (h *Host) Synced(id ident.Queue) {
	s := h.shardOf(id)
	if f := s.followers[id]; f != nil {
		f.acknowledge()
	}
	s.readable(id)
}

// Readable implements store.Observer.
func (h *Host) Readable(id ident.Queue) { h.shardOf(id).readable(id) }

// Damaged implements store.Observer.
func (h *Host) Damaged(id ident.Queue) { h.shardOf(id).damaged(id) }

// PressureChanged implements store.Observer.
func (h *Host) PressureChanged(pressure store.Pressure) {
	if pressure == store.DiskLow {
		h.Log.Warn("free disk space is below the limit; publishes to this node's queues wait", "free_bytes", h.Store.DiskFree())
	}
	if pressure == store.Relaxed {
		h.own.lightBytes.Store(0)
	}
	for _, s := range h.shards {
		s.followPressure()
	}
}
