// Package consensus replicates the catalog with Raft, and adds what the cluster
// needs on top: proposals that apply once, leases, and a watch on every member.
package consensus

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Tick is the step of Raft's clock and of the watch on members.
const Tick = 50 * time.Millisecond

const (
	// The leader's heartbeat comes five times within SuspectAfter, as far as these bounds allow.
	minHeartbeatTicks, maxHeartbeatTicks = 2, 4
	electionTicks                        = 10
	maxMessageSize                       = 1 << 20
)

// Options configure a Consensus.
type Options struct {
	Node    ident.Node
	Disk    Disk
	Catalog *catalog.Catalog
	Random  *rand.Rand
	Log     *slog.Logger
	// ProposalTimeout is how long Propose waits for a majority.
	ProposalTimeout time.Duration
	// SnapshotEvery is the least number of small entries between snapshots.
	SnapshotEvery uint64
	// Applied is called when the catalog has changed, before any proposer is answered.
	Applied func()
	// Watched is called every tick, and when the leader, the lease or a member's contact changes.
	Watched func()
	// DiskFull and DiskStall are the state of this node's store, which it tells the voters.
	DiskFull  func() bool
	DiskStall func() time.Duration
	// UnfitAfter is how long one write may take, and SuspectAfter how long a node may be silent.
	UnfitAfter, SuspectAfter time.Duration
	Fatal                    func(error)
}

// Consensus is this node's part in the Raft group. It belongs to the main loop.
type Consensus struct {
	options Options
	loop    *loop.Loop
	catalog *catalog.Catalog
	raft    *raft.RawNode
	storage storage
	step    *loop.Task
	watched *loop.Task
	ticker  *loop.Timer
	ticks   uint64
	// heartbeatTicks is the leader's pace. This node last answered it at tick answeredAt.
	heartbeatTicks, answeredAt uint64
	// An amnesic node may have forgotten votes and entries, until it has a boot.
	amnesic, hasBooted bool
	deadlocked         int
	unfit              bool

	roles  *pb.ConfState
	leader ident.Node
	term   uint64

	compaction compaction
	decoder    decoder
	contacts   map[ident.Node]*contact
	leases     leases
	proposals  proposals
	rounds     rounds
	takeover   takeover
	scratch    []byte
}

// Open loads Raft's state and the catalog's last snapshot. It blocks on the disk.
func Open(l *loop.Loop, options Options) (*Consensus, error) {
	c := &Consensus{options: options, loop: l, catalog: options.Catalog, contacts: map[ident.Node]*contact{}}
	c.step, c.watched, c.ticker = l.NewTask(c.drain), l.NewTask(options.Watched), l.NewTimer(c.tick)
	c.proposals.flush, c.takeover.timer = l.NewTask(c.sendProposals), l.NewTimer(c.campaign)
	c.proposals.overdue = l.NewTimer(c.sendUnsent)
	c.rounds.review, c.rounds.overdue = l.NewTask(c.reviewRound), l.NewTimer(c.beginRound)
	c.compaction.encoder, c.decoder.worker = l.NewWorker(), l.NewWorker()
	c.heartbeatTicks = uint64(min(max(options.SuspectAfter/5/Tick, minHeartbeatTicks), maxHeartbeatTicks))
	c.leases = newLeases(l.Now(), options.Random.Uint64())
	if err := c.load(); err != nil {
		return nil, err
	}
	var err error
	c.raft, err = raft.NewRawNode(&raft.Config{
		ID: uint64(options.Node), Storage: &c.storage, Applied: uint64(c.catalog.Index()),
		ElectionTick: electionTicks, HeartbeatTick: int(c.heartbeatTicks), CheckQuorum: true, PreVote: true,
		AsyncStorageWrites: true, StepDownOnRemoval: true,
		MaxSizePerMsg: maxMessageSize, MaxInflightMsgs: 256, MaxInflightBytes: 8 * maxMessageSize,
		MaxUncommittedEntriesSize: 64 * maxMessageSize,
		Logger:                    &raft.DefaultLogger{Logger: slog.NewLogLogger(options.Log.Handler(), slog.LevelDebug)},
	})
	return c, err
}

