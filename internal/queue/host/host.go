// Package host runs this node's queue copies. For each queue that it owns it
// drives a queue.Queue, a replica.Owner and a store.Copy, on behalf of the
// couriers of all nodes. For the others it follows their owners. A queue that
// nobody has used is only a record in the catalog.
package host

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/internal/storage/store"
)

// Options configure a Host.
type Options struct {
	Node      ident.Node
	Catalog   *catalog.Catalog
	Consensus *consensus.Consensus
	Store     *store.Store
	NewOutbox func(*catalog.Queue, Source) Outbox
	Log       *slog.Logger
	// DropAfter is how long a copy may make no progress and stay in sync.
	DropAfter time.Duration
	// LostAfter is how long a node may be silent before it counts as lost.
	LostAfter time.Duration
	// MoveRate is the bytes a second that this node sends for moves, or 0 for any number.
	MoveRate int64
	// LinkBacklog bounds what all queues together have waiting on the link to one node.
	LinkBacklog int
}

// Host belongs to a loop.
type Host struct {
	Options
	loop         *loop.Loop
	begunAt      time.Time
	offered      map[ident.Queue]ident.Epoch
	menders      map[ident.Queue]*mender
	outgoing     map[ident.Node][]*outgoingFetch
	incoming     map[ident.Queue][]*incomingFetch
	lostMessages int
	// boot is 0 while the node has none, and then nothing is led or deleted.
	boot                    ident.Boot
	owners                  map[ident.Queue]*owner
	sessions                map[ident.Node]*session
	followers               map[ident.Queue]*follower
	ownerLinks, backupLinks map[ident.Node]peer.Link
	attempts                uint64
	failovers               int
	// delaying has the owners of delayed exchanges' queues.
	delaying    []*owner
	delaysDue   *loop.Task
	delaysTimer *loop.Timer
	// catchUps are the copies being filled, and queued ones wait for their turn.
	catchUps, queued []*backup
	throttle         throttle

	// pressed queues wait for the store's pressure to change.
	pressed map[ident.Queue]struct{}
	// lightBytes is what each node has been given since its disk fell behind.
	lightBytes map[ident.Node]int
	watched    []*owner
	ticker     *loop.Timer
	wake       *loop.Task
	// idle queues have changed, and have yet to be looked at by care.
	idle []ident.Queue
	care *loop.Task

	// Scratch, so that the hot path does not allocate.
	request rpc.Request
	run     run
	entry   queuelog.Entry
	head    []byte
}

// New makes a Host, which serves nothing until Begin.
func New(l *loop.Loop, options Options) *Host {
	h := &Host{
		Options: options, loop: l, owners: map[ident.Queue]*owner{}, sessions: map[ident.Node]*session{},
		followers: map[ident.Queue]*follower{}, ownerLinks: map[ident.Node]peer.Link{}, backupLinks: map[ident.Node]peer.Link{},
		pressed: map[ident.Queue]struct{}{}, lightBytes: map[ident.Node]int{}, offered: map[ident.Queue]ident.Epoch{},
		menders: map[ident.Queue]*mender{}, outgoing: map[ident.Node][]*outgoingFetch{}, incoming: map[ident.Queue][]*incomingFetch{},
	}
	h.ticker, h.wake, h.care = l.NewTimer(h.tick), l.NewTask(h.wakeOwners), l.NewTask(h.giveCare)
	h.delaysDue, h.delaysTimer = l.NewTask(h.reviewDelays), l.NewTimer(h.reviewDelays)
	h.Store.Start(h)
	return h
}

// Begin starts a boot. The catalog is now known to be current, so the copies
// that it does not assign here can go.
func (h *Host) Begin(boot ident.Boot) {
	h.boot, h.begunAt = boot, h.loop.Now()
	clear(h.offered)
	for _, m := range h.menders {
		m.leaving = false // the last boot's commands have ended
	}
	h.Store.Reported()
	for _, id := range h.Store.Queues() {
		switch {
		case id >= store.FirstSetAside:
		case h.Catalog.Issued(id):
			h.review(id)
		default:
			messages := h.Store.Copy(id).Held().Len()
			h.lostMessages += messages
			h.Log.Error("the data directory has messages of a queue that the catalog never had; they are set aside, and not served",
				"queue_id", uint64(id), "messages", messages, "new_id", uint64(h.Store.SetAside(id)))
		}
	}
	for _, id := range keys(h.followers) {
		h.followers[id].review()
	}
	for _, record := range h.Catalog.Queues() {
		if !record.Persisted && h.leads(record) {
			h.countLoss(record, 0)
		}
		h.review(record.ID)
	}
	h.reviewSessions()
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
	for _, id := range keys(h.owners) {
		o := h.owners[id]
		if !o.record.Persisted && o.queue != nil {
			o.marks.raise() // transient messages stay in memory for this process's next boot
		}
		o.stepDown()
	}
	for _, f := range h.followers {
		f.version = max(f.version, 1) // the next boot asks for it again
	}
}

