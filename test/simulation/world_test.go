package simulation_test

import (
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/node"
	"github.com/warrenmq/warren/internal/node/config"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/store"
)

// Small files and short waits bring retiring, spilling, snapshots and repair into every run.
var sizes = store.Sizes{JournalFile: 16 << 10, Alignment: 128, Segment: 4 << 10, Block: 512, Memory: 16 << 10, Cache: 8 << 10}

func timing() config.Timing {
	t := config.Default().Timing
	t.LostAfter, t.RepairAfter, t.UrgentRepairAfter = 4*time.Second, 3*time.Second, time.Second
	return t
}

// A world is one seed's cluster, network and clients.
type world struct {
	*loop.Simulation
	machines []*machine
	network  network
	queues   []*ledger
	// stream is nil in most worlds.
	stream *stream
	// partitioned is nil in most worlds. AcrossRaises is what its audit has found.
	partitioned  *partitioned
	acrossRaises int
	latest       *catalog.Catalog
	// answered is the highest catalog index whose change a proposer was told of.
	answered catalog.Index
	// gentle worlds have one fault at a time and spare the first machine, whose clients must notice nothing.
	gentle bool
	// calm worlds are gentle ones with no fault at all. They spare every client, and redeliver nothing unasked.
	calm  bool
	zoned bool
	// With badDisks, messages may wait for another copy while later ones are delivered.
	// An amnesic world has had a copy lose part of its log, and so what was acked and delivered.
	badDisks, amnesic bool
	// saved counts the messages that some copy in sync has lost and another has kept.
	saved int
	// drainable is the machine that the operator drains and resumes, or nil.
	drainable *machine
	// harmed is the machine with a gentle world's fault, until all is healed.
	harmed     *machine
	publishing bool
	draining   bool
	// The operator keeps still while the world is healing.
	healing bool

	started time.Time
	trace   hash.Hash64
	output  io.Writer
	failure error
}

type power uint8

const (
	running power = iota
	// killed machines refuse connections, and those that are off are silent.
	killed
	off
)

// A machine keeps its disks through crashes.
type machine struct {
	world    *world
	id       ident.Node
	name     string
	zone     string
	witness  bool
	messages *disk.Memory
	raft     consensus.MemoryDisk
	fresh    bool
	damaged  bool
	// A wiped machine never runs again.
	wiped bool

	power    power
	paused   bool
	stopping bool
	// pausedFor adds up the time in which it could answer nobody.
	pausedFor time.Duration
	pausedAt  time.Time
	loop      *loop.Simulated
	store     *store.Store
	core      *node.Core
	handlers  peer.Handlers
	client    *client
	// untold messages were published through this process, without confirms.
	untold []*entry
}

func newWorld(seed uint64, output io.Writer) *world {
	w := &world{Simulation: loop.NewSimulation(seed), trace: fnv.New64a(), output: output}
	w.started, w.network.world = w.Now(), w
	return w
}

func (w *world) note(format string, values ...any) {
	_, _ = fmt.Fprintf(io.MultiWriter(w.trace, w.output), "%9.4f %s\n", w.Now().Sub(w.started).Seconds(), fmt.Sprintf(format, values...))
}

func (w *world) fail(format string, values ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf(format, values...)
		w.note("FAILED: %v", w.failure)
	}
}

// await runs until a condition holds, and fails if it does not in time.
func (w *world) await(what string, limit time.Duration, condition func() bool) {
	for end := w.Now().Add(limit); w.failure == nil && !condition(); w.run(20 * time.Millisecond) {
		if w.Now().After(end) {
			w.fail("%s did not happen within %v", what, limit)
		}
	}
}

func (w *world) run(stretch time.Duration) {
	w.RunUntil(stretch, func() bool { return w.failure != nil })
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return 1 + time.Duration(w.Random.Int64N(int64(limit)))
}

// anyScale draws short times as often as long ones.
func (w *world) anyScale(limit time.Duration) time.Duration { return w.upTo(limit >> w.Random.IntN(9)) }

func (w *world) chance(one, in int) bool { return w.Random.IntN(in) < one }

func pick[T any](w *world, among ...T) T { return among[w.Random.IntN(len(among))] }

func (w *world) machine(id ident.Node) *machine { return w.machines[id-1] }

// newest is the most advanced catalog that any node has had.
func (w *world) newest() *catalog.Catalog {
	for _, m := range w.machines {
		if m.core != nil && (w.latest == nil || m.core.Catalog.Index() > w.latest.Index()) {
			w.latest = m.core.Catalog
		}
	}
	return w.latest
}

