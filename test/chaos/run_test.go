//go:build chaos

package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/harness"
)

const nodeCount = 5

// A run is rounds of overlapping faults. After each, the cluster must heal while the load goes on.
type run struct {
	settings
	t       *testing.T
	record  *recorder
	network *network
	nodes   []*harness.Node
	// settled is the last moment by which all that was confirmed, hoards aside, has been acked.
	settled chaos.Moment

	// claimed are the nodes whose processes a fault has to itself. The lock of released guards them.
	claimed  map[*harness.Node]bool
	released *sync.Cond
}

// hushed keeps the logs of hundreds of starts out of the test's output. They go to files.
type hushed struct{ testing.TB }

func (hushed) Logf(string, ...any) {}

func startRun(t *testing.T, s settings) *run {
	r := &run{settings: s, t: t, record: newRecorder(t, s.Directory), network: newNetwork(t)}
	r.claimed, r.released = map[*harness.Node]bool{}, sync.NewCond(&sync.Mutex{})
	// Registered first, so that it runs when the nodes have ended and their crashes are known.
	t.Cleanup(r.saveEvidence)
	// Slow moves are open to more faults.
	cluster := harness.NewCluster(hushed{t}, nodeCount, "--loopback-users", "none", "--move-rate", "4MiB")
	r.nodes = cluster.Nodes
	var join []string
	for _, node := range r.nodes {
		r.network.attach(t, node)
		node.DataDirectory = filepath.Join(s.Directory, node.Name)
		join = append(join, node.ClusterAddress)
	}
	for _, node := range r.nodes {
		node.Join = join
	}
	cluster.Start()
	r.declareQueues()
	return r
}

// play returns once all clients have ended.
func (r *run) play() {
	publishers, consumers := newCrew(r.t.Context()), newCrew(r.t.Context())
	defer consumers.stop()
	defer publishers.stop()
	r.startClients(publishers, consumers)
	replay := r.startReplay(publishers, consumers)

	end, healed := time.Now().Add(r.Duration), r.awaitRecovery()
	for round := uint64(1); healed && !r.t.Failed() && time.Now().Before(end); round++ {
		r.record.note("round %d", round)
		r.playRound(r.random("round", round))
		healed = r.awaitRecovery()
	}
	publishers.stop()
	r.drain(consumers)
	replay.audit()
}

// random gives each part of the run numbers of its own, so that the timing of one does not change another's.
func (r *run) random(part string, number uint64) *rand.Rand {
	var seed [32]byte
	copy(seed[:], fmt.Sprintf("%x %x %s", r.Seed, number, part))
	return rand.New(rand.NewChaCha8(seed))
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// A crew is goroutines that are stopped together.
type crew struct {
	sync.WaitGroup
	ctx    context.Context
	cancel context.CancelFunc
}

func newCrew(parent context.Context) *crew {
	c := &crew{}
	c.ctx, c.cancel = context.WithCancel(parent)
	return c
}

func (c *crew) stop() {
	c.cancel()
	c.Wait()
}
