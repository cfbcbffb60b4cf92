package placement_test

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

type nodes = []ident.Node

// cluster's idlest node is shunned. Of the rest, 3 and 4 own the fewest queues, and 2 stores the fewest.
func cluster() []placement.Candidate {
	return []placement.Candidate{
		{Node: 1, Shunned: true},
		{Node: 2, Owned: 3, Copies: 3},
		{Node: 3, Owned: 1, Copies: 6},
		{Node: 4, Owned: 1, Copies: 5},
	}
}

func nodeOf(candidate *placement.Candidate) ident.Node {
	if candidate == nil {
		return 0
	}
	return candidate.Node
}

func TestOwner(t *testing.T) {
	for _, c := range []struct {
		name         string
		candidates   []placement.Candidate
		locator      placement.Locator
		client, want ident.Node
	}{
		{"fewest owned, then fewest stored", cluster(), placement.Balanced, 2, 4},
		{"balanced by default", cluster(), "", 2, 4},
		{"the client's node", cluster(), placement.ClientLocal, 2, 2},
		{"the client's node though shunned", cluster(), placement.ClientLocal, 1, 1},
		{"a client on a node that holds no queues", cluster(), placement.ClientLocal, 9, 4},
		{"shunned for want of another", cluster()[:1], placement.Balanced, 2, 1},
	} {
		if got := placement.Owner(c.candidates, c.locator, c.client, 0); got != c.want {
			t.Errorf("%s: node %d, want %d", c.name, got, c.want)
		}
	}
}

func TestRandomOwnerIsAnyWillingNodeAlike(t *testing.T) {
	var counts [5]int
	for seed := range uint64(30) {
		counts[placement.Owner(cluster(), placement.Random, 2, seed)]++
	}
	if want := [5]int{2: 10, 3: 10, 4: 10}; counts != want {
		t.Errorf("owners by node: %v, want %v", counts, want)
	}
}

func TestBackups(t *testing.T) {
	for _, c := range []struct {
		name   string
		owner  ident.Node
		count  int
		shared map[ident.Node]int
		want   nodes
	}{
		{"one copy", 2, 0, nil, nil},
		{"fewest stored, and not the owner", 2, 1, nil, nodes{4}},
		{"fewest of the owner's queues first", 2, 1, map[ident.Node]int{4: 1}, nodes{3}},
		{"more than there are, the shunned last", 3, 9, map[ident.Node]int{2: 1, 4: 1}, nodes{2, 4, 1}},
	} {
		if got := placement.Backups(cluster(), c.owner, c.count, c.shared); !slices.Equal(got, c.want) {
			t.Errorf("%s: nodes %d, want %d", c.name, got, c.want)
		}
	}
}

func TestReplacementStoresTheFewestAndIsNeverShunned(t *testing.T) {
	for want, copies := range map[ident.Node]nodes{2: {3}, 4: {2}, 0: {2, 3, 4}} {
		if got := nodeOf(placement.Replacement(cluster(), copies, nil)); got != want {
			t.Errorf("besides %d: node %d, want %d", copies, got, want)
		}
	}
}

func TestSuccessorOwnsTheFewestAndIsShunnedOnlyAsALastResort(t *testing.T) {
	for want, among := range map[ident.Node]nodes{3: {1, 2, 3}, 2: {1, 2}, 1: {1}, 0: {9}} {
		if got := nodeOf(placement.Successor(cluster(), func(node ident.Node) bool { return slices.Contains(among, node) })); got != want {
			t.Errorf("among %d: node %d, want %d", among, got, want)
		}
	}
}

// Callers count their decisions through the pointers, over one list for many queues.
func TestChoicesPointIntoTheListAndLeaveItAsItIs(t *testing.T) {
	candidates := cluster()
	placement.Owner(candidates, placement.Balanced, 0, 0)
	placement.Backups(candidates, 2, 3, nil)
	if !slices.Equal(candidates, cluster()) {
		t.Fatalf("the list has changed: %+v", candidates)
	}
	if placement.Replacement(candidates, nil, nil) != &candidates[1] || placement.Find(candidates, 4) != &candidates[3] ||
		placement.Successor(candidates, func(node ident.Node) bool { return node == 3 }) != &candidates[2] || placement.Find(candidates, 9) != nil {
		t.Error("a choice is not the list's own element")
	}
}
