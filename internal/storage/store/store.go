// Package store keeps a node's messages.
//
// Every queue's entries go to one journal, so all share one write and one
// sync. Messages also stay in memory. Those still alive when their journal
// file is retired, or when memory runs short, move to their queue's segments.
// A message that is consumed in time is therefore written only once.
//
// A copy belongs to its queue's shard, and the journal has a loop of its own. All else
// belongs to the main loop. The store touches the disk only through workers.
// docs/storage.md gives the file formats.
package store

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// ErrDamaged is in the chain of every error about a file's contents or absence.
var ErrDamaged = errors.New("stored data is damaged")

// Sizes are the store's bounds. Tests shrink them.
type Sizes struct {
	// JournalFile and Alignment are recorded in each file, so they may change between runs.
	JournalFile, Alignment int64
	Segment                int64
	// Block is how many bytes of messages share a buffer and a checksum.
	Block int
	// Memory is for messages that are not in segments. Publishes pause at twice as much.
	Memory int
	// Cache is for messages read back from segments.
	Cache int
	// Reserve is disk space for a last journal file, and a little for the catalog.
	Reserve int64
}

// DefaultSizes are the sizes that a node runs with.
var DefaultSizes = Sizes{
	JournalFile: 16 << 20, Alignment: 4096, Segment: 8 << 20,
	Block: 64 << 10, Memory: 24 << 20, Cache: 16 << 20, Reserve: 20 << 20,
}

// Options configure a Store.
type Options struct {
	Sizes
	Directory disk.Directory
	// Fresh allows the journal to be absent. Otherwise that is damage.
	Fresh bool
	// Salt seeds the journal's checksums, so that no message can pose as a batch.
	Salt uint64
	// FreeLimit is the free disk space below which publishes pause.
	FreeLimit int64
	Log       *slog.Logger
	// Wrote, unless nil, is told how long each write and sync of the journal took.
	Wrote func(time.Duration)
	// Fatal is told of a failed journal write or any failed sync. What is on
	// the disk is unknown from then on, so the process must end.
	Fatal func(error)
}

// Pressure says why the store wants no more publishes.
type Pressure uint8

const (
	// Relaxed means that publishes are welcome.
	Relaxed Pressure = iota
	// Behind means that the disk has yet to catch up.
	Behind
	// DiskLow means that free space is below the limit.
	DiskLow
)

// Observer is told when waiting is over: on the queue's shard, or on the main loop.
type Observer interface {
	// Synced says that a copy's Synced has risen.
	Synced(ident.Queue)
	// Readable says that a Read which failed is worth repeating.
	Readable(ident.Queue)
	// Damaged says that a copy's Damage has messages in it.
	Damaged(ident.Queue)
	PressureChanged(Pressure)
}

const (
	diskCheckInterval = 2 * time.Second
	retryDelay        = time.Second
)

// Store is all the queue copies of one node.
type Store struct {
	options  Options
	loop     *loop.Loop
	observer Observer
	journal  *journal
	shards   []*shard
	// own has no copies. It is the main loop's end of the journal.
	own *shard
	// cached is the bytes in all shards' caches, and loads numbers their windows.
	cached, loads atomic.Int64
	largeReads    largeReads

	// writer changes segment files. It has at most one maintenance job, while busy is set.
	writer      *watchedWorker
	busy        bool
	nextSegment uint64
	maintenance *loop.Task
	// asked is set while a shard's call for maintenance is on its way.
	asked atomic.Bool
	// declined is set for a while after a job could not start, and askedAgain if a shard has wanted it meanwhile.
	declined   bool
	askedAgain atomic.Bool
	sweeper    sweeper
	scrubber   scrubber
	persisting []persisting
	// mending has the segments whose patches, of patchBytes in all, have yet to be written.
	mending    []segmentPlace
	patchBytes atomic.Int64

	memory, checkpointBytes atomic.Int64
	pressure                Pressure
	journalDamaged          bool
	untracedLoss            atomic.Bool
	stoppedCleanly          bool
	// lastEnd is where the journal ended in the last run, as far as the end file knows.
	lastEnd journalEnd
	// tainted copies were found damaged by Recover, which may journal nothing.
	tainted  []*Copy
	findings []Finding

	prober   loop.Worker
	probing  bool
	diskFree int64
}

// Start begins the background work. The store must have been recovered for the same loop.
func (s *Store) Start(observer Observer) {
	s.observer = observer
	for _, c := range s.tainted {
		c.Distrust()
	}
	s.tainted = nil
	var timer *loop.Timer
	timer = s.loop.After(diskCheckInterval, func() {
		s.checkDisk()
		timer.Reset(diskCheckInterval)
	})
	s.sweeper.timer.Start(sweepInterval)
	s.maintenance.Schedule()
}

// Queues lists the queues that have a copy here, in order. It belongs on the main loop.
func (s *Store) Queues() (queues []ident.Queue) {
	for c := range s.allCopies() {
		queues = append(queues, c.queue)
	}
	slices.Sort(queues)
	return queues
}

