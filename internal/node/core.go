package node

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/outbox"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/controller"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/node/config"
	"github.com/warrenmq/warren/internal/queue/host"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/store"
)

// CoreOptions are all that a Core knows of the world.
type CoreOptions struct {
	Node          ident.Node
	Address       string
	Witness       bool
	Zone          string
	MoveRate      int64
	Timing        config.Timing
	SnapshotEvery uint64
	Disk          consensus.Disk
	Store         *store.Store
	Memory        memory.Sizes
	Broker        broker.Config
	Random        *rand.Rand
	Log           *slog.Logger
	// Ready says that a boot serves clients.
	Ready func()
	// Changed, unless nil, hears of the catalog's changes right after the broker.
	Changed func(*catalog.Changes)
	Fatal   func(error)
}

// Core is a node below its protocols. It has no clock, socket or file of its
// own, so the same code runs in a process and in a simulation.
type Core struct {
	Catalog   *catalog.Catalog
	Router    *route.Router
	Consensus *consensus.Consensus
	Host      *host.Host
	Holder    *holding.Holder
	Courier   *courier.Courier
	Broker    *broker.Broker

	options             CoreOptions
	loop                *loop.Loop
	network             peer.Network
	controller          *controller.Controller
	hasBooted, stopping bool
	// closing is the end of stopping, when only the store is waited for.
	closing bool
	registration
}

// NewCore loads the catalog and wires the parts. It blocks on the disk.
func NewCore(l *loop.Loop, options CoreOptions) (*Core, error) {
	c := &Core{options: options, loop: l, Catalog: catalog.New()}
	var err error
	c.Consensus, err = consensus.Open(l, consensus.Options{
		Node: options.Node, Disk: options.Disk, Catalog: c.Catalog, Random: options.Random, Log: options.Log,
		ProposalTimeout: options.Timing.ProposalTimeout, SnapshotEvery: options.SnapshotEvery,
		Applied: c.applied, Watched: c.watched, Fatal: options.Fatal,
		DiskFull:  func() bool { return options.Store.Pressure() == store.DiskLow },
		DiskStall: options.Store.Stall, UnfitAfter: 3 * options.Timing.SuspectAfter, SuspectAfter: options.Timing.SuspectAfter,
	})
	if err != nil {
		return nil, err
	}
	c.Router = route.New(c.Catalog)
	budget, letters := memory.NewBudget(options.Memory.Pool), &outbox.Totals{}
	c.Holder = holding.New(l, holding.Options{Node: options.Node, Catalog: c.Catalog, Consensus: c.Consensus, Store: options.Store, Random: options.Random, Log: options.Log})
	c.Courier = courier.New(l, courier.Options{Node: options.Node, Catalog: c.Catalog, Holder: c.Holder, OwnerTimeout: options.Timing.OwnerTimeout, Glutted: budget.LargeOutput.Full})
	var offices []*outbox.Office
	for shard, own := range l.Shards() {
		offices = append(offices, &outbox.Office{Loop: own, Catalog: c.Catalog, Consensus: c.Consensus.On(own), Router: c.Router.Share(), Courier: c.Courier.Ports[shard], Totals: letters})
	}
	c.Host = host.New(l, host.Options{
		Node: options.Node, Catalog: c.Catalog, Consensus: c.Consensus, Store: options.Store, Log: options.Log,
		DropAfter: options.Timing.SuspectAfter, LostAfter: options.Timing.LostAfter, MoveRate: options.MoveRate, LinkBacklog: options.Memory.Link,
		Spools:   func(shard int) host.Spools { return c.Holder.Shards[shard] },
		Outboxes: func(shard int) func(*catalog.Queue, host.Source) host.Outbox { return offices[shard].New },
		Abandoned: func(shard int, first *catalog.Queue, conditions rpc.Conditions) {
			c.Broker.Shards[shard].DeleteAbandoned(first, conditions, func() {})
		},
	})
	c.Broker = broker.New(l, broker.Options{
		Config: options.Broker, Node: options.Node, Catalog: c.Catalog, Consensus: c.Consensus, Router: c.Router, Courier: c.Courier,
		Offices: offices, Memory: budget, Random: options.Random, Log: options.Log,
	})
	c.controller = controller.New(l, c.Catalog, c.Consensus, controller.Options{
		SuspectAfter: options.Timing.SuspectAfter, LostAfter: options.Timing.LostAfter,
		RepairAfter: options.Timing.RepairAfter, UrgentRepairAfter: options.Timing.UrgentRepairAfter,
	})
	c.token = options.Random.Uint64()
	return c, nil
}

// Handlers are the core's ends of the links.
func (c *Core) Handlers() peer.Handlers {
	handlers := peer.Handlers{Refused: c.Consensus.Refused}
	handlers.Outbound[peer.Control], handlers.Inbound[peer.Control] = c.Consensus.Outbound(), c.Consensus.Inbound()
	handlers.Outbound[peer.Courier], handlers.Inbound[peer.Courier] = c.Courier.Hosts(), c.Host.Couriers()
	handlers.Outbound[peer.Replica], handlers.Inbound[peer.Replica] = c.Host.Backups(), c.Host.Owners()
	return handlers
}

