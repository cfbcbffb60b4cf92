// Package holding keeps publishes on this node's disk while their queue cannot take them, and forwards them when it can.
//
// The publishes for one queue are a spool: a log in the store that no catalog record names, so it needs no majority.
// Each message in it is stamped. So any node may keep a copy and forward that too, and the queue takes the message once.
package holding

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/store"
)

const (
	// diskShare says that spools may take one part in so many of the room which the disk would have without them.
	diskShare = 4
	// announceAfter gathers the changes that the catalog is told of.
	announceAfter = 20 * time.Millisecond
)

// Options configure a Holder.
type Options struct {
	Node      ident.Node
	Catalog   *catalog.Catalog
	Consensus *consensus.Consensus
	Store     *store.Store
	Random    *rand.Rand
	Log       *slog.Logger
}

// Holder belongs to the main loop.
type Holder struct {
	Options
	// Shards has one for each of the node's.
	Shards []*Shard
	// running is set during a boot. Only then is anything sent or deleted.
	running bool
	// bytes is about what all spools take.
	bytes      atomic.Int64
	announcer  *loop.Timer
	announcing bool
}

// New makes a Holder. Each of its shards needs its Courier.
func New(l *loop.Loop, options Options) *Holder {
	h := &Holder{Options: options}
	h.announcer = l.NewTimer(h.announce)
	for _, each := range l.Shards() {
		h.Shards = append(h.Shards, newShard(h, each))
	}
	return h
}

func (h *Holder) shardOf(target ident.Queue) *Shard {
	return h.Shards[loop.ShardOf(target, len(h.Shards))]
}

// Begin starts a boot, and opens the spools that are on the disk.
func (h *Holder) Begin() {
	h.running, h.announcing = true, false
	for _, id := range h.Store.Queues() {
		if id.IsSpool() {
			h.shardOf(id.Target()).open(id.Target())
		}
	}
	for _, s := range h.Shards {
		s.wakeAll()
	}
	h.announce()
}

// End ends the boot. Whatever waits for room is written all the same, since its publishers have gone.
func (h *Holder) End() {
	h.running = false
	for _, s := range h.Shards {
		for _, sp := range s.sorted() {
			sp.admit(true)
			sp.forward, sp.backups = nil, nil
		}
	}
}

// Update follows the catalog.
func (h *Holder) Update(changes *catalog.Changes) {
	for i := 0; i < len(changes.Queues) && h.bytes.Load() > 0; i++ {
		id := cmp.Or(changes.Queues[i].Old, changes.Queues[i].New).ID
		h.shardOf(id).Wake(id)
	}
	for i := 0; i < len(h.Shards) && len(changes.Members) > 0; i++ {
		h.Shards[i].wakeAll()
	}
}

// needed has the spools that this node has not passed on.
func (h *Holder) needed(yield func(*spool) bool) {
	for _, s := range h.Shards {
		for _, sp := range s.spools {
			if !sp.passedOn && !yield(sp) {
				return
			}
		}
	}
}

// Targets lists the queues that this node holds publishes for, in order.
func (h *Holder) Targets() (targets []ident.Queue) {
	for sp := range h.needed {
		targets = append(targets, sp.target)
	}
	slices.Sort(targets)
	return targets
}

// announce tells the catalog of the Targets, one proposal at a time.
func (h *Holder) announce() {
	if targets := h.Targets(); h.running && !h.announcing && !slices.Equal(targets, h.Catalog.Holding(h.Node)) {
		h.announcing = true
		h.Consensus.Insist(catalog.Command{Since: rpc.ExtendedProtocol, Holding: &catalog.Holding{Queues: targets}}, func(catalog.Outcome) {
			h.announcing = false
			h.announcer.Start(announceAfter + time.Duration(len(targets))*100*time.Microsecond)
		})
	}
}

// room says why the disk takes no more held messages now, or OK. Any shard may ask.
func (h *Holder) room() rpc.Outcome {
	switch pressure := h.Store.Pressure(); {
	case pressure == store.DiskLow || (diskShare-1)*h.bytes.Load() >= h.Store.Room():
		return rpc.DiskLow
	case pressure == store.Behind:
		return rpc.DiskBehind
	default:
		return rpc.OK
	}
}

func (h *Holder) draining() bool { return h.Catalog.Member(h.Node).Draining }

// Held is what a node holds for one queue.
type Held struct {
	Messages int   `json:"messages"`
	Bytes    int64 `json:"bytes"`
	// Numbers has the messages by their producers. Another node may hold some of the same.
	Numbers map[uint64][]message.Range `json:"numbers"`
}

// Held reports false if this node holds nothing for a queue.
func (h *Holder) Held(target ident.Queue) (Held, bool) {
	sp := h.shardOf(target).spools[target]
	if sp == nil || sp.passedOn || sp.copy.Live().Len() == 0 {
		return Held{}, false
	}
	held := Held{Messages: sp.copy.Live().Len(), Bytes: sp.bytes, Numbers: map[uint64][]message.Range{}}
	for _, receipt := range sp.producers().Receipts() {
		held.Numbers[receipt.Source] = slices.Clone(receipt.Taken.Ranges())
	}
	return held, true
}

// Holds reports whether any publish for a queue is held here, or waits to be.
func (h *Holder) Holds(target ident.Queue) bool {
	sp := h.shardOf(target).spools[target]
	return sp != nil && !sp.passedOn
}

// Totals counts all that this node holds, copies of other nodes' messages included.
func (h *Holder) Totals() (messages int, bytes int64) {
	for sp := range h.needed {
		messages += sp.copy.Live().Len()
	}
	return messages, h.bytes.Load()
}

// Distinct counts the messages that some nodes hold for one queue, each once.
func Distinct(all []Held) (count int) {
	byProducer, stored := map[uint64]*message.Set{}, 0
	for _, held := range all {
		stored += held.Messages
		for producer, numbers := range held.Numbers {
			if byProducer[producer] == nil {
				byProducer[producer] = &message.Set{}
			}
			byProducer[producer].AddAll(new(message.SetOf(numbers...)))
		}
	}
	for _, numbers := range byProducer {
		count += numbers.Len()
	}
	return min(count, stored) // the numbers of damaged messages stay
}

// LostMessages counts the held messages that were given up as damaged.
func (h *Holder) LostMessages() (count int) {
	for _, s := range h.Shards {
		count += s.lostMessages
	}
	return count
}
