package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// grown is a cluster of 100 nodes in three zones, of which the last are new. Its queues have three copies and very different sizes.
func grown(count, fresh int) layout {
	l, random := layout{}, rand.New(rand.NewPCG(1, 1))
	for node := 1; node <= 100; node++ {
		l.candidates = append(l.candidates, placement.Candidate{Node: ident.Node(node), Zone: fmt.Sprint(node % 3)})
	}
	for range count {
		queue := &placement.Queue{Bytes: float64(random.IntN(1 << random.IntN(28))), Rate: float64(random.IntN(1 << random.IntN(8)))}
		for _, zone := range random.Perm(3) {
			queue.Copies = append(queue.Copies, ident.Node(1+zone+3*random.IntN((100-fresh)/3)))
		}
		queue.Owner, l.queues = queue.Copies[0], append(l.queues, queue)
	}
	return l
}

func TestAHundredNodesAreRebalancedInOneGo(t *testing.T) {
	before := grown(3000, 10)
	after := before.rebalanced()
	if after.rebalanced().String() != after.String() {
		t.Error("a second plan is not empty")
	}
	owned, copies, bytes := after.loads()
	if slices.Max(owned)-slices.Min(owned) > 1 || slices.Max(copies)-slices.Min(copies) > 4 || slices.Max(bytes) > 1.3*slices.Min(bytes) {
		t.Errorf("the nodes own %d, and store %d of %.0f bytes", owned, copies, bytes)
	}
	if _, moved := after.movedFrom(before); moved > before.shortfall() {
		t.Errorf("%.0f bytes moved, where %.0f would level all nodes", moved, before.shortfall())
	}
}

func BenchmarkRebalance(b *testing.B) {
	for _, count := range []int{1000, 10_000, 100_000} {
		before := grown(count, 10)
		var after layout
		b.Run(fmt.Sprint("grown/", count), func(b *testing.B) {
			for b.Loop() {
				after = before.rebalanced()
			}
			copies, bytes := after.movedFrom(before)
			b.ReportMetric(float64(copies), "copies-moved")
			b.ReportMetric(bytes/before.shortfall(), "moved/shortfall")
		})
		b.Run(fmt.Sprint("even/", count), func(b *testing.B) {
			for b.Loop() {
				after.rebalanced()
			}
		})
	}
}