// Start sets the node going.
func (c *Core) Start(network peer.Network) {
	c.network = network
	couriers, hosts := c.Courier.Hosts(), c.Host.Couriers()
	for i, shard := range c.loop.Shards() {
		peer.Loopback(shard, c.options.Node, couriers.Handlers[i].(peer.LocalHandler), hosts.Handlers[i].(peer.LocalHandler))
	}
	c.Consensus.Start()
}

// applied hands the catalog's changes to each part that follows it.
func (c *Core) applied() {
	changes := c.Catalog.TakeChanges()
	c.Router.Update(changes.Bindings)
	if c.Broker.Update(&changes); c.options.Changed != nil {
		c.options.Changed(&changes)
	}
	for _, change := range changes.Members {
		c.followMember(change)
	}
	c.logRemovals(&changes)
	c.followOwnBoot()
	c.Host.Update(&changes)
	c.Courier.Update(&changes)
	c.Holder.Update(&changes)
	c.controller.Update(&changes)
}

func (c *Core) followMember(change catalog.MemberChange) {
	member := change.New
	switch {
	case member.ID == c.options.Node:
		return
	case member.Health == catalog.Removed:
		c.network.Expel(member.ID)
	default:
		c.network.SetAddress(member.ID, member.Address)
	}
	// Before its own boot, a node is only replaying the past.
	if old := change.Old; c.boot != 0 && old != nil && (old.Health != member.Health || old.Boot != member.Boot) {
		log := c.options.Log.Warn
		if member.Health == catalog.Running {
			log = c.options.Log.Info
		}
		log("a node's state has changed", "node", member.Name, "state", string(member.Health))
		if old.Health.Alive() && member.Health == catalog.Lost {
			c.logQueuesDown(member)
		}
	}
}

func (c *Core) watched() {
	c.controller.Review()
	c.register()
	c.checkReady()
}

// Admit decides on a node that asks to join.
func (c *Core) Admit(applicant peer.Applicant, answer func(peer.Decision, string)) {
	known, namesake := c.Catalog.Member(applicant.Node), c.Catalog.MemberNamed(applicant.Name)
	switch {
	case known != nil && known.Health == catalog.Removed:
		answer(peer.Refused, "this node has been forgotten or replaced; start it on an empty --data-dir")
	case c.boot == 0:
		answer(peer.Later, "that node is starting")
	// A link can outlive its node. The applicant has just been reached at its address, so no other node runs there.
	case known == nil && namesake != nil && c.Consensus.Contact(namesake.ID).Linked && namesake.Address != applicant.Address:
		answer(peer.Refused, "a running node is named '"+applicant.Name+"'; choose another --name")
	case known == nil && namesake != nil && namesake.Health != catalog.Lost:
		answer(peer.Later, "the member named '"+applicant.Name+"' has not been declared lost")
	default:
		if known == nil && namesake != nil {
			c.logHeldLost(namesake)
		}
		member := &catalog.Member{ID: applicant.Node, Name: applicant.Name, Address: applicant.Address}
		c.Consensus.Propose(catalog.Command{Join: member}, func(outcome catalog.Outcome) {
			if outcome == catalog.Done {
				answer(peer.Accepted, "")
			} else {
				answer(peer.Later, "the cluster has no majority, or is busy with that name")
			}
		})
	}
}

// until calls done once a condition holds, or the time is up.
func (c *Core) until(limit time.Duration, condition func() bool, done func()) {
	const interval = 5 * time.Millisecond
	if limit <= 0 || condition() {
		done()
		return
	}
	c.loop.After(interval, func() { c.until(limit-interval, condition, done) })
}

// handoverPatience bounds how long a node that stops waits for its queues to move.
const handoverPatience = 20 * time.Second

// Stop hands over this node's replicated queues and its lead, as far as the
// other nodes let it, and calls done once all is on disk.
func (c *Core) Stop(done func()) {
	c.stopping = true
	raft := c.Consensus
	c.until(time.Second, c.Courier.Idle, func() {
		c.Courier.HoldUnanswered()
		if count := c.Courier.Unanswered(); count > 0 {
			c.options.Log.Warn("stopping with publishes that no queue has confirmed; they may be lost", "messages", count)
		}
		raft.Insist(catalog.Command{Leave: true}, nil)
		c.until(handoverPatience, func() bool { return c.boot == 0 || !raft.InTouch() || raft.Idle() && !c.Host.HandingOver() }, func() {
			if count := c.Host.LastCopies(); count > 0 {
				c.options.Log.Warn("stopping with the only in-sync copy of some replicated queues; they are down until this node is back, or gone if not durable", "queues", count)
			}
			resigning := raft.Leading() && raft.Resign()
			c.until(time.Second, func() bool { return !resigning || !raft.Leading() && raft.Leader() != 0 }, func() {
				c.closing = true
				c.Courier.HoldUnanswered()
				c.Holder.End()
				c.Host.Close(done)
			})
		})
	})
}
