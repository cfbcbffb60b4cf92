package controller_test

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/controller"
)

const (
	// pass is the time between two of the controller's plans.
	pass        = 250 * time.Millisecond
	repairAfter = 3 * time.Second
)

// A cluster is a real controller on the only voter, node 1, under a fake clock. The other members are only
// records, which count as running until they are killed. The test's own commands take no Raft entry.
type cluster struct {
	*catalog.Catalog
	*loop.Simulation
	t          rapid.TB
	loop       *loop.Simulated
	raft       *consensus.Consensus
	controller *controller.Controller
	// changed has the queues whose owners have yet to look at them.
	changed []ident.Queue
}

// newCluster has a node in each of the zones that it is given.
func newCluster(t rapid.TB, zones ...string) *cluster {
	c := &cluster{Catalog: catalog.New(), Simulation: loop.NewSimulation(1), t: t}
	c.loop = c.NewLoop()
	var disk consensus.MemoryDisk
	err := consensus.Found(&disk, 1, catalog.Found(catalog.Member{ID: 1, Name: "n1"}, catalog.DefaultVhost))
	if err == nil {
		c.raft, err = consensus.Open(c.loop.Loop, consensus.Options{
			Node: 1, Disk: &disk, Catalog: c.Catalog, Random: c.Random, Log: slog.New(slog.DiscardHandler), SnapshotEvery: 1 << 30,
			Applied: c.applied, Watched: func() { c.controller.Review() }, Fatal: func(err error) { t.Fatal(err) },
			DiskFull: func() bool { return false }, DiskStall: func() time.Duration { return 0 }, UnfitAfter: time.Hour,
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	const never = 1000 * time.Hour
	c.controller = controller.New(c.loop.Loop, c.Catalog, c.raft, controller.Options{
		SuspectAfter: never, LostAfter: never, RepairAfter: repairAfter, UrgentRepairAfter: time.Second,
	})
	c.loop.Do(c.raft.Start)
	for i, zone := range zones {
		node := ident.Node(i + 1)
		c.do(catalog.Command{Join: &catalog.Member{ID: node, Name: fmt.Sprint("n", i+1)}})
		c.doFrom(node, catalog.Command{Register: &catalog.Register{Token: 1, Protocol: catalog.Protocol, Zone: zone}})
	}
	c.Run(3 * time.Second)
	return c
}

func (c *cluster) applied() {
	changes := c.TakeChanges()
	for _, change := range changes.Queues {
		if change.Old != nil && change.New != nil {
			c.changed = append(c.changed, change.New.ID)
		}
	}
	c.controller.Update(&changes)
}

func (c *cluster) doFrom(node ident.Node, command catalog.Command) (outcome catalog.Outcome) {
	c.loop.Do(func() {
		c.Apply(c.Index(), &catalog.Batch{Node: node, Commands: []catalog.Command{command}}, func(_ uint64, o catalog.Outcome) { outcome = o })
		c.applied()
	})
	return outcome
}

func (c *cluster) do(command catalog.Command) catalog.Outcome { return c.doFrom(1, command) }

func (c *cluster) declare(factor int) {
	definition := catalog.Definition{Vhost: catalog.DefaultVhost, Name: fmt.Sprintf("q%08d", c.QueueCount()), Durable: true}
	if factor > 1 {
		definition.Factor = factor
	}
	if outcome := c.do(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}}); outcome != catalog.Done {
		c.t.Fatalf("a declare has outcome %d", outcome)
	}
}

func (c *cluster) kill(node ident.Node) { c.loop.Do(func() { c.raft.Refused(node) }) }

func (c *cluster) drain(node ident.Node, draining bool) {
	c.do(catalog.Command{Drain: &catalog.Drain{Node: node, Draining: draining}})
}

// serve does what the owners would for the queues that have changed, as if copying took no time.
func (c *cluster) serve() {
	for ; len(c.changed) > 0; c.changed = c.changed[1:] {
		queue := c.Queue(c.changed[0])
		running := slices.DeleteFunc(slices.Clone(queue.Copies), func(node ident.Node) bool { return c.Member(node).Health != catalog.Running })
		change := &catalog.Change{Queue: queue.ID, Version: queue.Version, Nodes: running}
		switch {
		case len(queue.InSync) == 0 && len(queue.Offers) < len(queue.Copies):
			c.do(catalog.Command{Offer: &catalog.Offer{Queue: queue.ID, Epoch: queue.Epoch, Node: queue.Copies[len(queue.Offers)]}})
		case c.Down(queue):
		case !queue.Persisted && queue.Spreads():
			c.do(catalog.Command{Persist: change})
		case queue.Persisted && !queue.Spreads():
			c.do(catalog.Command{Relax: change})
		case !slices.Equal(running, queue.InSync):
			c.do(catalog.Command{SetInSync: change})
		case queue.Successor != 0:
			c.do(catalog.Command{HandOver: &catalog.Claim{Queue: queue.ID, Epoch: queue.Epoch}})
		case queue.Arrived():
			c.do(catalog.Command{FinishMove: change})
		}
	}
}

// step lets the controller plan once and the owners follow, and returns the number of Raft entries that took.
func (c *cluster) step() int {
	before := c.Index()
	c.Run(pass)
	c.serve()
	return int(c.Index() - before)
}

// settle steps until the controller has long been silent. It returns all entries, and the most in one step.
func (c *cluster) settle() (entries, peak int) {
	for steps, silence := 0, time.Duration(0); silence <= repairAfter; steps++ {
		count := c.step()
		if entries, peak, silence = entries+count, max(peak, count), silence+pass; count > 0 {
			silence = 0
		}
		if steps == 1000 {
			c.t.Fatalf("the controller does not come to rest; %d queues are moving", len(c.MovingQueues()))
		}
	}
	return entries, peak
}
