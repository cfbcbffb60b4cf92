package controller_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	manyNodes, manyQueues = 100, 100_000
	// One entry of the controller's has up to perEntry commands, and one pass makes up to perPass entries.
	perEntry, perPass = 256, 16
)

func newCrowd(t testing.TB, queues int) *cluster {
	c := newCluster(t, make([]string, manyNodes)...)
	for range queues {
		c.declare(3)
	}
	c.settle()
	return c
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

func (c *cluster) idle() { c.step() }

func (c *cluster) declareAndStep() {
	c.declare(3)
	c.step()
}

// moveAndStep moves a copy of the first queue, and leaves the owners as even as they are.
func (c *cluster) moveAndStep() {
	queue, to := c.Queue(1), ident.Node(1)
	for slices.Contains(queue.Copies, to) {
		to++
	}
	c.do(catalog.Command{SetMoves: &catalog.SetMoves{Queue: 1, Moves: []catalog.Move{{From: queue.Copies[1], To: to}}}})
	if c.step(); len(c.Queue(1).Moves) > 0 {
		c.t.Fatalf("the move has not ended: %+v", c.Queue(1))
	}
}

func (c *cluster) setFactor(factor int64) {
	all, err := pattern.Compile("")
	if err != nil {
		c.t.Fatal(err)
	}
	c.do(catalog.Command{PutPolicy: &catalog.Policy{
		PolicyName: catalog.PolicyName{Vhost: catalog.DefaultVhost, Name: "all"}, Pattern: all, ApplyTo: catalog.ToAll,
		Definition: field.Table{}.With("replication-factor", field.Int(factor)),
	}})
}

func (c *cluster) expectWhole() {
	c.t.Helper()
	for queue := range c.AllQueues() {
		if wanted := c.WantedCopies(queue); c.Down(queue) || len(queue.InSync) != wanted || len(queue.Copies) != wanted || len(queue.Moves) > 0 {
			c.t.Fatalf("want %d copies at rest: %+v", wanted, queue)
		}
	}
}

func TestALargeCluster(t *testing.T) {
	small, large := newCrowd(t, 1000), newCrowd(t, manyQueues)
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			small.t, large.t = t, t
			test(t)
		})
	}

	for _, each := range []struct {
		name string
		run  func(*cluster)
	}{{"an idle pass", (*cluster).idle}, {"a move", (*cluster).moveAndStep}, {"a declare", (*cluster).declareAndStep}} {
		run("allocates no more for "+each.name, func(t *testing.T) {
			if few, many := allocated(func() { each.run(small) }), allocated(func() { each.run(large) }); many > few+few/10 {
				t.Errorf("%d bytes among %d queues, and %d among %d", many, large.QueueCount(), few, small.QueueCount())
			}
		})
	}

	const lost = 50
	copies := large.Copies(lost)
	run("fails a node over in one entry", func(t *testing.T) {
		before := large.Index()
		large.kill(lost)
		if large.RunUntil(pass, func() bool { return large.Owned(lost) == 0 }); large.Owned(lost) > 0 || large.Index() != before+1 {
			t.Errorf("after %d entries the node owns %d queues", large.Index()-before, large.Owned(lost))
		}
	})

	run("repairs its copies in batches", func(t *testing.T) {
		entries, peak := large.settle()
		t.Logf("%d copies took %d entries, at most %d in a pass", copies, entries, peak)
		// Each copy is assigned anew and then dropped. A few more entries even out the owners.
		if limit := 2*(copies/perEntry+1) + 8; entries > limit || peak > perPass || large.Copies(lost) > 0 {
			t.Errorf("want at most %d and %d; the node has %d copies left", limit, perPass, large.Copies(lost))
		}
		large.expectWhole()
	})

	run("drains a node", func(t *testing.T) {
		const drained = 60
		copies := large.Copies(drained)
		large.drain(drained, true)
		entries, peak := large.settle()
		t.Logf("%d copies took %d entries, at most %d in a pass", copies, entries, peak)
		if entries > copies/32 || peak > perPass || large.Copies(drained) > 0 {
			t.Errorf("want at most %d and %d; the node has %d copies left", copies/32, perPass, large.Copies(drained))
		}
		large.expectWhole()
	})

	run("paces a change of every queue", func(t *testing.T) {
		large.setFactor(4)
		entries, peak := large.settle()
		t.Logf("%d entries, at most %d in a pass", entries, peak)
		if limit := large.QueueCount() / perEntry * perPass / (perPass - 1); entries > limit || peak > perPass {
			t.Errorf("want at most %d and %d", limit, perPass)
		}
		large.expectWhole()
	})
}

func BenchmarkController(b *testing.B) {
	for _, queues := range []int{1000, 10_000, manyQueues} {
		c := newCrowd(b, queues)
		run := func(name string, step func()) {
			b.Run(fmt.Sprintf("%s/%d", name, queues), func(b *testing.B) {
				for b.ReportAllocs(); b.Loop(); {
					step()
				}
			})
		}
		run("idle", c.idle)
		run("move", c.moveAndStep)
		run("declare", c.declareAndStep)
		// The owners never finish, so every queue stays in the controller's hands.
		c.setFactor(4)
		c.Run(30 * pass)
		run("all-in-repair", func() { c.Run(pass) })
	}
}
