package placement_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

const mebibyte = 1 << 20

// A layout's nodes are numbered from 1, in order.
type layout struct {
	candidates []placement.Candidate
	queues     []*placement.Queue
}

func (l layout) String() string {
	var text []byte
	for _, queue := range l.queues {
		text = fmt.Appendf(text, "\n%d of %d: %v B, %v/s, fixed: %v", queue.Owner, queue.Copies, queue.Bytes, queue.Rate, queue.Fixed)
	}
	return string(text)
}

func (l layout) rebalanced() layout {
	after := layout{candidates: slices.Clone(l.candidates)}
	for _, queue := range l.queues {
		after.queues = append(after.queues, new(*queue))
	}
	placement.Rebalance(after.candidates, after.queues)
	return after
}

func (l layout) movedFrom(before layout) (copies int, bytes float64) {
	for i, queue := range l.queues {
		for _, node := range queue.Copies {
			if !slices.Contains(before.queues[i].Copies, node) {
				copies, bytes = copies+1, bytes+queue.Bytes
			}
		}
	}
	return copies, bytes
}

func (l layout) loads() (owned, copies []int, bytes []float64) {
	owned, copies, bytes = make([]int, len(l.candidates)), make([]int, len(l.candidates)), make([]float64, len(l.candidates))
	for _, queue := range l.queues {
		owned[queue.Owner-1]++
		for _, node := range queue.Copies {
			copies[node-1]++
			bytes[node-1] += queue.Bytes
		}
	}
	return owned, copies, bytes
}

// shortfall is the bytes that would have to move for all nodes to store the same.
func (l layout) shortfall() (total float64) {
	_, _, bytes := l.loads()
	mean := 0.0
	for _, each := range bytes {
		mean += each / float64(len(bytes))
	}
	for _, each := range bytes {
		total += max(mean-each, 0)
	}
	return total
}

// sharing counts the pairs among some nodes that are in one zone.
func (l layout) sharing(among nodes) (pairs int) {
	for i, node := range among {
		for _, other := range among[:i] {
			if zone := l.candidates[node-1].Zone; zone != "" && zone == l.candidates[other-1].Zone {
				pairs++
			}
		}
	}
	return pairs
}

func plainNodes(count int) (l layout) {
	for i := range count {
		l.candidates = append(l.candidates, placement.Candidate{Node: ident.Node(i + 1)})
	}
	return l
}

// drawNodes has zones, and nodes that are suspect, or draining or full.
func drawNodes(t *rapid.T) layout {
	l := plainNodes(rapid.IntRange(1, 8).Draw(t, "nodes"))
	for i := range l.candidates {
		c, state := &l.candidates[i], rapid.IntRange(0, 7).Draw(t, "state")
		c.Zone, c.Shunned, c.Closed = rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, "zone"), state >= 6, state == 7
	}
	return l
}

// drawQueues puts queues anywhere on the first nodes.
func (l *layout) drawQueues(t *rapid.T, first int) {
	var all nodes
	for _, c := range l.candidates[:first] {
		all = append(all, c.Node)
	}
	for range rapid.IntRange(0, 60).Draw(t, "queues") {
		copies := rapid.Permutation(all).Draw(t, "copies")[:rapid.IntRange(1, min(3, first)).Draw(t, "factor")]
		l.queues = append(l.queues, &placement.Queue{Owner: copies[0], Copies: copies})
	}
}

func drawLayout(t *rapid.T) layout {
	l := drawNodes(t)
	l.drawQueues(t, rapid.IntRange(1, len(l.candidates)).Draw(t, "used"))
	for _, queue := range l.queues {
		queue.Bytes, queue.Rate = float64(rapid.IntRange(0, 1000).Draw(t, "size")*mebibyte), float64(rapid.IntRange(0, 5000).Draw(t, "rate"))
		queue.Fixed = rapid.IntRange(0, 9).Draw(t, "fixed") == 9
	}
	return l
}

func TestRebalanceKeepsEveryQueueWholeAndSparesWhatItMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := drawLayout(t)
		text := before.String()
		after := before.rebalanced()
		if before.String() != text || !reflect.DeepEqual(after, before.rebalanced()) {
			t.Fatal("the plan has changed its input's lists, or does not repeat")
		}
		for i, queue := range after.queues {
			old := before.queues[i]
			distinct := len(slices.Compact(slices.Sorted(slices.Values(queue.Copies))))
			if distinct != len(old.Copies) || len(queue.Copies) != distinct || !slices.Contains(queue.Copies, queue.Owner) || old.Fixed && !reflect.DeepEqual(old, queue) {
				t.Fatalf("%+v became %+v", old, queue)
			}
			for _, c := range before.candidates {
				if c.Shunned && (slices.Contains(old.Copies, c.Node) != slices.Contains(queue.Copies, c.Node) || (old.Owner == c.Node) != (queue.Owner == c.Node)) {
					t.Fatalf("node %d is shunned, and %+v became %+v", c.Node, old, queue)
				}
			}
		}
	})
}

func TestASecondRebalanceMovesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if once := drawLayout(t).rebalanced(); !reflect.DeepEqual(once, once.rebalanced()) {
			t.Fatalf("the first left %v\nand the second %v", once, once.rebalanced())
		}
	})
}

