package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// checkpoint syncs the copies' segments, and then journals their state and
// whatever they still need of the journal files up to retiring. A whole
// checkpoint also takes in the messages that were never journaled.
func (s *Store) checkpoint(copies []*Copy, retiring uint64, whole bool, done func()) {
	var unsynced []*segment
	var files []segment // for the worker
	for _, c := range copies {
		for _, l := range c.subqueues {
			for _, g := range l.segments {
				if !g.synced && (whole || c.journaled.Overlaps(g.ids)) {
					file := segment{number: g.number, length: g.length, checked: g.checked}
					if g.damage != nil {
						file.length = 0 // there is nothing more to find
					}
					unsynced, files = append(unsynced, g), append(files, file)
				}
			}
		}
	}
	var failure error
	s.runJob(func() error {
		for i := range files {
			if failure = syncSegment(s.options.Directory, &files[i]); failure != nil {
				return failure
			}
			s.writer.stepped.Store(true)
		}
		if len(files) > 0 {
			failure = disk.Synced(s.options.Directory)
		}
		return failure
	}, func(failed bool) {
		// The journal still has these messages, and the next start takes them from there.
		if failure != nil && !disk.Passing(failure) && !errors.Is(failure, fs.ErrPermission) {
			s.options.Fatal(fmt.Errorf("syncing a segment: %w", failure))
		}
		if failed {
			return
		}
		for _, g := range unsynced {
			g.synced, g.checked = true, g.length
		}
		s.writeCheckpoints(copies, retiring, whole, done)
	})
}

// writeCheckpoints has each shard write its own. No other job starts until all have.
func (s *Store) writeCheckpoints(copies []*Copy, retiring uint64, whole bool, done func()) {
	byShard := map[*shard][]*Copy{}
	for _, c := range copies {
		byShard[c.shard] = append(byShard[c.shard], c)
	}
	var awaited atomic.Int64
	awaited.Store(int64(len(byShard)) + 1)
	arrive := func(from *loop.Loop) {
		if awaited.Add(-1) == 0 {
			from.OnMain(func() {
				s.busy = false
				s.maintenance.Schedule()
				done()
			})
		}
	}
	s.busy = true
	for _, h := range s.shards {
		if own := byShard[h]; own != nil {
			s.loop.Post(h.loop, func() {
				for _, c := range own {
					if c.dropped {
						continue
					} else if whole {
						c.journalAll()
					}
					c.writeCheckpoint(retiring)
				}
				arrive(h.loop)
			})
		}
	}
	arrive(s.loop)
}

func (c *Copy) writeCheckpoint(retiring uint64) {
	s := c.store
	if c.annotations.Extended() {
		s.journal.extend()
	}
	since := s.journal.newestFile()
	for _, l := range c.subqueues {
		for i := range l.blocks {
			b := &l.blocks[i]
			if b.file != 0 && b.file <= retiring {
				c.carry(b)
			}
			if b.file != 0 {
				since = min(since, b.file)
			}
		}
	}
	state := c.appendState(append(buffer.Get(c.pendingBytes+c.pendingBytes/4), c.begin()...))
	defer buffer.Put(state)
	file := c.record(recordCheckpoint, state, nil)
	for i := range c.pending {
		c.pending[i].file = file
	}
	s.checkpointBytes.Add(int64(len(state) - c.checkpointBytes))
	c.since, c.checkpointBytes = since, len(state)
	c.removeAfterSync(c.obsolete...)
	c.obsolete = nil
}

// Persist calls done on the main loop once the copy would come through a crash with all that it holds now.
func (c *Copy) Persist(done func()) {
	s := c.store
	c.persisting++
	c.shard.loop.OnMain(func() {
		s.persisting = append(s.persisting, persisting{c, done})
		s.maintenance.Schedule()
	})
}

type persisting struct {
	copy *Copy
	done func()
}

func (s *Store) persist() {
	requests := s.persisting[:min(len(s.persisting), maxSpillFiles)]
	var copies []*Copy
	job, allowance := spillJob{store: s}, int(s.options.JournalFile/16)
	for _, request := range requests {
		copies = append(copies, request.copy)
		// Much of it in the journal at once would hold up every queue's confirms.
		for _, l := range request.copy.subqueues {
			if blocks, bytes := request.copy.unjournaled(l); bytes <= allowance {
				allowance -= bytes
			} else if !slices.ContainsFunc(job.writes, func(w spillWrite) bool { return w.subqueue == l }) {
				job.add(request.copy, l, blocks)
			}
		}
	}
	if len(job.writes) > 0 {
		job.run()
		return
	}
	s.checkpoint(copies, 0, true, func() {
		s.persisting = slices.Clone(s.persisting[len(requests):])
		for _, request := range requests {
			request.copy.persisting--
			s.own.afterSync(request.done)
		}
	})
}

