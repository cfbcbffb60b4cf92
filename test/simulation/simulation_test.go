// Package simulation_test runs everything below the protocols on a fake clock,
// network and disk, and checks the promises through crashes and partitions.
//
//	go test ./test/simulation -run Replay -seed 17 -v    one seed, with its story
//	go test ./test/simulation -run DiskReplay -seed 17 -v    the same for a seed with bad disks
//	go test ./test/simulation -run Soak -soak 30m -timeout 0    fresh seeds
package simulation_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

var (
	seeds      = flag.Uint64("seeds", defaultSeeds, "how many seeds TestSeeds runs")
	replaySeed = flag.Uint64("seed", 1, "the seed that TestReplay runs")
	soak       = flag.Duration("soak", 0, "how long TestSoak goes on after its first seed")
)

const healTime = time.Minute

func TestSeeds(t *testing.T) {
	deliveries, held, passedOn, acrossRaises, read := 0, 0, 0, 0, 0
	for seed := uint64(1); seed <= *seeds; seed++ {
		w := simulate(t, seed, io.Discard)
		if acrossRaises += w.acrossRaises; w.stream != nil {
			read += w.stream.read
		}
		for _, queue := range w.queues {
			deliveries, held, passedOn = deliveries+queue.deliveries, held+queue.held, passedOn+len(queue.passedOn)
		}
		if t.Failed() {
			return
		}
	}
	if deliveries < 500*int(*seeds) || held < 20*int(*seeds) || passedOn < 2*int(*seeds) || acrossRaises < 2*int(*seeds) || read < 100*int(*seeds) {
		t.Errorf("%d seeds made only %d deliveries, %d held publishes, %d commits with acks, %d keys across a raise and %d reads of a stream, which proves little",
			*seeds, deliveries, held, passedOn, acrossRaises, read)
	}
}

// story is where a world tells what happens in it.
func story() io.Writer {
	if testing.Verbose() {
		return os.Stdout
	}
	return io.Discard
}

func TestReplay(t *testing.T) { replay(t, (*world).play) }

func replay(t *testing.T, play func(*world)) {
	t.Helper()
	if first, second := enact(t, *replaySeed, story(), play), enact(t, *replaySeed, io.Discard, play); first.trace.Sum64() != second.trace.Sum64() {
		t.Errorf("seed %d ran differently the second time", *replaySeed)
	}
}

func TestSoak(t *testing.T) {
	first := *seeds + 1
	if *soak > 0 {
		first = rand.Uint64() >> 16
	}
	count := uint64(0)
	for start := time.Now(); count == 0 || time.Since(start) < *soak; count++ {
		simulate(t, first+count, io.Discard)
		enact(t, first+count, io.Discard, (*world).playDisks)
	}
	t.Logf("%d seeds ran, from %d on", count, first)
}

func simulate(t *testing.T, seed uint64, output io.Writer) *world {
	t.Helper()
	return enact(t, seed, output, (*world).play)
}

