package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
)

// Snapshot is a catalog's whole state.
type Snapshot struct {
	Protocol    int                          `json:"protocol"`
	Index       Index                        `json:"index"`
	LastBoot    ident.Boot                   `json:"last_boot"`
	LastQueue   ident.Queue                  `json:"last_queue"`
	Unissued    []ident.Queue                `json:"unissued,omitempty"`
	Members     []*Member                    `json:"members"`
	Sequences   map[ident.Node]uint64        `json:"sequences"`
	Users       []*User                      `json:"users"`
	Vhosts      []*VhostRecord               `json:"vhosts"`
	Permissions []*Permission                `json:"permissions"`
	Topics      []*TopicPermission           `json:"topics"`
	Policies    []*Policy                    `json:"policies"`
	Parameters  []*Parameter                 `json:"parameters"`
	Exchanges   []*Exchange                  `json:"exchanges,omitempty"`
	Queues      []*Queue                     `json:"queues,omitempty"`
	Bindings    []*Binding                   `json:"bindings,omitempty"`
	Allotments  []*Allotment                 `json:"allotments,omitempty"`
	Holdings    map[ident.Node][]ident.Queue `json:"holdings,omitempty"`
}

// Snapshot gathers the records, which is quick. Encoding them may happen anywhere.
func (c *Catalog) Snapshot() *Snapshot {
	s := &Snapshot{
		Protocol: Protocol, Index: c.index, LastBoot: c.lastBoot, LastQueue: c.lastQueue, Unissued: c.unissued,
		Members: slices.Clone(c.members), Sequences: maps.Clone(c.sequences), Users: slices.Collect(maps.Values(c.users)),
		Parameters: c.Parameters(), Queues: slices.Collect(maps.Values(c.queues)), Allotments: c.Allotments(), Holdings: maps.Clone(c.holdings),
	}
	for _, vhost := range c.Vhosts() {
		s.Vhosts, s.Policies = append(s.Vhosts, vhost.VhostRecord), append(append(s.Policies, vhost.Policies(false)...), vhost.Policies(true)...)
		s.Permissions, s.Topics = append(s.Permissions, vhost.Permissions()...), append(s.Topics, vhost.TopicPermissions()...)
		s.Exchanges, s.Bindings = slices.AppendSeq(s.Exchanges, maps.Values(vhost.exchanges)), append(s.Bindings, vhost.Bindings()...)
	}
	return s
}

// Encode gives equal bytes for equal states.
func (s *Snapshot) Encode() []byte {
	s.Sort()
	// The long lists are encoded a record at a time, since one growing buffer would hold up the node whenever it moved.
	rest := *s
	rest.Exchanges, rest.Queues, rest.Bindings = nil, nil, nil
	pieces := [][]byte{bytes.TrimSuffix(encode(&rest), []byte("}"))}
	pieces = appendList(pieces, "exchanges", s.Exchanges)
	pieces = appendList(pieces, "queues", s.Queues)
	pieces = appendList(pieces, "bindings", s.Bindings)
	return buffer.Join(append(pieces, []byte("}")))
}

func appendList[T Exchange | Queue | Binding](pieces [][]byte, name string, records []*T) [][]byte {
	const pieceSize = 64 << 10
	piece := []byte(`,"` + name + `":[`)
	for i, record := range records {
		if i > 0 {
			piece = append(piece, ',')
		}
		if piece = append(piece, encode(record)...); len(piece) >= pieceSize {
			pieces, piece = append(pieces, piece), make([]byte, 0, pieceSize+pieceSize/8)
		}
	}
	return append(pieces, append(piece, ']'))
}

// Sort puts the records in order.
func (s *Snapshot) Sort() {
	slices.SortFunc(s.Users, func(a, b *User) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Exchanges, func(a, b *Exchange) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name)) })
	slices.SortFunc(s.Queues, compareQueues)
	slices.SortFunc(s.Bindings, compareBindings)
}

// Encode returns the contents of a Raft entry.
func (b *Batch) Encode() []byte { return encode(b) }

func encode[T Snapshot | Batch | Exchange | Queue | Binding](value *T) []byte {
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
	if batch, is := any(value).(*Batch); is {
		// Commands are large, and the decoder would grow their list many times. It only needs to be about right.
		batch.Commands = make([]Command, 0, min(bytes.Count(data, []byte("},{"))+1, 128))
	}
	if err := decoder.Decode(value); err != nil {
		return nil, fmt.Errorf("the catalog holds something that this Warren cannot read (%w): run a newer Warren", err)
	}
	if snapshot, is := any(value).(*Snapshot); is && !snapshot.coherent() {
		return nil, errors.New("the catalog's snapshot lacks a record that it refers to")
	}
	return value, nil
}

// Restore replaces the state with a snapshot, and records the difference as changes.
func (c *Catalog) Restore(s *Snapshot) {
	old := *c
	*c = *New()
	c.index, c.lastBoot, c.lastQueue, c.members = s.Index, s.LastBoot, s.LastQueue, s.Members
	c.unissued = s.Unissued
	c.indexMembers()
	maps.Copy(c.sequences, s.Sequences)
	maps.Copy(c.holdings, s.Holdings)
	for _, user := range s.Users {
		c.users[user.Name] = user
	}
	for _, parameter := range s.Parameters {
		c.setParameter(parameter)
	}
	for _, record := range s.Vhosts {
		c.vhosts[record.Name] = newVhost(record)
		c.setSweep(c.vhosts[record.Name], record.Sweep)
	}
	for _, permission := range s.Permissions {
		permission.grant(c.vhosts[permission.Vhost])
	}
	for _, permission := range s.Topics {
		permission.grant(c.vhosts[permission.Vhost])
	}
	for _, policy := range s.Policies {
		c.vhosts[policy.Vhost].putPolicy(policy)
	}
	for _, exchange := range s.Exchanges {
		c.vhosts[exchange.Vhost].exchanges[exchange.Name] = exchange
	}
	for _, queue := range s.Queues {
		c.putQueue(queue)
	}

	c.changes = old.changes
	c.changes.Access = true
	for _, allotment := range s.Allotments {
		c.putAllotment(allotment)
	}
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
		for source := range vhost.from {
			c.changes.Bindings = append(c.changes.Bindings, allBindings(vhost.Name, source))
		}
	}
	for _, binding := range s.Bindings {
		c.addBinding(binding)
	}
}