// grow adds a machine, which founds the cluster or joins it.
func (w *world) grow(witness bool) {
	id := ident.Node(len(w.machines) + 1)
	m := &machine{world: w, id: id, name: fmt.Sprint("n", int(id)), witness: witness, messages: disk.NewMemory(), fresh: true, power: killed}
	if w.machines = append(w.machines, m); w.zoned {
		m.zone = pick(w, "a", "b", "c")
	}
	if first := w.machines[0]; m == first {
		if err := consensus.Found(&m.raft, id, catalog.Found(catalog.Member{ID: id, Name: m.name}, catalog.DefaultVhost, catalog.Command{PutUser: &catalog.User{Name: user}})); err != nil {
			w.fail("founding: %v", err)
		}
	} else {
		var decision peer.Decision
		first.loop.Do(func() {
			first.core.Admit(peer.Applicant{Node: id, Name: m.name, Address: m.name}, func(d peer.Decision, _ string) { decision = d })
		})
		w.await("a join", 10*time.Second, func() bool { return decision == peer.Accepted })
	}
	w.network.add(m)
	m.start()
	w.await("a new node being ready", 10*time.Second, func() bool { return m.client != nil })
}

// Write passes the node's log to the world's trace.
func (m *machine) Write(line []byte) (int, error) {
	m.world.note("%s: %s", m.name, line[:len(line)-1])
	return len(line), nil
}

func (m *machine) start() {
	w := m.world
	w.note("%s starts", m.name)
	log := slog.New(slog.NewTextHandler(m, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		if a.Key == slog.LevelKey && a.Value.String() == slog.LevelError.String() && !m.damaged && !w.badDisks {
			w.After(0, func() { w.fail("%s logged an error, though its disk is not damaged", m.name) })
		}
		return a
	}}))
	fatal := func(err error) { w.fail("%s: %v", m.name, err) }
	m.loop, m.power, m.paused, m.stopping = w.NewSharded(pick(w, 1, 2, 3, 5)), running, false, false
	m.loop.WorkTime = pick(w, time.Millisecond, time.Millisecond, 10*time.Millisecond)
	m.loop.Do(func() {
		var err error
		m.store, err = store.Recover(m.loop.Loop, store.Options{Sizes: sizes, Directory: m.messages, Fresh: m.fresh, Salt: uint64(m.id), FreeLimit: 1, Log: log, Fatal: fatal})
		if err != nil {
			panic(err)
		}
		m.core, err = node.NewCore(m.loop.Loop, node.CoreOptions{
			Node: m.id, Address: m.name, Witness: m.witness, Timing: timing(), SnapshotEvery: 32, Disk: &m.raft, Store: m.store,
			Zone: m.zone, MoveRate: pick[int64](w, 0, 16<<10),
			Random: rand.New(rand.NewPCG(w.Random.Uint64(), 0)), Log: log, Fatal: fatal,
			Memory: memory.Sizes{Pool: pick(w, 4<<10, 1<<20), Link: 32 << 20}, Broker: broker.Config{MaxMessageSize: 1 << 20},
			Ready: func() { m.client = newClient(m) }, Changed: func(*catalog.Changes) { m.followDrain() },
		})
		if err != nil {
			panic(err)
		}
		m.fresh, m.handlers = false, m.core.Handlers()
		m.core.Start(&w.network)
	})
	w.network.started(m)
}

func (m *machine) closeClient() {
	if m.client != nil {
		m.client.closed, m.client = true, nil
	}
}

// crash loses what was not synced, or some of it.
func (m *machine) crash(to power) {
	if m.power != running {
		return
	}
	m.world.note("%s crashes; silently: %v", m.name, to == off)
	m.world.newest()
	m.closeClient()
	m.vouch(m.onDisk)
	m.loop.Stop()
	m.power, m.paused, m.messages = to, false, m.messages.PowerCut(m.world.Random)
	m.world.network.crashed(m)
}

func (m *machine) stop() {
	if m.power != running || m.paused || m.stopping {
		return
	}
	m.world.note("%s shuts down", m.name)
	m.stopping = true
	stopped := m.loop
	stopped.Do(func() {
		m.core.Broker.End("the node stops")
		m.core.Stop(func() {
			m.world.After(0, func() {
				if m.loop == stopped {
					m.vouch(everything)
					m.crash(killed)
				}
			})
		})
	})
}

func (m *machine) pause() {
	if m.power == running && !m.paused {
		m.world.note("%s is frozen", m.name)
		m.paused, m.pausedAt = true, m.world.Now()
		m.loop.Pause()
	}
}

// revive undoes whatever keeps the machine from running.
func (m *machine) revive() {
	switch {
	case m.wiped:
	case m.power != running:
		m.start()
	case m.paused:
		m.world.note("%s thaws", m.name)
		m.paused, m.pausedFor = false, m.pausedFor+m.world.Now().Sub(m.pausedAt)
		m.loop.Resume(m.checkLease)
		m.world.network.flow()
	}
}

// checkLease is promise 5.
func (m *machine) checkLease() {
	if m.core.Consensus.InTouch() && m.core.Catalog.Index() < m.world.answered {
		m.world.fail("promise 5: %s is in touch at index %d, and %d has been answered", m.name, m.core.Catalog.Index(), m.world.answered)
	}
}
