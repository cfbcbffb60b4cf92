// Package catalog is the state that Raft replicates: members, users, vhosts,
// policies, exchanges, bindings and queue records. It is a pure state machine.
//
// Records never change once they are in the catalog: a change replaces one. So
// a caller may keep a record, and a snapshot may be encoded on another goroutine.
package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// Protocol is the version of the commands and snapshots of this build.
const Protocol = 2

// Catalog is the cluster's state as of one Index.
type Catalog struct {
	index     Index
	lastBoot  ident.Boot
	lastQueue ident.Queue
	// Each recovery has skipped the RecoveryGap ids that follow one of unissued.
	unissued []ident.Queue
	members  []*Member // in order of joining
	// sequences has the number of each member's last command in its current boot.
	sequences  map[ident.Node]uint64
	users      map[string]*User
	vhosts     map[string]*Vhost
	queues     map[ident.Queue]*Queue
	parameters map[string]*Parameter
	allotments map[Quota]*Allotment
	holdings   map[ident.Node][]ident.Queue

	// The rest is derived.
	byID       map[ident.Node]*Member
	spoken     int
	holders    int
	moving     map[ident.Queue]*Queue
	sweeping   map[*Vhost]struct{}
	loads      map[ident.Node]*load
	replicated map[ident.Queue]*Queue
	exclusive  map[Connection]map[ident.Queue]struct{}
	// These go by the ids of first parts.
	partitioned map[ident.Queue]*Partitioning
	raising     map[ident.Queue]*Queue

	changes Changes
}

type load struct {
	owned, copies int
	// shared counts the copies that each node has of this one's queues.
	shared map[ident.Node]int
}

// Changes says what has happened since they were last taken, in order.
type Changes struct {
	Members  []MemberChange
	Queues   []QueueChange
	Bindings []BindingChange
	// Policies says that one has been set or deleted, or has reached more queues.
	Policies bool
	// Quotas are those whose shares have changed.
	Quotas []Quota
	// Access says that a user, a permission or a limit has changed, or that a vhost has gone.
	Access bool
}

// MemberChange has a nil Old for a new member.
type MemberChange struct{ Old, New *Member }

// QueueChange has a nil Old for a new queue, and a nil New for a deleted one.
type QueueChange struct {
	Old, New *Queue
	// Discarded says that a user had the deleted queue's messages thrown away,
	// so publishes on their way there may count as taken.
	Discarded bool
}

// BindingChange is a binding that came or went, with the type of its source.
type BindingChange struct {
	*Binding
	Type  ExchangeType
	Added bool
	// All says that every binding of the source went. Only Vhost and Source are set then.
	All bool
}

func allBindings(vhost, source string) BindingChange {
	return BindingChange{Binding: &Binding{Vhost: vhost, Source: source}, All: true}
}

// New makes the empty catalog of a node that has yet to hear from its cluster.
func New() *Catalog {
	return &Catalog{
		sequences: map[ident.Node]uint64{}, users: map[string]*User{}, vhosts: map[string]*Vhost{},
		queues: map[ident.Queue]*Queue{}, loads: map[ident.Node]*load{}, exclusive: map[Connection]map[ident.Queue]struct{}{},
		replicated: map[ident.Queue]*Queue{}, parameters: map[string]*Parameter{}, sweeping: map[*Vhost]struct{}{},
		byID: map[ident.Node]*Member{}, moving: map[ident.Queue]*Queue{}, allotments: map[Quota]*Allotment{},
		holdings: map[ident.Node][]ident.Queue{}, partitioned: map[ident.Queue]*Partitioning{}, raising: map[ident.Queue]*Queue{},
	}
}

// Found returns the first state of a cluster, which has one vhost and whatever some commands add.
func Found(founder Member, vhost string, commands ...Command) *Snapshot {
	c := New()
	c.index = 1
	c.join(founder)
	c.putVhost(VhostRecord{Name: vhost, Description: "Default virtual host"})
	for i := range commands {
		c.execute(founder.ID, &commands[i])
	}
	return c.Snapshot()
}

// TakeChanges returns the changes so far, and starts a new list.
func (c *Catalog) TakeChanges() Changes {
	changes := c.changes
	c.changes = Changes{}
	return changes
}

