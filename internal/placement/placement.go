// Package placement decides where queues and their copies go. Its functions
// are pure: every node reaches the same decision from the same catalog.
package placement

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/ident"
)

// Locator is the rule that chooses a new queue's owner.
type Locator string

// The values of x-queue-leader-locator.
const (
	Balanced    Locator = "balanced"
	ClientLocal Locator = "client-local"
	Random      Locator = "random"
)

// Candidate is a running node that holds queues.
type Candidate struct {
	Node ident.Node
	// Owned counts the queues that it owns, and Copies those that it stores, owned or not.
	Owned, Copies int
	// Shunned nodes are suspect or short of disk. They are taken only if no other is left.
	Shunned bool
}

// Owner chooses a new queue's owner. There must be a candidate.
func Owner(candidates []Candidate, locator Locator, client ident.Node, seed uint64) ident.Node {
	if locator == ClientLocal && slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Node == client }) {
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