func TestRebalanceSpreadsCopiesOverZonesAsFarAsTheyGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := drawLayout(t)
		after := before.rebalanced()
		for i, queue := range after.queues {
			sharing := after.sharing(queue.Copies)
			if sharing > before.sharing(before.queues[i].Copies) {
				t.Fatalf("the copies on %d went to %d, in fewer zones", before.queues[i].Copies, queue.Copies)
			}
			for place, from := range queue.Copies {
				for _, to := range after.candidates {
					other := slices.Replace(slices.Clone(queue.Copies), place, place+1, to.Node)
					if !queue.Fixed && !to.Shunned && !after.candidates[from-1].Shunned && !slices.Contains(queue.Copies, to.Node) && after.sharing(other) < sharing {
						t.Fatalf("the copies are on %d, and would be in more zones on %d", queue.Copies, other)
					}
				}
			}
		}
	})
}

// No step evens out the copies at the price of the owners, or the reverse, so a few may be left over.
func TestRebalanceEvensOutCopiesAndOwners(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := plainNodes(rapid.IntRange(2, 8).Draw(t, "nodes"))
		before.drawQueues(t, rapid.IntRange(1, len(before.candidates)).Draw(t, "used"))
		after := before.rebalanced()
		owned, copies, _ := after.loads()
		fullest, emptiest := ident.Node(slices.Index(copies, slices.Max(copies))+1), ident.Node(slices.Index(copies, slices.Min(copies))+1)
		spare := slices.ContainsFunc(after.queues, func(queue *placement.Queue) bool {
			return queue.Owner != fullest && slices.Contains(queue.Copies, fullest) && !slices.Contains(queue.Copies, emptiest)
		})
		if gap := slices.Max(copies) - slices.Min(copies); gap > 1 && spare || gap > 6 || slices.Max(owned)-slices.Min(owned) > 2 {
			t.Fatalf("the nodes own %d and store %d:%v", owned, copies, after)
		}
	})
}

// Queues of alike sizes fill some nodes evenly, and then others join.
func TestGrowingEvensOutBytesAndMovesLittleMoreThanTheNewNodesShare(t *testing.T) {
	const largest = 40
	rapid.Check(t, func(t *rapid.T) {
		old, fresh := rapid.IntRange(1, 5).Draw(t, "old"), rapid.IntRange(1, 3).Draw(t, "fresh")
		before, factor, total := plainNodes(old+fresh), rapid.IntRange(1, min(old, 3)).Draw(t, "factor"), 0.0
		for i := range 20 * (old + fresh) {
			queue := &placement.Queue{Owner: ident.Node(i%old + 1), Bytes: float64(rapid.IntRange(10, largest).Draw(t, "size") * mebibyte)}
			for next := range factor {
				queue.Copies = append(queue.Copies, ident.Node((i+next)%old+1))
			}
			before.queues, total = append(before.queues, queue), total+float64(factor)*queue.Bytes
		}
		after, mean, least := before.rebalanced(), total/float64(old+fresh), before.shortfall()
		_, _, bytes := after.loads()
		for i := range bytes {
			if math.Abs(bytes[i]-mean) > 0.15*mean+largest*mebibyte {
				t.Fatalf("the nodes store %.0f bytes:%v", bytes, after)
			}
		}
		if _, moved := after.movedFrom(before); moved > 1.25*least {
			t.Fatalf("%.0f bytes moved, where %.0f would level all nodes", moved, least)
		}
	})
}

func TestUnevenOwnersAloneMoveNoData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, size := plainNodes(4), float64(rapid.IntRange(0, 100).Draw(t, "size")*mebibyte)
		for range rapid.IntRange(1, 10).Draw(t, "rounds") {
			for _, copies := range []nodes{{1, 2, 3}, {2, 3, 4}, {3, 4, 1}, {4, 1, 2}} {
				before.queues = append(before.queues, &placement.Queue{Owner: rapid.SampledFrom(copies).Draw(t, "owner"), Copies: copies, Bytes: size})
			}
		}
		after := before.rebalanced()
		if copies, _ := after.movedFrom(before); copies > 0 {
			t.Fatalf("%d copies moved from %v\nto %v", copies, before, after)
		}
	})
}

func TestNewNodesGetTheirShareOfEachPartitionedQueue(t *testing.T) {
	l, owned := plainNodes(4), map[ident.Node]int{1: 4, 2: 4}
	for i := range 8 {
		owner := ident.Node(i%2 + 1)
		l.queues = append(l.queues, &placement.Queue{Owner: owner, Copies: nodes{owner}, Bytes: mebibyte, PartsOwned: owned})
		l.queues = append(l.queues, &placement.Queue{Owner: owner + 2, Copies: nodes{owner + 2}, Bytes: mebibyte})
	}
	after, parts := l.rebalanced(), make([]int, 4)
	for _, queue := range after.queues {
		if queue.PartsOwned != nil {
			parts[queue.Owner-1]++
		}
	}
	if all, _, _ := after.loads(); !slices.Equal(parts, []int{2, 2, 2, 2}) || !slices.Equal(all, []int{4, 4, 4, 4}) {
		t.Errorf("the nodes own %d parts, and %d in all", parts, all)
	}
}
