// Package allocations_test pins what a message allocates on its way through real nodes.
//
// The nodes run in this process, beside a client that allocates nothing per message, so
// the runtime's counters are theirs. No test here may be parallel. -v shows the figures.
package allocations_test

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
)

const bodySize, transient = 100, 1

// A pace is how messages are sent: each batch is finished before the next begins.
type pace struct{ batch, batchesPerRound, rounds int }

var batched = pace{batch: 500, batchesPerRound: 4, rounds: 8}

// A cost is per message.
type cost struct{ allocations, bytes float64 }

// expect judges the dearest of the cheapest tenth of the rounds, since timers and cold pools only ever add to one.
func (p pace) expect(t *testing.T, limit cost, step func(count int) error, afterRound func()) {
	t.Helper()
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would empty the pools
	var allocations, bytes []float64
	messages := float64(p.batch * p.batchesPerRound)
	var before, after runtime.MemStats
	for range p.rounds {
		runtime.ReadMemStats(&before)
		for range p.batchesPerRound {
			if err := step(p.batch); err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&after)
		allocations = append(allocations, float64(after.Mallocs-before.Mallocs)/messages)
		bytes = append(bytes, float64(after.TotalAlloc-before.TotalAlloc)/messages)
		afterRound()
	}
	slices.Sort(allocations)
	slices.Sort(bytes)
	got := cost{allocations[p.rounds/10], bytes[p.rounds/10]}
	t.Logf("%.3f allocations and %.1f B per message", got.allocations, got.bytes)
	if limit = limit.inThisBuild(); got.allocations > limit.allocations || got.bytes > limit.bytes {
		t.Errorf("want at most %g allocations and %g B; -memprofile with -memprofilerate 1 shows where they are made", limit.allocations, limit.bytes)
	}
}

// backlog is what a consumer takes in all rounds, and a batch to answer the last acks.
func (p pace) backlog() int { return p.batch * (p.batchesPerRound*p.rounds + 1) }

// A path is a way through the cluster. The first node owns the queue.
type path struct {
	name string
	// through is the index of the client's node.
	through, copies int
	mode            uint8
	topic           bool
	limit           cost
}

func (p pace) publish(t *testing.T, nodes []member, paths ...path) {
	for _, path := range paths {
		t.Run(path.name, func(t *testing.T) {
			q := nodes[0].declare(t, path.copies)
			defer q.call(&codec.QueueDelete{Queue: queueName})
			// The purge gives the messages' buffers back, as a consumer would.
			p.expect(t, path.limit, q.publisher(nodes[path.through], path.mode, path.topic, bodySize), func() { q.call(&codec.QueuePurge{Queue: queueName}) })
		})
	}
}

func (p pace) deliver(t *testing.T, nodes []member, paths ...path) {
	for _, path := range paths {
		t.Run(path.name, func(t *testing.T) {
			q := nodes[0].declare(t, path.copies)
			defer q.call(&codec.QueueDelete{Queue: queueName})
			harness.Check(t, q.publisher(nodes[0], path.mode, path.topic, bodySize)(p.backlog()))
			p.expect(t, path.limit, q.consumer(nodes[path.through], p.batch), func() {})
		})
	}
}

// Only a batch may allocate. Every limit is at most half an allocation, so one more for each message fails.

func TestPublishing(t *testing.T) {
	batched.publish(t, startNodes(t, 1),
		path{name: "transient", copies: 1, mode: transient, limit: cost{0.05, 4}},
		path{name: "transient through a topic exchange", copies: 1, mode: transient, topic: true, limit: cost{0.05, 4}},
		path{name: "persistent", copies: 1, mode: message.Persistent, limit: cost{0.15, 6}})
}

func TestDeliveringFromMemory(t *testing.T) {
	nodes := startNodes(t, 1)
	batched.deliver(t, nodes,
		path{name: "transient", copies: 1, mode: transient, limit: cost{0.1, 4}},
		path{name: "persistent", copies: 1, mode: message.Persistent, limit: cost{0.15, 6}})
	harness.Equal(t, "bytes in segments", nodes[0].segmentBytes(t), 0)
}

func TestDeliveringFromSegments(t *testing.T) {
	n := startNodes(t, 1)[0]
	q := n.declare(t, 1)
	harness.Check(t, q.publisher(n, message.Persistent, false, bodySize)(batched.backlog()))
	// A store that is short of memory writes out its oldest messages, and forgets them.
	const ballast = 1 << 20
	publishBallast := q.publisher(n, transient, false, ballast)
	for sent := 0; n.segmentBytes(t) < int64(batched.backlog()*2*bodySize+8*ballast); sent++ {
		if sent == 200 {
			t.Fatal("the backlog never went to segments")
		}
		harness.Check(t, publishBallast(1))
	}
	batched.expect(t, cost{0.15, 6}, q.consumer(n, batched.batch), func() {})
}

func TestCrossingNodes(t *testing.T) {
	nodes := startNodes(t, 3)
	t.Run("publishing", func(t *testing.T) {
		batched.publish(t, nodes,
			path{name: "from another node", through: 1, copies: 1, mode: message.Persistent, limit: cost{0.25, 8}},
			path{name: "two copies", copies: 2, mode: message.Persistent, limit: cost{0.35, 20}},
			path{name: "three copies", copies: 3, mode: message.Persistent, limit: cost{0.5, 30}})
	})
	t.Run("delivering", func(t *testing.T) {
		batched.deliver(t, nodes,
			path{name: "to another node", through: 1, copies: 1, mode: message.Persistent, limit: cost{0.25, 8}},
			path{name: "three copies", copies: 3, mode: message.Persistent, limit: cost{0.35, 20}})
	})
}

func (m member) segmentBytes(t *testing.T) (total int64) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(m.DataDirectory, "messages", "segment-*"))
	harness.Check(t, err)
	for _, file := range files {
		info, err := os.Stat(file)
		harness.Check(t, err)
		total += info.Size()
	}
	return total
}
