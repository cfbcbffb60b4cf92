package catalog_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const manyNodes, manyQueues = 100, 100_000

// A crowd is a large cluster in three zones, whose queues have three copies. Its commands skip the encoding.
type crowd struct{ cluster }

func newCrowd(t testing.TB, queues int) crowd {
	c := crowd{newCluster(t)}
	for node := ident.Node(1); node <= manyNodes; node++ {
		c.expect(catalog.Done, join(node, fmt.Sprintf("n%d", uint64(node))))
		registration := c.registration(node)
		registration.Register.Zone = fmt.Sprint("zone-", uint64(node)%3)
		c.expectFrom(node, catalog.Done, registration)
	}
	c.growTo(queues)
	return c
}

func (c crowd) do(command catalog.Command) catalog.Changes {
	c.Apply(c.Index()+1, &catalog.Batch{Node: 1, Commands: []catalog.Command{command}}, func(_ uint64, outcome catalog.Outcome) {
		if outcome != catalog.Done {
			c.t.Fatalf("entry %d has outcome %d", c.Index(), outcome)
		}
	})
	return c.TakeChanges()
}

func (c crowd) declare() *catalog.Queue {
	command := declareQueue(fmt.Sprintf("orders.%08d", c.Index()), catalog.Connection{})
	command.DeclareQueue.Factor = 3
	return c.do(command).Queues[0].New
}

func (c crowd) growTo(queues int) {
	for c.QueueCount() < queues {
		c.declare()
	}
}

func (c crowd) declareAndDelete() {
	c.do(catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: c.declare().ID}})
}

// move takes the first queue through every step to a node that has no copy.
func (c crowd) move() {
	queue, to := c.Queue(1), ident.Node(1)
	for slices.Contains(queue.Copies, to) {
		to++
	}
	change := func() *catalog.Change {
		return &catalog.Change{Queue: 1, Version: c.Queue(1).Version, Nodes: c.Queue(1).Copies}
	}
	c.do(catalog.Command{SetMoves: &catalog.SetMoves{Queue: 1, Moves: []catalog.Move{{From: queue.Owner, To: to, Started: true}}}})
	c.do(catalog.Command{SetInSync: change()})
	c.do(catalog.Command{HandOver: &catalog.Claim{Queue: 1, Epoch: queue.Epoch}})
	c.do(catalog.Command{FinishMove: change()})
}

// waver has a node's disk fill up and empty, which are verdicts that change no queue.
func (c crowd) waver() {
	for _, full := range []bool{true, false} {
		verdict := c.verdict(2, catalog.Running)
		verdict.Verdict.DiskFull = full
		c.do(verdict)
	}
}

// allocated is the median of the bytes that a call allocates. That leaves out the odd one in which a map grows.
func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	samples := make([]uint64, 21)
	for i := range samples {
		runtime.ReadMemStats(&before)
		run()
		runtime.ReadMemStats(&after)
		samples[i] = after.TotalAlloc - before.TotalAlloc
	}
	slices.Sort(samples)
	return samples[len(samples)/2]
}

func TestALargeCatalog(t *testing.T) {
	small, large := newCrowd(t, 1000), newCrowd(t, manyQueues)

	t.Run("is even", func(t *testing.T) {
		for _, member := range large.Members() {
			const share = manyQueues / manyNodes
			if owned, copies := large.Owned(member.ID), large.Copies(member.ID); owned != share || copies < 3*share*95/100 || copies > 3*share*105/100 {
				t.Errorf("%s owns %d queues and stores %d, want %d and about %d", member.Name, owned, copies, share, 3*share)
			}
		}
	})

	for name, run := range map[string]func(crowd){"a declare": crowd.declareAndDelete, "a move": crowd.move, "a verdict that moves nothing": crowd.waver} {
		t.Run("allocates no more for "+name, func(t *testing.T) {
			if few, many := allocated(func() { run(small) }), allocated(func() { run(large) }); many > few+few/10 {
				t.Errorf("%d bytes among %d queues, and %d among %d", many, large.QueueCount(), few, small.QueueCount())
			}
		})
	}

	t.Run("fails a node over in one entry", func(t *testing.T) {
		const lost = 50
		owned, heirs := large.Owned(lost), map[ident.Node]int{}
		changes := large.do(large.verdict(lost, catalog.Lost)).Queues
		for _, change := range changes {
			if heirs[change.New.Owner]++; change.Old.Owner != lost || large.Down(change.New) {
				t.Fatalf("%+v became %+v", change.Old, change.New)
			}
		}
		if len(changes) != owned || large.Owned(lost) != 0 {
			t.Errorf("%d of %d queues failed over", len(changes), owned)
		}
		// The copies are in the other two zones.
		for node, count := range heirs {
			if fair := owned / (2 * manyNodes / 3); count > 2*fair {
				t.Errorf("node %d took %d queues, where its share is %d", node, count, fair)
			}
		}
	})
}

func BenchmarkCatalog(b *testing.B) {
	for _, queues := range []int{1000, 10_000, manyQueues} {
		before := liveHeap()
		c := newCrowd(b, queues)
		perQueue, data := float64(liveHeap()-before)/float64(queues), c.Snapshot().Encode()
		run := func(name string, step func(b *testing.B)) {
			b.Run(fmt.Sprintf("%s/%d", name, queues), func(b *testing.B) {
				for b.ReportAllocs(); b.Loop(); {
					step(b)
				}
				if name == "encode" {
					b.ReportMetric(float64(len(data))/float64(queues), "snapshot-B/queue")
					b.ReportMetric(perQueue, "heap-B/queue")
				}
			})
		}
		run("declare", func(*testing.B) { c.declareAndDelete() })
		run("move", func(*testing.B) { c.move() })
		run("gather", func(*testing.B) { c.Snapshot() })
		run("encode", func(*testing.B) { c.Snapshot().Encode() })
		run("restore", func(b *testing.B) { cluster{catalog.New(), b}.restore(data) })
		node := ident.Node(0)
		run("failover", func(b *testing.B) {
			node = node%manyNodes + 1
			c.do(c.verdict(node, catalog.Suspect))
			b.StopTimer()
			c.do(c.verdict(node, catalog.Running))
			b.StartTimer()
		})
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
