package consensus

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const testTimeout = 5 * time.Second

// alone is node 1 in boot 1, the only voter of a simulated cluster.
type alone struct {
	*Consensus
	*loop.Simulation
	*loop.Simulated
}

func startAlone(t *testing.T, stored Disk, state *catalog.Snapshot) alone {
	check(t, Found(stored, 1, state))
	a := alone{Simulation: loop.NewSimulation(1)}
	a.Simulated = a.NewLoop()
	a.Do(func() {
		var err error
		a.Consensus, err = Open(a.Loop, Options{
			Node: 1, Disk: stored, Catalog: catalog.New(), Random: rand.New(rand.NewPCG(1, 1)), Log: slog.New(slog.DiscardHandler),
			ProposalTimeout: testTimeout, SnapshotEvery: 100, UnfitAfter: time.Minute, SuspectAfter: time.Second,
			Applied: func() {}, Watched: func() {}, Fatal: func(err error) { t.Error(err) },
			DiskFull: func() bool { return false }, DiskStall: func() time.Duration { return 0 },
		})
		check(t, err)
		a.Start()
		a.SetBoot(1)
	})
	return a
}
