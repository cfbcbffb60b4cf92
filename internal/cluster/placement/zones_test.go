package placement_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

func drawLoadedNodes(t *rapid.T) layout {
	l := drawNodes(t)
	for i := range l.candidates {
		l.candidates[i].Owned, l.candidates[i].Copies = rapid.IntRange(0, 9).Draw(t, "owned"), rapid.IntRange(0, 9).Draw(t, "stored")
	}
	return l
}

// checkChoice fails if a node that was passed over is fit and the chosen one is not, or is as fit and in an emptier zone.
func (l layout) checkChoice(t *rapid.T, others nodes, chosen ident.Node) {
	with := func(node ident.Node) int { return l.sharing(append(slices.Clone(others), node)) }
	if slices.Contains(others, chosen) || l.candidates[chosen-1].Closed {
		t.Fatalf("node %d was chosen beside %d", chosen, others)
	}
	for _, c := range l.candidates {
		if !c.Shunned && !slices.Contains(others, c.Node) && (l.candidates[chosen-1].Shunned || with(c.Node) < with(chosen)) {
			t.Fatalf("node %d was chosen beside %d, and %d is better", chosen, others, c.Node)
		}
	}
}

func TestANewQueueSharesAZoneOnlyIfItMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, count := drawLoadedNodes(t), rapid.IntRange(0, 8).Draw(t, "count")
		owner := placement.Owner(l.candidates, placement.Named(rapid.SampledFrom(placement.Locators).Draw(t, "locator")), 1, rapid.Uint64().Draw(t, "seed"))
		if l.candidates[owner-1].Closed && slices.ContainsFunc(l.candidates, func(c placement.Candidate) bool { return !c.Shunned }) {
			t.Fatalf("node %d is closed, and owns the queue", owner)
		}
		shared, open := map[ident.Node]int{}, 0
		for _, c := range l.candidates {
			if shared[c.Node] = rapid.IntRange(0, 3).Draw(t, "shared"); !c.Closed && c.Node != owner {
				open++
			}
		}
		backups := placement.Backups(l.candidates, owner, count, shared)
		if len(backups) != min(count, open) {
			t.Fatalf("got %d, want %d of %d open nodes", backups, count, open)
		}
		for i, backup := range backups {
			l.checkChoice(t, slices.Concat(nodes{owner}, backups[:i], backups[i+1:]), backup)
		}
	})
}

func TestAReplacementSharesAZoneOnlyIfItMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, copies, zones, free := drawLoadedNodes(t), nodes{}, []string{}, false
		for _, c := range l.candidates {
			if rapid.Bool().Draw(t, "has a copy") {
				copies, zones = append(copies, c.Node), append(zones, c.Zone)
			} else {
				free = free || !c.Shunned
			}
		}
		if chosen := placement.Replacement(l.candidates, copies, zones); (chosen != nil) != free {
			t.Fatalf("got %+v beside %d", chosen, copies)
		} else if free {
			l.checkChoice(t, copies, chosen.Node)
		}
	})
}
