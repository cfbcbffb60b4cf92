package host

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A shard runs the copies of the queues that belong to one loop.
type shard struct {
	*Host
	loop      *loop.Loop
	Consensus consensus.Proxy
	number    int
	newOutbox func(*catalog.Queue, Source) Outbox
	spools    Spools

	owners                  map[ident.Queue]*owner
	sessions                map[ident.Node]*session
	reads                   map[ident.Queue]*reads
	followers               map[ident.Queue]*follower
	ownerLinks, backupLinks map[ident.Node]peer.Link
	attempts                uint64

	offered      map[ident.Queue]ident.Epoch
	menders      map[ident.Queue]*mender
	outgoing     map[ident.Node][]*outgoingFetch
	incoming     map[ident.Queue][]*incomingFetch
	fetchTimer   *loop.Timer
	lostMessages int

	// delaying has the owners of delayed exchanges' queues.
	delaying    []*owner
	delaysDue   *loop.Task
	delaysTimer *loop.Timer
	// pressed queues wait for the store's pressure to change.
	pressed map[ident.Queue]struct{}
	watched []*owner
	ticker  *loop.Timer
	wake    *loop.Task
	// idle queues have changed, and have yet to be looked at by care.
	idle []ident.Queue
	care *loop.Task

	// Scratch, so that the hot path does not allocate.
	request rpc.Request
	run     run
	entry   queuelog.Entry
	head    []byte
}

func newShard(host *Host, l *loop.Loop, number int) *shard {
	h := &shard{
		Host: host, loop: l, number: number, Consensus: host.Consensus.On(l), newOutbox: host.Outboxes(number), spools: host.Spools(number),
		owners: map[ident.Queue]*owner{}, sessions: map[ident.Node]*session{}, reads: map[ident.Queue]*reads{},
		followers: map[ident.Queue]*follower{}, ownerLinks: map[ident.Node]peer.Link{}, backupLinks: map[ident.Node]peer.Link{},
		pressed: map[ident.Queue]struct{}{}, offered: map[ident.Queue]ident.Epoch{},
		menders: map[ident.Queue]*mender{}, outgoing: map[ident.Node][]*outgoingFetch{}, incoming: map[ident.Queue][]*incomingFetch{},
	}
	h.ticker, h.wake, h.care = l.NewTimer(h.tick), l.NewTask(h.wakeOwners), l.NewTask(h.giveCare)
	h.delaysDue, h.delaysTimer = l.NewTask(h.reviewDelays), l.NewTimer(h.reviewDelays)
	h.fetchTimer = l.NewTimer(h.retryFetches)
	return h
}

// review brings one queue in line with its current record.
func (h *shard) review(id ident.Queue) {
	record := h.Catalog.Queue(id)
	h.wakeReads(id)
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

func (h *shard) drop(id ident.Queue) {
	h.Store.Drop(id)
	h.forgetDamage(id)
}

// forgetDamage is for a copy that has gone. Those who were fetching from it will ask again.
func (h *shard) forgetDamage(id ident.Queue) {
	if m := h.menders[id]; m != nil {
		m.timer.Stop()
		delete(h.menders, id)
	}
	delete(h.incoming, id)
}

func (h *shard) readable(id ident.Queue) {
	if h.wakeReads(id); id.IsSpool() {
		h.spools.Wake(id.Target())
	}
	if len(h.incoming) > 0 {
		h.answerFetches(id)
	}
	if o := h.owners[id]; o != nil {
		o.flush.Schedule()
	}
}

func (h *shard) followPressure() {
	for _, id := range keys(h.pressed) {
		h.readable(id)
		if f := h.followers[id]; f != nil && f.toldBehind {
			f.sendAck()
		}
	}
	maps.DeleteFunc(h.pressed, func(id ident.Queue, _ struct{}) bool { return h.followers[id] == nil || !h.followers[id].toldBehind })
}

func (h *shard) end() {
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

// keys gives maps an order, so that a simulation repeats.
func keys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
