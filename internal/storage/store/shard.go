package store

import (
	"iter"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
)

// A shard is the copies that belong to one loop, and that loop's end of the journal.
type shard struct {
	store  *Store
	loop   *loop.Loop
	copies map[ident.Queue]*Copy
	cache  cache
	head   []byte // scratch for a record's start
	// review follows each iteration that has changed a copy. Active is set by any since the last sweep.
	review *loop.Task
	active bool

	// ticket is that of the last batch which will tell this shard of its sync, by posting noteSynced.
	ticket     uint64
	noteSynced func()
	waiters    []waiter
}

// A waiter is a copy, or else a function, that waits for a batch to be synced.
type waiter struct {
	ticket uint64
	copy   *Copy
	done   func()
}

func newShard(s *Store, l *loop.Loop) *shard {
	h := &shard{store: s, loop: l, copies: map[ident.Queue]*Copy{}, head: make([]byte, 0, 256)}
	h.cache.reader, h.noteSynced, h.review = newWatchedWorker(l), h.tellSynced, l.NewTask(func() {
		s.journal.writeSoon(l)
		s.askForMaintenance(l)
	})
	return h
}

// shardOf puts a spool beside its target.
func (s *Store) shardOf(queue ident.Queue) *shard {
	return s.shards[loop.ShardOf(queue.Target(), len(s.shards))]
}

// allCopies yields them in no order. It belongs on the main loop.
func (s *Store) allCopies() iter.Seq[*Copy] {
	return func(yield func(*Copy) bool) {
		for _, h := range s.shards {
			for _, c := range h.copies {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// begin starts a record's head in scratch memory.
func (h *shard) begin(queue ident.Queue) []byte { return varint.AppendUint(h.head[:0], queue) }

func (c *Copy) begin() []byte { return c.shard.begin(c.queue) }

// afterSync runs done on the shard once all that has been appended is synced. That may be at once.
func (h *shard) afterSync(done func()) {
	if h.store.journal.awaitLast(h) || len(h.waiters) > 0 {
		h.waiters = append(h.waiters, waiter{ticket: h.ticket, done: done})
	} else {
		done()
	}
}

func (h *shard) tellSynced() {
	synced, told := h.store.journal.synced.Load(), 0
	for ; told < len(h.waiters) && h.waiters[told].ticket <= synced; told++ {
		if w := h.waiters[told]; w.copy != nil {
			w.copy.batchSynced(w.ticket)
		} else {
			w.done()
		}
	}
	h.waiters = slices.Delete(h.waiters, 0, told)
}