// Has reports whether a queue has a copy here.
func (s *Store) Has(queue ident.Queue) bool { return s.shardOf(queue).copies[queue] != nil }

// Copy returns a queue's copy, which is empty if there was none.
func (s *Store) Copy(queue ident.Queue) *Copy {
	h := s.shardOf(queue)
	c := h.copies[queue]
	if c == nil {
		c = &Copy{store: s, shard: h, queue: queue}
		h.copies[queue] = c
	}
	return c
}

// Drop deletes a queue's copy, if there is one.
func (s *Store) Drop(queue ident.Queue) {
	h := s.shardOf(queue)
	c := h.copies[queue]
	if c == nil {
		return
	}
	delete(h.copies, queue)
	c.dropped = true
	s.checkpointBytes.Add(-int64(c.checkpointBytes))
	if c.since != 0 {
		s.journal.append(h, recordDrop, c.begin(), nil)
	}
	c.live.Clear()
	c.cut(0)
	for _, l := range c.subqueues {
		c.reap(l, l.all())
	}
	c.removeAfterSync(c.obsolete...)
	h.review.Schedule()
}

// FirstSetAside is where the ids of copies that were set aside begin. No catalog issues them.
const FirstSetAside ident.Queue = 1 << 63

// SetAside keeps a copy under an id that no queue will get, and returns that id.
func (s *Store) SetAside(queue ident.Queue) ident.Queue {
	h, aside := s.shardOf(queue), FirstSetAside
	for s.shardOf(aside) != h || s.Has(aside) {
		aside++
	}
	s.journal.append(h, recordMove, varint.AppendUint(h.begin(queue), aside), nil)
	s.move(queue, aside)
	return aside
}

func (s *Store) move(from, to ident.Queue) {
	c := s.Copy(from)
	delete(c.shard.copies, from)
	c.queue, c.shard = to, s.shardOf(to)
	c.shard.copies[to] = c
}

// Flush calls done once everything appended so far is synced, and the journal's
// end is on record, so that no loss before it can pass for a torn write.
func (s *Store) Flush(done func()) {
	s.own.afterSync(func() { s.journal.runForMain(s.journal.files.markEnd, done) })
}

// Close releases the open files. The loop must have stopped.
func (s *Store) Close() error {
	files := s.journal.files
	if files.end == nil {
		return files.current.Close()
	}
	return errors.Join(files.current.Close(), files.end.Close())
}

// StoppedCleanly reports whether the files were as a clean stop had left them.
func (s *Store) StoppedCleanly() bool { return s.stoppedCleanly }

// Pressure is the current reason to pause publishes.
func (s *Store) Pressure() Pressure { return s.pressure }

// DiskFree is the free space when it was last checked.
func (s *Store) DiskFree() int64 { return s.diskFree }

// Room is how much more could be written then, before publishes pause.
func (s *Store) Room() int64 { return s.diskFree - s.options.FreeLimit }

func (s *Store) checkDisk() {
	if s.probing {
		return
	}
	s.probing = true
	var free int64
	var err error
	s.prober.Submit(func() { free, err = s.options.Directory.Free() }, func() {
		if s.probing = false; err != nil {
			s.options.Log.Warn("cannot read free disk space", "error", err)
			return
		}
		s.diskFree = free
		s.renewReserve()
		s.maintenance.Schedule()
	})
}

// measurePressure belongs on the main loop, or under the journal's mutex.
func (s *Store) measurePressure() Pressure {
	switch needsSpill := s.memory.Load() > 2*int64(s.options.Memory) || s.surplusFiles() > maxSurplusFiles; {
	case s.diskFree < s.options.FreeLimit || s.journal.failing || s.journal.files.reserveSpent.Load(), needsSpill && !s.roomToSpill():
		return DiskLow
	case needsSpill, s.journal.unsynced > s.options.Memory:
		return Behind
	default:
		return Relaxed
	}
}

func (s *Store) updatePressure() {
	if pressure := s.measurePressure(); pressure != s.pressure {
		s.pressure = pressure
		s.observer.PressureChanged(pressure)
	}
}

// copiesWhere returns the matching copies in a repeatable order.
func (s *Store) copiesWhere(matches func(*Copy) bool) []*Copy {
	return s.rankedCopies(func(c *Copy) (int, bool) { return 0, matches(c) })
}

// rankedCopies returns the matching copies, highest rank first, and otherwise by id.
func (s *Store) rankedCopies(rank func(*Copy) (rank int, matches bool)) []*Copy {
	// The keys are kept beside the pointer, so that sorting many misses no cache.
	type ranked struct {
		rank  int
		queue ident.Queue
		copy  *Copy
	}
	var found []ranked
	for c := range s.allCopies() {
		if rank, matches := rank(c); matches {
			found = append(found, ranked{rank, c.queue, c})
		}
	}
	slices.SortFunc(found, func(a, b ranked) int {
		if a.rank != b.rank {
			return cmp.Compare(b.rank, a.rank)
		}
		return cmp.Compare(a.queue, b.queue)
	})
	copies := make([]*Copy, len(found))
	for i := range found {
		copies[i] = found[i].copy
	}
	return copies
}
