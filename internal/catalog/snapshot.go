package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/ident"
)

// Snapshot is a catalog's whole state.
type Snapshot struct {
	Protocol  int                   `json:"protocol"`
	Index     Index                 `json:"index"`
	LastBoot  ident.Boot            `json:"last_boot"`
	LastQueue ident.Queue           `json:"last_queue"`
	Members   []*Member             `json:"members"`
	Sequences map[ident.Node]uint64 `json:"sequences"`
	Users     []*User               `json:"users"`
	Vhosts    []string              `json:"vhosts"`
	Exchanges []*Exchange           `json:"exchanges"`
	Queues    []*Queue              `json:"queues"`
	Bindings  []*Binding            `json:"bindings"`
}

// Snapshot gathers the records, which is quick. Encoding them may happen anywhere.
func (c *Catalog) Snapshot() *Snapshot {
	s := &Snapshot{
		Protocol: Protocol, Index: c.index, LastBoot: c.lastBoot, LastQueue: c.lastQueue,
		Members: slices.Clone(c.members), Sequences: maps.Clone(c.sequences), Users: slices.Collect(maps.Values(c.users)),
		Vhosts: slices.Sorted(maps.Keys(c.vhosts)), Queues: slices.Collect(maps.Values(c.queues)),
	}
	for _, vhost := range c.vhosts {
		s.Exchanges = slices.AppendSeq(s.Exchanges, maps.Values(vhost.exchanges))
		for _, set := range vhost.from {
			s.Bindings = slices.AppendSeq(s.Bindings, maps.Values(set))
		}
	}
	return s
}

// Encode gives equal bytes for equal states.
func (s *Snapshot) Encode() []byte {
	slices.SortFunc(s.Users, func(a, b *User) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Exchanges, func(a, b *Exchange) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name)) })
	slices.SortFunc(s.Queues, compareQueues)
	slices.SortFunc(s.Bindings, compareBindings)
	return encode(s)
}

// Encode returns the contents of a Raft entry.
func (b *Batch) Encode() []byte { return encode(b) }

func encode[T Snapshot | Batch](value *T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // these types hold nothing that JSON cannot
	}
	return data
}

// Decode refuses a field that it does not know: skipping it would set this
// node's catalog apart from the others'.
func Decode[T Snapshot | Batch](data []byte) (*T, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	value := new(T)
	if err := decoder.Decode(value); err != nil {
		return nil, fmt.Errorf("the catalog holds something that this Warren cannot read (%w): run a newer Warren", err)
	}
	return value, nil
}

// Restore replaces the state with a snapshot, and records the difference as changes.
func (c *Catalog) Restore(s *Snapshot) {
	old := *c
	*c = *New()
	c.index, c.lastBoot, c.lastQueue, c.members = s.Index, s.LastBoot, s.LastQueue, s.Members
	maps.Copy(c.sequences, s.Sequences)
	for _, user := range s.Users {
		c.users[user.Name] = user
	}
	for _, name := range s.Vhosts {
		c.vhosts[name] = &Vhost{map[string]*Exchange{}, map[string]*Queue{}, map[string]bindingSet{}, map[destination]bindingSet{}}
	}
	for _, exchange := range s.Exchanges {
		c.vhosts[exchange.Vhost].exchanges[exchange.Name] = exchange
	}
	for _, queue := range s.Queues {
		c.putQueue(queue)
	}

	c.changes = old.changes
	for _, member := range c.members {
		c.changes.Members = append(c.changes.Members, MemberChange{old.Member(member.ID), member})
	}
	for _, queue := range old.Queues() {
		if c.queues[queue.ID] == nil {
			c.changes.Queues = append(c.changes.Queues, QueueChange{Old: queue})
		}
	}
	for _, queue := range s.Queues {
		if was := old.queues[queue.ID]; was == nil || was.Version != queue.Version {
			c.changes.Queues = append(c.changes.Queues, QueueChange{Old: was, New: queue})
		}
	}
	for _, vhost := range old.vhosts {
		for source, set := range vhost.from {
			for _, binding := range set {
				c.changes.Bindings = append(c.changes.Bindings, BindingChange{binding, vhost.exchanges[source].Matching(), false})
			}
		}
	}
	for _, binding := range s.Bindings {
		c.addBinding(binding)
	}
}
