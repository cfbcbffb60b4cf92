package host

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// Depth is a queue's counts at its owner.
type Depth struct {
	Queue ident.Queue `json:"queue"`
	// First and Part are set for a part of a partitioned queue.
	First          ident.Queue `json:"first,omitempty"`
	Part           int         `json:"part,omitempty"`
	Ready          int         `json:"ready,omitempty"`
	Unacknowledged int         `json:"unacknowledged,omitempty"`
	Consumers      int         `json:"consumers,omitempty"`
	// Damaged messages wait for another copy, or for the device.
	Damaged int `json:"damaged,omitempty"`
	// Bytes is about what the live messages take to store.
	Bytes int64 `json:"bytes,omitempty"`
	// The rates are how fast Ready and Unacknowledged change, each second.
	ReadyRate          float64 `json:"ready_rate,omitempty"`
	UnacknowledgedRate float64 `json:"unacknowledged_rate,omitempty"`
	ConsumerCapacity   float64 `json:"consumer_capacity,omitempty"`
	HeadTimestamp      uint64  `json:"head_timestamp,omitempty"`
	// A stream has the offsets from FirstOffset up to, and without, NextOffset.
	FirstOffset uint64 `json:"first_offset,omitempty"`
	NextOffset  uint64 `json:"next_offset,omitempty"`
	// Active is the single active consumer, if the queue has one.
	Active *Subscriber `json:"active,omitempty"`
	// Lags has the other copies that the owner is sending to.
	Lags []Lag `json:"lags,omitempty"`
}

// Subscriber names a consumer by its node and its subscription there. For a part, the consumer's rank stands for that.
type Subscriber struct {
	Node         ident.Node `json:"node"`
	Subscription uint64     `json:"subscription"`
}

// Lag is how many messages a copy lacks, and how many its repair has copied so far.
type Lag struct {
	Node     ident.Node `json:"node"`
	Messages int        `json:"messages,omitempty"`
	Copied   int        `json:"copied,omitempty"`
}

// Depth returns a queue's counts, if this node leads it.
func (h *Host) Depth(record *catalog.Queue) (Depth, bool) {
	depth := Depth{Queue: record.ID}
	if !h.leads(record) {
		return depth, false
	}
	if record.Part != nil {
		depth.First, depth.Part = record.Part.First, record.Part.Number
	}
	o := h.shardOf(record.ID).owners[record.ID]
	if o != nil && o.queue != nil {
		depth.Ready, depth.Unacknowledged, depth.Consumers = o.queue.Ready(), o.queue.Unacknowledged(), o.queue.Consumers()
		depth.Damaged = o.damage.count()
		depth.ReadyRate, depth.UnacknowledgedRate = o.ready.Read(h.main.Now()).Rate, o.held.Read(h.main.Now()).Rate
		depth.ConsumerCapacity, depth.HeadTimestamp = o.queue.ConsumerCapacity(h.main.Now()), o.queue.HeadTimestamp()
		if active := o.queue.Active(); active != nil && o.part != nil {
			depth.Active = &Subscriber{active.Node, active.Rank}
		} else if active != nil {
			depth.Active = &Subscriber{active.Node, active.ID}
		}
	} else if stored, found := h.Stored(record.ID); found {
		depth.Ready = stored.Messages
	}
	if h.Store.Has(record.ID) {
		stored := h.Store.Copy(record.ID)
		if depth.Bytes = stored.Size(); record.IsStream() {
			depth.FirstOffset, depth.NextOffset = uint64(stored.End()), uint64(stored.End())
			if live := stored.Held(); live.Len() > 0 {
				depth.FirstOffset, depth.NextOffset = uint64(live.First()), uint64(live.Ranges()[live.Runs()-1].End)
			}
		}
	}
	if o != nil {
		for _, b := range o.replication.backups {
			if b.phase == filling || b.phase == streaming {
				depth.Lags = append(depth.Lags, b.lag())
			}
		}
	}
	return depth, true
}

func (b *backup) lag() Lag {
	lag := Lag{Node: b.node, Copied: b.copied}
	if b.phase == filling {
		for ids := range b.missing {
			lag.Messages += ids.Len()
		}
	}
	for entry := range b.owner.copy.Pending() {
		if entry.Index > b.acked {
			lag.Messages += entry.Count()
		}
	}
	return lag
}

// Stored is what a node has of a queue, whether it leads it or not.
type Stored struct {
	Last     queuelog.Position `json:"last"`
	Partial  bool              `json:"partial,omitempty"`
	Messages int               `json:"messages"`
	// Reach counts the messages that the copy has ever had.
	Reach int `json:"reach"`
}

// Stored describes this node's copy of a queue, as if all its entries were committed.
func (h *Host) Stored(id ident.Queue) (Stored, bool) {
	if !h.Store.Has(id) {
		return Stored{}, false
	}
	stored := h.Store.Copy(id)
	live, extent := stored.Held(), stored.Extent()
	extent.AddAll(live)
	live.RemoveAll(new(stored.Uncommitted()))
	return Stored{Last: stored.Last(), Partial: stored.Log().Partial, Messages: live.Len(), Reach: extent.Len()}, true
}

// Tracking returns the offsets and publishing ids that a stream remembers by name, if this node leads it.
func (h *Host) Tracking(record *catalog.Queue) (offsets, sequences map[string]uint64, led bool) {
	if _, led = h.Depth(record); !led {
		return nil, nil, false
	}
	state := &queuelog.Stream{}
	if h.Store.Has(record.ID) {
		state = streamState(h.Store.Copy(record.ID))
	}
	return state.Offsets.Map(), state.Sequences.Map(), true
}

// StreamEnd is the offset after the last message in this node's copy of a stream, or 0 if it has none.
func (h *Host) StreamEnd(id ident.Queue) uint64 {
	if !h.Store.Has(id) {
		return 0
	}
	return uint64(h.Store.Copy(id).End())
}
