package catalog

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// The arguments of a partitioned queue. Each has a policy key without the "x-".
const (
	ArgumentPartitions      = "x-partitions"
	ArgumentPartitionHeader = "x-partition-header"
)

// MaxParts bounds a queue's parts, since each of its consumers subscribes to all of them.
const MaxParts = 256

// PartsProtocol is the Protocol that brought parts.
const PartsProtocol = 2

// Part is a record's place in a partitioned queue. Each part is a record with an id, an owner and copies of its own, and all
// have the same Definition. The first stands for the whole queue: the name and the bindings lead to it.
type Part struct {
	First ident.Queue `json:"first"`
	// Number counts from 1.
	Number int `json:"number"`
	// Of is how many parts the queue had once this one was made. Cleared and Fenced are such counts too, and are explained in raise.go.
	Of      int `json:"of"`
	Cleared int `json:"cleared"`
	Fenced  int `json:"fenced,omitempty"`
	// Waits says that the part delivers nothing yet, since older ones may have earlier messages with its keys.
	Waits bool `json:"waits,omitempty"`

	// Only the first part has the rest. All lists the parts in order.
	All []ident.Queue `json:"all,omitempty"`
	// Raising is set while any of them Waits.
	Raising  bool         `json:"raising,omitempty"`
	Switched []ident.Node `json:"switched,omitempty"`
}

// Partitioning is what it takes to choose a message's part.
type Partitioning struct {
	Parts []ident.Queue
	// Header has a message's key, unless it is nil.
	Header []byte
	// Duplicates is the header for de-duplication, or nil. A message without a key goes by that, so that its duplicates meet it.
	Duplicates []byte
}

// First is the id that stands for the whole queue.
func (q *Queue) First() ident.Queue {
	if q.Part == nil {
		return q.ID
	}
	return q.Part.First
}

// IsFirst is false only for the further parts of a partitioned queue.
func (q *Queue) IsFirst() bool { return q.First() == q.ID }

// PartNumber is 0 unless the queue is partitioned.
func (q *Queue) PartNumber() int {
	if q.Part == nil {
		return 0
	}
	return q.Part.Number
}

// LogNames are the keys and values by which a log names the queue, or its part.
func (q *Queue) LogNames() []any {
	if q.Part == nil {
		return []any{"vhost", q.Vhost, "queue", q.Name}
	}
	return []any{"vhost", q.Vhost, "queue", q.Name, "part", q.Part.Number}
}

// Waits is that of its Part.
func (q *Queue) Waits() bool { return q.Part != nil && q.Part.Waits }

// Partitioning returns that of a first part, and nil for any other record. It is read-only.
func (c *Catalog) Partitioning(first ident.Queue) *Partitioning {
	if len(c.partitioned) == 0 {
		return nil
	}
	return c.partitioned[first]
}

// PartitionedQueues lists their first parts, by id.
func (c *Catalog) PartitionedQueues() (firsts []*Queue) {
	for _, p := range byKey(c.partitioned) {
		firsts = append(firsts, c.queues[p.Parts[0]])
	}
	return firsts
}

// Parts lists all parts of some queues, in order. A queue that is not partitioned, or has been deleted, is its own only part.
func (c *Catalog) Parts(queues ...*Queue) []*Queue {
	parts := make([]*Queue, 0, len(queues))
	for _, queue := range queues {
		if queue.Part == nil || c.partitioned[queue.Part.First] == nil {
			parts = append(parts, queue)
			continue
		}
		for _, id := range c.partitioned[queue.Part.First].Parts {
			parts = append(parts, c.queues[id])
		}
	}
	return parts
}

// PartsOwned counts the parts of a queue that each node owns.
func (c *Catalog) PartsOwned(queue *Queue) map[ident.Node]int {
	owned := map[ident.Node]int{}
	for _, part := range c.Parts(queue) {
		owned[part.Owner]++
	}
	return owned
}

// indexParts follows a new version of a first part.
func (c *Catalog) indexParts(first *Queue) {
	header, set := first.Arguments.Get(ArgumentPartitionHeader)
	if !set {
		header, _ = first.Applied.Table().Get("partition-header")
	}
	p := &Partitioning{Parts: first.Part.All, Header: header.Data}
	if d := first.Settings().Deduplication; d != nil {
		p.Duplicates = []byte(d.Header)
	}
	c.partitioned[first.ID] = p
	if delete(c.raising, first.ID); first.Part.Raising {
		c.raising[first.ID] = first
	}
}

// wantedParts is the higher of what the queue's argument and its policy ask for.
func (q *Queue) wantedParts() int {
	if q.IsExclusive() || q.Internal() || q.IsSetAside() || q.IsStream() {
		return 1
	}
	byPolicy := (&Arguments{Table: q.Applied.Table()}).Integer("partitions", 1, 1, MaxParts)
	return max(min(q.Partitions, MaxParts), int(byPolicy))
}

// addParts gives a queue the parts that it lacks, and returns their number. If it has been in use, that is a raise.
func (c *Catalog) addParts(first *Queue, inUse bool, avoid []ident.Node) (added int) {
	wanted, place := first.wantedParts(), *cmp.Or(first.Part, &Part{First: first.ID, Number: 1, Of: 1, Cleared: 1, All: []ident.Queue{first.ID}})
	if added = wanted - len(place.All); added <= 0 || len(c.Candidates()) == 0 {
		return 0
	}
	owned := c.PartsOwned(first)
	for place.All = slices.Clone(place.All); len(place.All) < wanted; {
		candidates := c.Candidates(avoid...)
		owner := placement.PartOwner(candidates, owned)
		part := &Queue{Definition: first.Definition, OwnFactor: first.OwnFactor, OwnMinCopies: first.OwnMinCopies, Version: 1, Created: c.index}
		part.Applied, part.Part = first.Applied, &Part{First: first.ID, Number: len(place.All) + 1, Of: wanted, Cleared: wanted, Waits: inUse}
		c.place(part, owner, candidates)
		c.putQueue(part)
		place.All, owned[owner] = append(place.All, part.ID), owned[owner]+1
	}
	if place.Raising, place.Switched = inUse, nil; !inUse {
		place.Of, place.Cleared = wanted, wanted
	}
	c.changeQueue(first, func(q *Queue) { q.Part, q.Pinned = &place, q.Pinned && inUse })
	return added
}

// changePart replaces a record's Part with a changed copy.
func (c *Catalog) changePart(id ident.Queue, change func(*Part)) {
	c.changeQueue(c.queues[id], func(q *Queue) {
		q.Part = new(*q.Part)
		change(q.Part)
	})
}

// replacePart is for a part of a queue that is not durable, once it has gone with its nodes. It begins again on another
// node, empty, so that the other parts go on. It reports false if none of those is up, or no node can take it.
func (c *Catalog) replacePart(part *Queue, candidates []placement.Candidate) bool {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(candidate placement.Candidate) bool { return slices.Contains(part.Keepers(), candidate.Node) })
	if part.Part == nil || len(candidates) == 0 || !slices.ContainsFunc(c.Parts(part), func(other *Queue) bool { return !c.Down(other) }) {
		return false
	}
	c.changeQueue(part, func(q *Queue) { c.beginEmpty(q, placement.PartOwner(candidates, c.PartsOwned(part))) })
	return true
}
