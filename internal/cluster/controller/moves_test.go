package controller_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func TestAMoveGoesOnThoughALaterOnesDestinationIsDrained(t *testing.T) {
	c := newCluster(t, "", "", "", "")
	c.declare(2)
	c.do(catalog.Command{SetMoves: &catalog.SetMoves{Queue: 1, Moves: []catalog.Move{{From: 2, To: 3}, {From: 1, To: 4}}}})
	c.drain(4, true)
	if c.settle(); !slices.Equal(c.Queue(1).Copies, []ident.Node{1, 3}) || len(c.Queue(1).Moves) > 0 {
		t.Errorf("want copies on 1 and 3, and no moves: %+v", c.Queue(1))
	}
}

// Node 1 has the only vote, so it is spared.
func TestMovesAndDrainsEndWhateverMeetsThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t, rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b"}), 3, 6).Draw(t, "zones")...)
		for range rapid.IntRange(1, 6).Draw(t, "queues") {
			c.declare(rapid.IntRange(1, 3).Draw(t, "factor"))
		}
		anyNode := rapid.Map(rapid.SampledFrom(c.Members()), func(member *catalog.Member) ident.Node { return member.ID })
		otherNode := anyNode.Filter(func(node ident.Node) bool { return node != 1 })
		anyMove := rapid.Custom(func(t *rapid.T) catalog.Move {
			return catalog.Move{From: anyNode.Draw(t, "from"), To: anyNode.Draw(t, "to"), Lead: rapid.Bool().Draw(t, "lead")}
		})
		t.Repeat(map[string]func(*rapid.T){
			"move": func(t *rapid.T) {
				queue := rapid.SampledFrom(c.Queues()).Draw(t, "queue")
				c.do(catalog.Command{SetMoves: &catalog.SetMoves{Queue: queue.ID, Moves: rapid.SliceOfN(anyMove, 0, 3).Draw(t, "moves")}})
			},
			"drain": func(t *rapid.T) { c.drain(otherNode.Draw(t, "node"), rapid.Bool().Draw(t, "draining")) },
			"forget": func(t *rapid.T) {
				c.do(catalog.Command{Forget: &catalog.Forget{Node: otherNode.Draw(t, "node"), AcceptLoss: rapid.Bool().Draw(t, "accept loss")}})
			},
			"plan":  func(*rapid.T) { c.Run(pass) },
			"serve": func(*rapid.T) { c.serve() },
		})
		c.settle()
		for _, member := range c.Members() {
			if !member.Holds() && c.Copies(member.ID) > 0 {
				t.Fatalf("%+v still has copies: %s", member, c.Snapshot().Encode())
			}
		}
		c.expectWhole()
	})
}

func TestRepairsAndDrainsKeepCopiesInDifferentZones(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t, "a", "b", "c", "a", "b", "c")
		for range rapid.IntRange(1, 12).Draw(t, "queues") {
			c.declare(rapid.IntRange(2, 3).Draw(t, "factor"))
		}
		node := ident.Node(rapid.IntRange(2, 6).Draw(t, "node"))
		if rapid.Bool().Draw(t, "drained") {
			c.drain(node, true)
		} else {
			c.kill(node)
		}
		c.settle()
		c.expectWhole()
		for _, queue := range c.Queues() {
			if zones := slices.Compact(slices.Sorted(slices.Values(c.Zones(queue.Copies)))); len(zones) < queue.Factor || slices.Contains(queue.Copies, node) {
				t.Fatalf("without node %d the copies are on %d", node, queue.Copies)
			}
		}
	})
}