func enact(t *testing.T, seed uint64, output io.Writer, play func(*world)) *world {
	t.Helper()
	w := newWorld(seed, output)
	t.Run("", func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed) // Raft draws its election time-outs from crypto/rand
		defer func() {
			if cause := recover(); cause != nil {
				w.fail("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		play(w)
	})
	if w.failure != nil {
		t.Errorf("seed %d: %v", seed, w.failure)
	}
	return w
}

func (w *world) play() {
	w.calm = w.chance(1, 8)
	w.gentle, w.zoned = w.calm || w.chance(1, 4), w.chance(1, 4)
	size := pick(w, 3, 3, 4, 5)
	for i := range size {
		w.grow(i == 2 && w.chance(1, 5))
	}
	w.declare(plain, 2, 0, nil)
	w.declare(plain, pick(w, 2, 3), pick(w, 0, 0, 2), nil)
	w.declare(plain, pick(w, 1, 1, 2, 9), 0, nil)
	if w.chance(1, 2) {
		w.declare(plain, pick(w, 1, 2, 2), 0, field.Table{}.With(catalog.ArgumentWhenDown, field.String(string(catalog.HoldAll))))
	}
	w.declareFeatures()
	// More queues than a node repairs at one time.
	for range pick(w, 0, 0, 0, 0, 0, 0, 0, 10) {
		w.declare(plain, pick(w, 2, 3), 0, nil)
	}
	w.chooseManaged()
	if w.operate(); w.calm || w.chance(1, 3) {
		w.declarePartitioned()
	}
	if w.chance(1, 3) {
		w.declareStream()
	}
	switch w.publishing = true; {
	case w.calm:
		w.runCalmly()
	case w.gentle:
		w.runGently(3)
	default:
		w.runWild(10 * time.Second)
	}
	w.mend()

	w.publishing, w.draining = false, true
	for _, queue := range w.queues {
		queue.holdTime = min(queue.holdTime, 500*time.Millisecond) // the slowest consumers would take minutes over a backlog
	}
	w.await("the queues draining", 2*healTime, w.drained)
	for _, m := range w.machines {
		m.vouch(everything)
	}
	for _, queue := range w.queues {
		queue.audit()
		queue.auditCommits()
	}
	if w.partitioned != nil {
		w.acrossRaises = w.partitioned.audit()
	}
	if w.stream != nil {
		w.stream.audit()
	}
	w.checkEmptyAfterFailover()
	w.checkMemory()
}

func (w *world) newLedger(kind feature, factor int) *ledger {
	return &ledger{
		world: w, name: fmt.Sprint("q", len(w.queues)+1), feature: kind, factor: factor, byBody: map[string]*entry{}, byID: map[message.ID]*entry{},
		audience: pick(w, everyNode, everyNode, firstNode, firstNode, nobody), holdTime: pick(w, 5*time.Millisecond, 500*time.Millisecond),
	}
}

func (w *world) commit(command catalog.Command) {
	m, done := pick(w, w.present()...), false
	m.loop.Do(func() {
		m.core.Consensus.Propose(command, func(outcome catalog.Outcome) { done = outcome == catalog.Done })
	})
	w.await("a command", 10*time.Second, func() bool { return done })
}

func (w *world) declare(kind feature, factor, minCopies int, arguments field.Table) *ledger {
	return w.declareAs(catalog.Definition{Durable: true, Arguments: arguments}, kind, factor, minCopies)
}

func (w *world) declareAs(definition catalog.Definition, kind feature, factor, minCopies int) *ledger {
	queue := w.newLedger(kind, factor)
	definition.Vhost, definition.Name = catalog.DefaultVhost, queue.name
	if factor > 1 {
		definition.Factor, definition.MinCopies = factor, minCopies
	}
	w.commit(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition, Locator: "random", Seed: w.Random.Uint64()}})
	return w.track(queue, w.newest().Vhost(definition.Vhost).Queue(queue.name).ID)
}

func (w *world) track(queue *ledger, id ident.Queue) *ledger {
	record := w.newest().Queue(id)
	queue.seen, queue.durable = record, record.Durable
	queue.id, queue.minCopies, w.queues = id, w.newest().MinCopies(record), append(w.queues, queue)
	settings := record.Settings()
	queue.rejects, queue.holdsAll = settings.Overflow != catalog.DropHead, record.WhenDown() == catalog.HoldAll
	w.note("%s has factor %d and minimum %d, on %d; %v", queue.name, queue.factor, queue.minCopies, record.Copies, record.Arguments.Map())
	return queue
}

// awaitHealth revives every machine, and waits until each queue has its copies, all in sync, and no others.
// Every move and drain must have ended by then.
func (w *world) awaitHealth() {
	w.healing = true
	defer func() { w.healing = false }()
	w.await("healing", healTime, func() bool {
		for _, m := range w.machines {
			m.revive()
		}
		newest := w.newest()
		return !slices.ContainsFunc(w.present(), func(m *machine) bool {
			return m.client == nil || m.core.Catalog.Index() < w.answered || newest.Member(m.id).Health != catalog.Running || m.drainPending() ||
				slices.ContainsFunc(m.store.Queues(), func(id ident.Queue) bool {
					return !id.IsSpool() && (newest.Queue(id) == nil || !slices.Contains(newest.Queue(id).Copies, m.id))
				})
		}) && !slices.ContainsFunc(newest.Queues(), func(record *catalog.Queue) bool {
			return newest.Down(record) || len(record.InSync) != newest.WantedCopies(record) || len(record.Copies) != len(record.InSync) ||
				record.Persisted != record.Spreads() || len(record.Moves)+len(record.Gaps) > 0
		})
	})
}

// drained reports whether every publish is answered, and every copy is empty.
func (w *world) drained() bool {
	for _, m := range w.present() {
		if m.revive(); m.client == nil || m.client.sending() || !m.core.Courier.Idle() || len(m.core.Holder.Targets()) > 0 {
			return false
		}
		for _, queue := range w.queues {
			if stored, _ := m.core.Host.Stored(queue.id); stored.Messages > 0 {
				return false
			}
		}
	}
	return w.partitioned.drained() && w.stream.drained()
}

func (w *world) checkEmptyAfterFailover() {
	w.gentle, w.calm = false, false
	queue := pick(w, w.queues...)
	w.run(50 * time.Millisecond) // for the last settles to reach the disks
	before := queue.deliveries
	w.machine(queue.follow().Owner).crash(killed)
	w.run(w.anyScale(time.Second))
	w.awaitHealth()
	w.await("the queues draining again", healTime, w.drained)
	if queue.deliveries != before {
		w.fail("%s was drained and acked, and delivered %d more after a failover", queue.name, queue.deliveries-before)
	}
}