// unjournaled returns the bytes of the blocks that have messages which a crash would take, and how many blocks it takes to include them.
func (c *Copy) unjournaled(l *subqueue) (blocks, bytes int) {
	for i := range l.blocks {
		if b := &l.blocks[i]; c.journaled.CountWithin(b.ids) != c.live.CountWithin(b.ids) {
			blocks, bytes = i+1, bytes+len(b.data)
		}
	}
	return blocks, bytes
}

func (c *Copy) journalAll() {
	before := c.journaled
	c.journaled = c.live.Clone()
	for _, l := range c.subqueues {
		for i := range l.blocks {
			if b := &l.blocks[i]; before.CountWithin(b.ids) != c.live.CountWithin(b.ids) {
				c.carry(b)
			}
		}
	}
}

// carry journals a block's journaled messages again.
func (c *Copy) carry(b *block) {
	b.file = 0
	for ids, messages := range b.runs(&c.journaled) {
		file := c.record(recordCarried, varint.AppendUint(c.begin(), ids.First), messages)
		if b.file == 0 {
			b.file = file
		}
	}
}

// appendState encodes a checkpoint. The entries that are not final are part of
// it, so that a crash cannot keep the one without the other.
func (c *Copy) appendState(out []byte) []byte {
	out = varint.AppendUint(c.annotations.Append(c.appendOrigins(c.journaled.Append(c.log.Append(out)))), len(c.subqueues))
	for _, l := range c.subqueues {
		out = varint.AppendUint(out, l.next, l.mark)
		for _, g := range l.segments {
			if c.journaled.Overlaps(g.ids) {
				g.listed = true
				out = varint.AppendUint(out, g.number, uint64(g.ids.First), uint64(g.ids.Len()), uint64(g.length), uint64(g.stored))
			}
		}
		out = varint.AppendUint(out, 0) // no segment has this number
	}
	var head []byte
	for i := range c.pending {
		entry := &c.pending[i]
		head = entry.AppendHead(head[:0])
		out = append(append(varint.AppendUint(out, len(head)+len(entry.Messages)), head...), entry.Messages...)
	}
	return out
}

func (c *Copy) appendOrigins(out []byte) []byte {
	out = varint.AppendUint(out, len(c.origins))
	for _, origin := range c.origins {
		out = origin.Append(out)
	}
	return out
}

func readOrigins(in *varint.Reader) (origins []queuelog.Origin) {
	for range in.Count() {
		origins = append(origins, queuelog.ReadOrigin(in))
	}
	return origins
}

// readState replaces the copy's state with a checkpoint. It keeps the messages
// replayed so far, which the checkpoint may refer to.
func (c *Copy) readState(in *varint.Reader, file uint64) {
	log := queuelog.ReadLog(in)
	c.Finalize(log.Applied) // for the messages of entries that became final without a record of it
	c.journaled.Read(in)
	c.log, c.live, c.origins, c.pending = log, c.journaled.Clone(), readOrigins(in), nil
	c.annotations = queuelog.ReadAnnotations(in, &c.live)
	for range in.Count() {
		next := message.ID(in.Uint())
		l := c.subqueue(next.Subqueue())
		l.next, l.mark, l.segments = next, message.ID(in.Uint()), nil
		c.noteReplayed(l.all())
		for number := in.Uint(); number != 0; number = in.Uint() {
			ids := message.Run(in, message.ID(in.Uint()), in.Int())
			if n := len(l.segments); ids.First.Subqueue() != l.id || n > 0 && ids.End < l.segments[n-1].ids.End {
				in.Fail()
			}
			l.segments = append(l.segments, &segment{
				number: number, ids: ids, length: int64(in.Int()), stored: in.Int(), synced: true, listed: true, sealed: true,
			})
			c.store.nextSegment = max(c.store.nextSegment, number)
		}
	}
	for c.pendingBytes = 0; in.More(); {
		encoded := varint.NewReader(in.Bytes())
		entry := queuelog.ReadEntry(&encoded)
		c.pendingBytes += len(entry.Messages)
		if c.pending = append(c.pending, pendingEntry{entry.Clone(), file}); encoded.Err() != nil {
			in.Fail()
		}
	}
}