// Index is that of the last entry applied.
func (c *Catalog) Index() Index { return c.index }

// Members lists the members in order of joining, removed ones too. It is read-only.
func (c *Catalog) Members() []*Member { return c.members }

// Member returns a member, or nil.
func (c *Catalog) Member(id ident.Node) *Member { return c.byID[id] }

// MemberNamed returns the member that has a name now, or nil.
func (c *Catalog) MemberNamed(name string) *Member {
	for _, member := range c.members {
		if member.Name == name && member.Health != Removed {
			return member
		}
	}
	return nil
}

// Name is a member's name, or its id if it is unknown.
func (c *Catalog) Name(id ident.Node) string {
	if member := c.Member(id); member != nil {
		return member.Name
	}
	return id.String()
}

// Lives reports whether a boot of a node has begun and not ended.
func (c *Catalog) Lives(id ident.Node, boot ident.Boot) bool {
	member := c.Member(id)
	return member != nil && member.Boot == boot && member.Health.Alive()
}

// Sequence is the number of the last command applied for a member's current boot.
func (c *Catalog) Sequence(id ident.Node) uint64 { return c.sequences[id] }

// Owned is the number of queues that a member owns.
func (c *Catalog) Owned(id ident.Node) int { return c.load(id).owned }

// Copies is the number of queues that a member has a copy of.
func (c *Catalog) Copies(id ident.Node) int { return c.load(id).copies }

// Holders counts the members that queues are meant to live on.
func (c *Catalog) Holders() int { return c.holders }

// Spoken is the highest Protocol that every member knows, lost ones included.
func (c *Catalog) Spoken() int { return c.spoken }

// Zones lists the zone of each of some members.
func (c *Catalog) Zones(nodes []ident.Node) (zones []string) {
	for _, node := range nodes {
		zones = append(zones, c.Member(node).Zone)
	}
	return zones
}

// Queue returns a queue, or nil.
func (c *Catalog) Queue(id ident.Queue) *Queue { return c.queues[id] }

// Exclusive lists the queues that belong to a connection, by id.
func (c *Catalog) Exclusive(connection Connection) []ident.Queue {
	return slices.Sorted(maps.Keys(c.exclusive[connection]))
}

// Issued reports whether a queue has ever had an id.
func (c *Catalog) Issued(id ident.Queue) bool {
	return id <= c.lastQueue && !slices.ContainsFunc(c.unissued, func(last ident.Queue) bool { return id > last && id <= last+RecoveryGap })
}

// AllQueues yields the queues in no order.
func (c *Catalog) AllQueues() iter.Seq[*Queue] { return maps.Values(c.queues) }

// Records counts all that a snapshot has many of. It takes a step for each vhost and bound exchange.
func (c *Catalog) Records() int {
	count := len(c.queues) + len(c.users) + len(c.parameters)
	for _, vhost := range c.vhosts {
		count += len(vhost.exchanges) + len(vhost.permissions)
		for _, bindings := range vhost.from {
			count += len(bindings)
		}
	}
	return count
}

// QueueCount is the number of queues.
func (c *Catalog) QueueCount() int { return len(c.queues) }

// Queues lists the queues by id.
func (c *Catalog) Queues() []*Queue {
	return slices.SortedFunc(maps.Values(c.queues), compareQueues)
}

// QueuesWhere lists some queues by id. Where they are few, it is far quicker than sorting all.
func (c *Catalog) QueuesWhere(matches func(*Queue) bool) (queues []*Queue) {
	for _, queue := range c.queues {
		if matches(queue) {
			queues = append(queues, queue)
		}
	}
	slices.SortFunc(queues, compareQueues)
	return queues
}

func compareQueues(a, b *Queue) int { return cmp.Compare(a.ID, b.ID) }

// Down reports whether a queue's epoch belongs to a boot that has ended.
func (c *Catalog) Down(queue *Queue) bool { return !c.Lives(queue.Owner, queue.Boot) }

func (c *Catalog) load(id ident.Node) *load {
	if c.loads[id] == nil {
		c.loads[id] = &load{shared: map[ident.Node]int{}}
	}
	return c.loads[id]
}
