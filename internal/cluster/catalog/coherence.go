package catalog

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// coherent reports whether the snapshot has every record that Restore and the queues' nodes refer to.
func (s *Snapshot) coherent() bool {
	members, vhosts, exchanges := map[ident.Node]bool{}, map[string]bool{}, map[[2]string]bool{}
	known := func(nodes []ident.Node) bool {
		return !slices.ContainsFunc(nodes, func(node ident.Node) bool { return !members[node] })
	}
	return !slices.Contains(s.Users, nil) && !slices.Contains(s.Parameters, nil) && !slices.Contains(s.Allotments, nil) &&
		all(s.Members, func(m *Member) bool { members[m.ID] = true; return true }) &&
		all(s.Vhosts, func(v *VhostRecord) bool { vhosts[v.Name] = true; return true }) &&
		all(s.Permissions, func(p *Permission) bool { return vhosts[p.Vhost] }) &&
		all(s.Topics, func(p *TopicPermission) bool { return vhosts[p.Vhost] }) &&
		all(s.Policies, func(p *Policy) bool { return vhosts[p.Vhost] }) &&
		all(s.Exchanges, func(e *Exchange) bool { exchanges[[2]string{e.Vhost, e.Name}] = true; return vhosts[e.Vhost] }) &&
		all(s.Queues, func(q *Queue) bool {
			return vhosts[q.Vhost] && members[q.Owner] && known(q.Keepers()) && known(q.InSync)
		}) && s.hasAllParts() &&
		all(s.Bindings, func(b *Binding) bool { return exchanges[[2]string{b.Vhost, b.Source}] })
}

// hasAllParts reports whether each part and its first part name each other.
func (s *Snapshot) hasAllParts() bool {
	parts := map[ident.Queue]*Part{}
	for _, q := range s.Queues {
		if q.Part != nil {
			parts[q.ID] = q.Part
		}
	}
	for id, part := range parts {
		first := parts[part.First]
		if first == nil || first.First != part.First || part.Number < 1 || part.Number > len(first.All) || first.All[part.Number-1] != id ||
			slices.ContainsFunc(part.All, func(other ident.Queue) bool { return parts[other] == nil || parts[other].First != id }) {
			return false
		}
	}
	return true
}

func all[T any](records []*T, holds func(*T) bool) bool {
	return !slices.ContainsFunc(records, func(record *T) bool { return record == nil || !holds(record) })
}
