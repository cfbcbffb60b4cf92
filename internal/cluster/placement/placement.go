// Package placement decides where queues and their copies go. Its functions
// are pure: every node reaches the same decision from the same catalog.
package placement

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// Locator is the rule that chooses a new queue's owner.
type Locator string

// The values of x-queue-leader-locator.
const (
	Balanced    Locator = "balanced"
	ClientLocal Locator = "client-local"
	Random      Locator = "random"
)

// Locators are all the names for one, RabbitMQ's older ones too.
var Locators = []string{string(Balanced), string(ClientLocal), string(Random), "least-leaders", "min-masters"}

// Named returns the locator that one of Locators stands for.
func Named(name string) Locator {
	if locator := Locator(name); locator == ClientLocal || locator == Random {
		return locator
	}
	return Balanced
}

// Candidate is a running node that holds queues.
type Candidate struct {
	Node ident.Node
	// Owned counts the queues that it owns, and Copies those that it stores, owned or not.
	Owned, Copies int
	// Zone is empty for a node that shares its fate with no other.
	Zone string
	// Shunned nodes are taken only if no other is left. Closed ones, which are draining or
	// short of disk, are shunned too, and are not even taken for a client's sake or as a further copy.
	Shunned, Closed bool
}

// Owner chooses a new queue's owner. There must be a candidate.
func Owner(candidates []Candidate, locator Locator, client ident.Node, seed uint64) ident.Node {
	if locator == ClientLocal && slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Node == client && !c.Closed }) {
		return client
	}
	if willing := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.Shunned }); len(willing) > 0 {
		candidates = willing
	}
	if locator == Random {
		return candidates[seed%uint64(len(candidates))].Node
	}
	return slices.MinFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(a.Owned, b.Owned), cmp.Compare(a.Copies, b.Copies))
	}).Node
}

// PartOwner chooses the owner of a further part of a queue, given how many of its parts each node owns. There must be a candidate.
func PartOwner(candidates []Candidate, owned map[ident.Node]int) ident.Node {
	return slices.MinFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(shunnedLast(a, b), owned[a.Node]-owned[b.Node], a.Owned-b.Owned, a.Copies-b.Copies)
	}).Node
}

// Backups chooses up to count further nodes for a new queue. It prefers those
// that back up the fewest of the owner's queues, so that the owner's loss spreads over all.
func Backups(candidates []Candidate, owner ident.Node, count int, shared map[ident.Node]int) []ident.Node {
	if count == 0 {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.Node == owner || c.Closed })
	return Spread(others, []string{Find(candidates, owner).Zone}, count, shared)
}

// Spread chooses up to count of the candidates, which it reorders, beside copies in some zones. It prefers
// those that are not shunned, then the zones with the fewest copies, then the least shared and the least loaded.
func Spread(candidates []Candidate, zones []string, count int, shared map[ident.Node]int) (chosen []ident.Node) {
	for ; count > 0 && len(candidates) > 0; count-- {
		best := 0
		for i := range candidates {
			if a, b := &candidates[i], &candidates[best]; cmp.Or(shunnedLast(*a, *b), a.crowding(zones)-b.crowding(zones), shared[a.Node]-shared[b.Node], a.Copies-b.Copies) < 0 {
				best = i
			}
		}
		chosen, zones = append(chosen, candidates[best].Node), append(zones, candidates[best].Zone)
		candidates = slices.Delete(candidates, best, best+1)
	}
	return chosen
}

// crowding counts the copies in the candidate's zone.
func (c *Candidate) crowding(zones []string) (count int) {
	for i := 0; i < len(zones) && c.Zone != ""; i++ {
		if zones[i] == c.Zone {
			count++
		}
	}
	return count
}

func shunnedLast(a, b Candidate) int {
	switch {
	case a.Shunned == b.Shunned:
		return 0
	case a.Shunned:
		return 1
	default:
		return -1
	}
}

// Replacement chooses a node that has no copy of a queue, or nil. It prefers
// a zone with few of the copies that stay, and then the node with the fewest copies.
func Replacement(candidates []Candidate, copies []ident.Node, zones []string) *Candidate {
	var best *Candidate
	for i := range candidates {
		if c := &candidates[i]; !c.Shunned && !slices.Contains(copies, c.Node) && (best == nil || cmp.Or(c.crowding(zones)-best.crowding(zones), c.Copies-best.Copies) < 0) {
			best = c
		}
	}
	return best
}

// Successor chooses the node among some that owns the fewest queues, or nil. A shunned one comes last.
func Successor(candidates []Candidate, among func(ident.Node) bool) *Candidate {
	var best *Candidate
	for i := range candidates {
		if c := &candidates[i]; among(c.Node) && (best == nil || cmp.Or(shunnedLast(*c, *best), cmp.Compare(c.Owned, best.Owned)) < 0) {
			best = c
		}
	}
	return best
}

// Find returns a node's candidate, or nil.
func Find(candidates []Candidate, node ident.Node) *Candidate {
	if i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.Node == node }); i >= 0 {
		return &candidates[i]
	}
	return nil
}