// Start begins to take part.
func (c *Consensus) Start() {
	c.options.Applied()
	c.tick()
}

func (c *Consensus) tick() {
	c.ticks++
	c.ticker.Reset(Tick)
	c.raft.Tick()
	c.step.Schedule()
	c.watch()
	c.watchDisk()
	c.watchAmnesia()
	c.renewLeases()
	c.retryProposals()
	c.watched.Schedule()
}

// drain acts on all that Raft has ready.
func (c *Consensus) drain() {
	for c.campaignAlone(); c.raft.HasReady(); c.campaignAlone() {
		ready := c.raft.Ready()
		c.noteLeader()
		for _, message := range ready.Messages {
			switch message.GetTo() {
			case raft.LocalAppendThread:
				c.store(message)
			case raft.LocalApplyThread:
				c.apply(message)
			default:
				c.accompany(message)
				c.sendRaft(message)
			}
		}
	}
}

// campaignAlone spares a cluster of one the election time-out.
func (c *Consensus) campaignAlone() {
	if c.leader == 0 && slices.Equal(c.roles.GetVoters(), []uint64{uint64(c.options.Node)}) &&
		c.raft.BasicStatus().RaftState == raft.StateFollower {
		_ = c.raft.Campaign() // it reports no error
	}
}

func (c *Consensus) noteLeader() {
	status := c.raft.BasicStatus()
	leader, term := ident.Node(status.Lead), status.GetTerm()
	if leader == c.leader && term == c.term {
		return
	}
	c.leader, c.term = leader, term
	c.rounds.gathered = nil // a deposed leader must not pass its verdicts on, and the rest is sent again
	c.leases.newTerm(c.loop.Now(), c.Leading())
	c.watched.Schedule()
	if leader != 0 {
		level := slog.LevelInfo
		if len(c.catalog.Members()) <= 1 {
			level = slog.LevelDebug
		}
		c.options.Log.Log(context.Background(), level, "the catalog has a new leader", "leader", c.catalog.Name(leader), "term", term)
		c.sendAll()
		c.reportProgress(leader)
	}
}

func (c *Consensus) apply(message *pb.Message) {
	for _, entry := range message.GetEntries() {
		if err := c.applyEntry(entry); err != nil {
			c.options.Fatal(fmt.Errorf("applying entry %d of the catalog: %w", entry.GetIndex(), err))
			return
		}
	}
	c.respond(message.GetResponses())
	c.compact()
	c.applied()
}

func (c *Consensus) applyEntry(entry *pb.Entry) error {
	batch, err := c.decoder.take(entry)
	if entry.GetType() == pb.EntryConfChange {
		err = c.applyRoleChange(entry.GetData())
	}
	if err != nil {
		return err
	}
	index := catalog.Index(entry.GetIndex())
	c.compaction.appliedSize += len(entry.GetData())
	c.catalog.Apply(index, batch, func(number uint64, outcome catalog.Outcome) {
		if batch.Boot != 0 && batch.Boot == c.proposals.boot {
			c.proposals.decide(number, index, outcome)
		}
	})
	if c.Leading() && entry.GetTerm() == c.term {
		c.leases.established(index)
	}
	return nil
}

// applied spreads the news of a changed catalog.
func (c *Consensus) applied() {
	c.options.Applied()
	c.answerApplied()
	if c.Leading() {
		c.settle()
	} else {
		c.reportProgress(c.leader)
	}
	c.watched.Schedule()
}

// Leader is the Raft leader as far as this node knows, or 0.
func (c *Consensus) Leader() ident.Node { return c.leader }

// Leading reports whether this node is the leader.
func (c *Consensus) Leading() bool { return c.leader == c.options.Node }

// Established reports whether this node leads and has applied all that earlier leaders committed.
func (c *Consensus) Established() bool { return c.Leading() && c.leases.floor != 0 }
