package consensus

import (
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// storage is the log as Raft reads it, and the writes on their way to the disk.
type storage struct {
	*raft.MemoryStorage
	consensus *Consensus
	worker    loop.Worker
	queued    []write
	// roleChange is the index of the last change of roles that was stored.
	roleChange   uint64
	writing      bool
	writingSince time.Time
	// hardState is the latest. A change of its commit index alone is not worth a sync.
	hardState *pb.HardState
	loaded    catalog.Index
	// received is the index of the last snapshot from a leader, written or not.
	received uint64
	// partial files have lost something. Once the node has caught up, a snapshot says that they are whole again.
	partial bool
}

// A write is a change, and the messages that may be sent once it is synced.
type write struct {
	Record
	needed    bool
	responses []*pb.Message
}

// Snapshot gives Raft the current state, as a new member accepts only a snapshot that lists it.
func (s *storage) Snapshot() (*pb.Snapshot, error) {
	c := s.consensus
	term, err := s.Term(uint64(c.catalog.Index()))
	if err != nil {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return newSnapshot(c.catalog.Snapshot(), term, c.roles), nil
}

func (c *Consensus) load() error {
	stored, err := c.options.Disk.Load()
	if err != nil {
		return err
	}
	c.amnesic = stored.Partial
	c.storage = storage{MemoryStorage: raft.NewMemoryStorage(), consensus: c, worker: c.loop.NewWorker(), partial: stored.Partial}
	if !raft.IsEmptySnap(stored.Snapshot) {
		if err := c.restore(stored.Snapshot); err != nil {
			return err
		}
	}
	c.storage.hardState = &pb.HardState{
		Term: new(stored.HardState.GetTerm()), Vote: new(stored.HardState.GetVote()),
		Commit: new(max(stored.HardState.GetCommit(), c.compaction.index)),
	}
	if last := c.compaction.index + uint64(len(stored.Entries)); c.storage.hardState.GetCommit() > last {
		return fmt.Errorf("the catalog's log is damaged: it ends at entry %d, and %d was committed", last, c.storage.hardState.GetCommit())
	}
	if err := c.storage.SetHardState(c.storage.hardState); err != nil {
		return err
	}
	c.storage.loaded = catalog.Index(c.compaction.index) + catalog.Index(len(stored.Entries))
	return c.storage.Append(stored.Entries)
}

// Loaded is the last entry that the disk had when the node started.
func (c *Consensus) Loaded() catalog.Index { return c.storage.loaded }

func (c *Consensus) restore(snapshot *pb.Snapshot) error {
	state, err := catalog.Decode[catalog.Snapshot](snapshot.GetData())
	if err != nil {
		return err
	}
	c.catalog.Restore(state)
	c.compaction.size, c.compaction.appliedSize = len(snapshot.GetData()), 0
	c.roles, c.compaction.index = snapshot.GetMetadata().GetConfState(), snapshot.GetMetadata().GetIndex()
	return c.storage.ApplySnapshot(&pb.Snapshot{Metadata: snapshot.GetMetadata()})
}

// store queues what Raft wants on the disk.
func (c *Consensus) store(message *pb.Message) {
	s := &c.storage
	w := write{Record: Record{Entries: message.GetEntries()}, needed: len(message.GetEntries()) > 0, responses: message.GetResponses()}
	if !raft.IsEmptySnap(message.GetSnapshot()) {
		w.Snapshot, w.Restart, w.needed = message.GetSnapshot(), true, true
		s.received = w.Snapshot.GetMetadata().GetIndex()
	}
	for _, entry := range w.Entries {
		if entry.GetType() == pb.EntryConfChange {
			s.roleChange = entry.GetIndex()
		}
	}
	if message.Term != nil {
		// After a crash of all, a node that has forgotten the commit of a change of roles would wait for voters that are not needed.
		w.needed = w.needed || s.hardState.GetCommit() < s.roleChange && message.GetCommit() >= s.roleChange
		w.needed = w.needed || message.GetTerm() != s.hardState.GetTerm() || message.GetVote() != s.hardState.GetVote()
		s.hardState = &pb.HardState{Term: message.Term, Vote: message.Vote, Commit: message.Commit}
	}
	if n := len(w.Entries); n > 0 {
		c.rounds.end = catalog.Index(w.Entries[n-1].GetIndex())
		c.decoder.begin(w.Entries)
	}
	w.HardState = s.hardState
	s.queued = append(s.queued, w)
	c.write()
}

// write gives the worker all that is queued, for one sync.
func (c *Consensus) write() {
	s := &c.storage
	for !s.writing && len(s.queued) > 0 && !s.queued[0].needed {
		w := s.queued[0]
		s.queued = s.queued[1:]
		c.respond(w.responses)
	}
	if s.writing || len(s.queued) == 0 {
		return
	}
	writes := s.queued
	s.queued, s.writing, s.writingSince = nil, true, c.loop.Now()
	c.save(writes, true)
}

// save waits out a full disk. Meanwhile the write counts as stalled.
func (c *Consensus) save(writes []write, first bool) {
	s := &c.storage
	var err error
	s.worker.Submit(func() {
		changes := make([]Record, len(writes))
		for i, w := range writes {
			changes[i] = w.Record
		}
		err = c.options.Disk.Save(changes)
	}, func() {
		if disk.Passing(err) {
			if first {
				c.options.Log.Error("cannot write the catalog; trying again", "error", err)
			}
			c.loop.After(time.Second, func() { c.save(writes, false) })
			return
		}
		for i := 0; i < len(writes) && err == nil; i++ {
			err = c.written(&writes[i])
		}
		if err != nil {
			c.options.Fatal(fmt.Errorf("writing the catalog: %w", err))
			return
		}
		s.writing = false
		c.write()
	})
}

func (c *Consensus) written(w *write) error {
	if w.Restart {
		if err := c.restore(w.Snapshot); err != nil {
			return err
		}
		c.proposals.skipTo(c.catalog.Sequence(c.options.Node), c.catalog.Index())
		defer c.applied()
	}
	if err := c.storage.Append(w.Entries); err != nil {
		return err
	}
	c.respond(w.responses)
	return nil
}

func (c *Consensus) respond(responses []*pb.Message) {
	for _, response := range responses {
		if response.GetTo() == uint64(c.options.Node) {
			_ = c.raft.Step(response) // it refuses only a response from a node that has been removed
		} else {
			c.sendRaft(response)
		}
	}
	c.step.Schedule()
}