// Close ends the boot, records exactly what has been delivered, and calls done once all is on disk.
func (h *Host) Close(done func()) {
	for _, id := range keys(h.owners) {
		h.owners[id].marks.lower()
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
		if old, record := change.Old, change.New; old != nil && record != nil && record.Owner == h.Node && (old.Owner != h.Node || record.Persisted && record.Timeline != old.Timeline) {
			h.logSuccession(old, record)
		}
		h.review(cmp.Or(change.Old, change.New).ID)
	}
	if h.followBindings(changes); len(changes.Members) > 0 {
		h.reviewReplicated()
	}
	if len(changes.Queues) > 0 || len(changes.Members) > 0 {
		h.reviewSessions()
	}
}

func (h *Host) logSuccession(old, record *catalog.Queue) {
	level, text := slog.LevelWarn, "a queue has failed over"
	if record.Timeline == record.Epoch {
		if text = "a queue has been promoted, and may have lost messages"; len(record.Gaps) == 0 {
			h.countLoss(record, 0)
		}
	} else if old.Successor == h.Node {
		level, text = slog.LevelInfo, "a queue has been handed over"
	} else {
		h.failovers++
	}
	h.logAbout(record).Log(context.Background(), level, text, "from", h.Catalog.Name(old.Owner), "to", h.Catalog.Name(h.Node), "epoch", uint64(record.Epoch))
}

func (h *Host) logAbout(record *catalog.Queue) *slog.Logger {
	return h.Log.With("vhost", record.Vhost, "queue", record.Name)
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
		h.review(record.ID)
	}
	h.Wake()
}

// review brings one queue in line with its current record.
func (h *Host) review(id ident.Queue) {
	record := h.Catalog.Queue(id)
	switch o := h.owners[id]; {
	case o == nil:
	case record == nil || record.Epoch != o.record.Epoch || !h.leads(record):
		o.stepDown()
	case record.Version != o.record.Version:
		o.follow(record)
	}
	if f := h.followers[id]; f != nil {
		f.review()
	}
	if record == nil || !slices.Contains(record.Copies, h.Node) {
		if record == nil || !record.Awaits(h.Node) {
			h.drop(id)
		}
	} else if len(record.InSync) == 0 {
		h.offer(record)
	} else {
		h.considerCare(record)
	}
}

func (h *Host) drop(id ident.Queue) {
	h.Store.Drop(id)
	h.forgetDamage(id)
}

// forgetDamage is for a copy that has gone. Those who were fetching from it will ask again.
func (h *Host) forgetDamage(id ident.Queue) {
	if m := h.menders[id]; m != nil {
		m.timer.Stop()
		delete(h.menders, id)
	}
	delete(h.incoming, id)
}

func (h *Host) leads(record *catalog.Queue) bool {
	return record.Owner == h.Node && record.Boot == h.boot
}

// Synced implements store.Observer.
func (h *Host) Synced(id ident.Queue) {
	if f := h.followers[id]; f != nil {
		f.acknowledge()
	}
	h.Readable(id)
}

// Readable implements store.Observer.
func (h *Host) Readable(id ident.Queue) {
	if len(h.incoming) > 0 {
		h.answerFetches(id)
	}
	if o := h.owners[id]; o != nil {
		o.flush.Schedule()
	}
}

// PressureChanged implements store.Observer.
func (h *Host) PressureChanged(pressure store.Pressure) {
	if pressure == store.DiskLow {
		h.Log.Warn("free disk space is below the limit; publishes to this node's queues wait", "free_bytes", h.Store.DiskFree())
	}
	if pressure == store.Relaxed {
		delete(h.lightBytes, h.Node)
	}
	for _, id := range keys(h.pressed) {
		h.Readable(id)
		if f := h.followers[id]; f != nil && f.toldBehind {
			f.sendAck()
		}
	}
	maps.DeleteFunc(h.pressed, func(id ident.Queue, _ struct{}) bool { return h.followers[id] == nil || !h.followers[id].toldBehind })
}

// keys gives maps an order, so that a simulation repeats.
func keys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
