package consensus

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/loop"
)

func TestACommandWaitsUntilEveryMemberKnowsIt(t *testing.T) {
	const timeout = 5 * time.Second
	stored := &MemoryDisk{}
	check(t, Found(stored, 1, &catalog.Snapshot{Index: 1, LastBoot: 2, Members: []*catalog.Member{
		{ID: 1, Name: "upgraded", Boot: 1, Token: 1, Health: catalog.Running, Protocol: catalog.Protocol},
		{ID: 2, Name: "older", Boot: 2, Token: 2, Health: catalog.Lost, Protocol: catalog.Protocol - 1},
	}}))
	simulation := loop.NewSimulation(1)
	l := simulation.NewLoop()
	var c *Consensus
	var answers []string
	answer := func(name string, want catalog.Outcome) func(catalog.Outcome) {
		return func(got catalog.Outcome) {
			if answers = append(answers, name); got != want {
				t.Errorf("%s has outcome %d, want %d", name, got, want)
			}
		}
	}
	expect := func(after time.Duration, want ...string) {
		t.Helper()
		if simulation.Run(after); !slices.Equal(answers, want) {
			t.Fatalf("answered are %q, want %q", answers, want)
		}
	}
	l.Do(func() {
		var err error
		c, err = Open(l.Loop, Options{
			Node: 1, Disk: stored, Catalog: catalog.New(), Random: rand.New(rand.NewPCG(1, 1)), Log: slog.New(slog.DiscardHandler),
			ProposalTimeout: timeout, SnapshotEvery: 100, UnfitAfter: time.Minute, SuspectAfter: time.Second,
			Applied: func() {}, Watched: func() {}, Fatal: func(err error) { t.Error(err) },
			DiskFull: func() bool { return false }, DiskStall: func() time.Duration { return 0 },
		})
		check(t, err)
		c.Start()
		c.SetBoot(1)
		c.Insist(catalog.Command{Since: catalog.Protocol}, answer("patient", catalog.Done))
		c.Propose(catalog.Command{Since: catalog.Protocol}, answer("impatient", catalog.Unspoken))
		c.Propose(catalog.Command{}, answer("known", catalog.Done))
	})
	expect(timeout-time.Second, "known")
	expect(time.Minute, "known", "impatient")

	upgrade := catalog.Command{Register: &catalog.Register{Previous: 2, Token: 3, Protocol: catalog.Protocol}}
	l.Do(func() { c.propose(&catalog.Batch{Node: 2, Commands: []catalog.Command{upgrade}}) })
	expect(time.Second, "known", "impatient", "patient")
}
