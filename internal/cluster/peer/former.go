package peer

import (
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
)

// lastSearchPause bounds the time between two searches for the other members.
const lastSearchPause = 2 * time.Second

// Former has the address of each member, this node included, from before this node's address changed.
//
// Such a node has either moved, or is one of a restored copy of its cluster. The original may then still run at those
// addresses, with the same ids and the same secret, and would take the copy for its member. So the mesh dials none of
// them, until a member turns out to be at its own: the cluster has then stayed where it was.
type Former map[ident.Node]string

func (f Former) lists(node ident.Node, address string) bool {
	return address != "" && f[node] == address
}

// addressOf is where to dial a node, or empty if that is not known.
func (m *Mesh) addressOf(node ident.Node, p *peer) string {
	if p.announced != "" || m.membership.Former.lists(node, p.listed) {
		return p.announced
	}
	return p.listed
}

// reviewFormer learns from a member's greeting whether the cluster has moved. A node that
// joins a restored cluster learns it only so, and ahead of the catalog with its old addresses.
func (m *Mesh) reviewFormer(greeting *hello) {
	if m.membership.Former.lists(greeting.From, greeting.Address) {
		m.setFormer(nil)
	}
	theirs := greeting.Former
	if len(m.membership.Former) > 0 || len(theirs) == 0 || theirs.lists(m.options.Node, m.options.Address) {
		return
	}
	for node, p := range m.peers {
		if p.inbound[Control].open() && theirs.lists(node, p.announced) {
			return
		}
	}
	m.setFormer(theirs)
}

func (m *Mesh) setFormer(former Former) {
	m.membership.Former = former
	m.membership.Moved(former)
	for _, p := range m.peers {
		p.redial()
	}
}

// search asks the seeds which member each is, for as long as one has not been heard of since the move.
func (m *Mesh) search() {
	// Once seen, the original counts for good, or the copy would take its place at its next restart.
	originalSeen := false
	// A seed may not be the leader, and yet be the only one that the others have found.
	var hearsay []string
	for pause := firstRedial; ; pause = min(2*pause, lastSearchPause) {
		var membership Membership
		missing := false
		m.loop.DoUrgently(func() {
			membership = m.membership
			for node := range membership.Former {
				missing = missing || m.misses(node)
			}
		})
		if !missing {
			return
		}
		welcomes := m.askAll(slices.Concat(membership.Seeds(m.ctx), hearsay))
		hearsay = nil
		for seed, welcome := range welcomes {
			if welcome.Cluster != membership.Cluster || welcome.Node == m.options.Node {
				continue
			}
			// An older node does not say what it advertises.
			if welcome.Address == "" || membership.Former.lists(welcome.Node, welcome.Address) {
				if originalSeen = originalSeen || m.originalRuns(membership); originalSeen {
					continue
				}
			}
			hearsay = append(hearsay, welcome.Linked...)
			m.loop.DoUrgently(func() {
				if m.misses(welcome.Node) {
					p := m.peer(welcome.Node)
					p.announced = seed
					p.redial()
				}
			})
		}
		select {
		case <-time.After(pause):
		case <-m.ctx.Done():
			return
		}
	}
}

func (m *Mesh) misses(node ident.Node) bool {
	if _, known := m.membership.Former[node]; !known || node == m.options.Node {
		return false
	}
	p := m.peers[node]
	return p == nil || !p.expelled && p.announced == ""
}

// linked lists the addresses of the members that have dialled this node.
func (m *Mesh) linked() (addresses []string) {
	for _, p := range m.peers {
		if p.inbound[Control].open() {
			addresses = append(addresses, p.announced)
		}
	}
	return addresses
}

// askAll returns the answers of those addresses that give one.
func (m *Mesh) askAll(addresses []string) map[string]Welcome {
	welcomes := map[string]Welcome{}
	var lock sync.Mutex
	var asking sync.WaitGroup
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		asking.Go(func() {
			if welcome, err := Ask(m.ctx, m.options.Security, address, nil); err == nil {
				lock.Lock()
				defer lock.Unlock()
				welcomes[address] = welcome
			}
		})
	}
	asking.Wait()
	return welcomes
}

// originalRuns reports whether another process is this node at its former address.
func (m *Mesh) originalRuns(membership Membership) bool {
	address := membership.Former[m.options.Node]
	welcome, err := Ask(m.ctx, m.options.Security, address, nil)
	if err != nil || welcome.Cluster != membership.Cluster || welcome.Node != m.options.Node || welcome.Address == m.options.Address {
		return false
	}
	m.options.Log.Warn("this data directory is a copy of a node that is running, so it stays apart from that node's cluster; "+
		"to run the copies as a cluster, name only their addresses in --join; to replace the original, stop it and start this node again", "original", address)
	return true
}
