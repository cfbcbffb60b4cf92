package queue

import (
	"cmp"
	"slices"
)

// Groups choose the single active consumers of a stream. Each name is a group, whose members are in order of rank.
// The streams of a super stream each count to a different member, and so share themselves out.
type Groups struct {
	byName  map[string]*group
	changed []*group
}

type group struct {
	name    string
	members []*Member
	// holder may be reading. It has been asked to stop if yielding is set.
	holder            *Member
	yielding, changed bool
	// usurpers believe that they have the turn, and have yet to be told otherwise.
	usurpers []*Member
}

// A Member is a consumer in its group.
type Member struct {
	*Consumer
	group     *group
	partition int
}

func compareMembers(a, b *Member) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Node, b.Node), cmp.Compare(a.ID, b.ID))
}

// Join adds a consumer. An active one has had its turn from an earlier owner, or over an earlier link.
func (gs *Groups) Join(consumer *Consumer, name string, partition int, active bool) *Member {
	if gs.byName == nil {
		gs.byName = map[string]*group{}
	}
	if gs.byName[name] == nil {
		gs.byName[name] = &group{name: name}
	}
	g := gs.byName[name]
	m := &Member{consumer, g, partition}
	at, _ := slices.BinarySearchFunc(g.members, m, compareMembers)
	if g.members = slices.Insert(g.members, at, m); active && g.holder == nil {
		g.holder = m
	} else if active {
		g.usurpers = append(g.usurpers, m)
	}
	gs.change(g)
	return m
}

// Leave removes a member.
func (gs *Groups) Leave(m *Member) {
	g := m.group
	at, _ := slices.BinarySearchFunc(g.members, m, compareMembers)
	g.members, g.usurpers = slices.Delete(g.members, at, at+1), slices.DeleteFunc(g.usurpers, func(other *Member) bool { return other == m })
	if gs.Yield(m); len(g.members) == 0 {
		delete(gs.byName, g.name)
	}
}

// Yield says that a member has stopped reading.
func (gs *Groups) Yield(m *Member) {
	if g := m.group; g.holder == m {
		g.holder, g.yielding = nil, false
	}
	gs.change(m.group)
}

func (gs *Groups) change(g *group) {
	if !g.changed {
		g.changed, gs.changed = true, append(gs.changed, g)
	}
}

// Turns tells those who are to start or to stop. A group's next member starts only once the last has stopped.
func (gs *Groups) Turns(tell func(consumer *Consumer, active bool)) {
	for _, g := range gs.changed {
		for _, m := range g.usurpers {
			tell(m.Consumer, false)
		}
		if g.changed, g.usurpers = false, nil; len(g.members) == 0 {
			continue
		}
		switch due := g.members[g.members[0].partition%len(g.members)]; {
		case g.holder == nil:
			g.holder = due
			tell(due.Consumer, true)
		case g.holder != due && !g.yielding:
			g.yielding = true
			tell(g.holder.Consumer, false)
		}
	}
	gs.changed = nil
}
