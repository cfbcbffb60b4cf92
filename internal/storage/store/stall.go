package store

import (
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

// segmentPatience is how much longer than a journal write the work on one segment may take. It is larger, and no confirm waits for it.
const segmentPatience = 7 * time.Second

// A watchedWorker knows for how long it has got nowhere.
type watchedWorker struct {
	worker loop.Worker
	loop   *loop.Loop
	jobs   int
	since  time.Time
	// stepped is set by a job of many files after each.
	stepped atomic.Bool
}

func newWatchedWorker(l *loop.Loop) *watchedWorker {
	return &watchedWorker{worker: l.NewWorker(), loop: l}
}

func (w *watchedWorker) Submit(work, done func()) {
	if w.jobs++; w.jobs == 1 {
		w.since = w.loop.Now()
	}
	w.worker.Submit(work, func() {
		w.jobs, w.since = w.jobs-1, w.loop.Now()
		done()
	})
}

func (w *watchedWorker) stall() time.Duration {
	if w.stepped.Swap(false) || w.jobs == 0 {
		w.since = w.loop.Now()
	}
	return w.loop.Now().Sub(w.since)
}

// Stall is how long the disk has kept the store waiting, or 0.
func (s *Store) Stall() time.Duration {
	stall := max(s.writer.stall(), segmentPatience)
	for _, h := range s.shards {
		stall = max(stall, h.cache.reader.stall())
	}
	if stall -= segmentPatience; s.journal.writing {
		stall = max(stall, s.loop.Now().Sub(s.journal.writingSince))
	}
	return stall
}
