package store

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

const (
	// keptFiles is how many full journal files a busy node keeps. It is the time
	// that a message has to be consumed before it is written a second time.
	keptFiles = 2
	// maxSurplusFiles is how far retiring may fall behind before publishes pause.
	maxSurplusFiles = keptFiles + 4
	declinedPause   = 10 * time.Millisecond
	sweepInterval   = 3 * time.Second
)

// The sweeper finds work that is worth doing only once things are quiet.
type sweeper struct {
	timer *loop.Timer
	// active is set by any entry since the last sweep, and idle by a sweep that found none.
	active, idle bool
	sparse       []segmentPlace
}

func (h *shard) noteActivity() {
	if h.store.recovering() {
		return
	}
	if h.review.Schedule(); !h.active {
		h.active = true
		h.loop.OnMain(h.store.noteActivity)
	}
}

func (s *Store) noteActivity() {
	s.sweeper.active, s.sweeper.idle = true, false
	s.sweeper.timer.Start(sweepInterval)
	s.maintenance.Schedule()
}

func (s *Store) sweep() {
	w := &s.sweeper
	w.active, w.idle = false, !w.active
	for _, h := range s.shards {
		h.active = false
	}
	if again := s.findSparse(); again || !w.idle {
		w.timer.Start(sweepInterval)
	}
	s.maintenance.Schedule()
}

// surplusFiles counts the full journal files, less those that checkpoints alone
// would fill: retiring these would only copy them round in a circle.
func (s *Store) surplusFiles() int {
	return int(s.journal.newest-s.journal.oldest) - int(2*s.checkpointBytes.Load()/s.options.JournalFile)
}

// askForMaintenance is for the other loops. Maintenance stops them all, so it runs only if they may have given it work.
func (s *Store) askForMaintenance(from *loop.Loop) {
	s.journal.mutex.Lock()
	changed, job := s.measurePressure() != s.pressure, !s.busy && s.mayHaveJob()
	s.journal.mutex.Unlock()
	if job && s.declined {
		s.askedAgain.Store(true)
	}
	if (changed || job && !s.declined) && !s.asked.Swap(true) {
		from.OnMain(s.maintenance.Schedule)
	}
}

// mayHaveJob belongs on the main loop, or under the journal's mutex.
func (s *Store) mayHaveJob() bool {
	j := s.journal
	return s.surplusFiles() > keptFiles || j.oldest < j.newest && (s.pressure == DiskLow || s.inLastFile()) || s.overMemory() || len(s.mending) > 0
}

// pauseIfDeclined keeps a job that cannot start, as on a full disk, from being asked for by every iteration.
func (s *Store) pauseIfDeclined() {
	if s.declined || s.busy || !s.mayHaveJob() {
		return
	}
	s.declined = true
	s.loop.After(declinedPause, func() {
		if s.declined = false; s.askedAgain.Swap(false) {
			s.maintenance.Schedule()
		}
	})
}

func (s *Store) overMemory() bool { return s.memory.Load() > int64(s.options.Memory) }

// maintain starts the most pressing job, unless one is running.
func (s *Store) maintain() {
	defer s.pauseIfDeclined()
	s.asked.Store(false)
	s.countPatches()
	s.updatePressure()
	if s.busy || s.journalDamaged {
		return
	}
	switch surplus := s.surplusFiles(); {
	case s.inLastFile() && !s.roomToSpill() && s.journal.oldest < s.journal.newest && s.canCarryOldest():
		s.checkpoint(s.holders(s.journal.oldest), s.journal.oldest, false, s.journal.retireOldest)
	case len(s.persisting) > 0 && surplus <= maxSurplusFiles:
		s.persist()
	case len(s.mending) > 0 && surplus <= maxSurplusFiles && s.roomToSpill() && s.mendNext():
	case (surplus > keptFiles || surplus > 0 && (s.sweeper.idle || s.pressure == DiskLow)) && s.retire():
	case s.overMemory() && s.roomToSpill():
		s.relieveMemory()
	case len(s.sweeper.sparse) > 0:
		next := s.sweeper.sparse[0]
		s.sweeper.sparse = s.sweeper.sparse[1:]
		s.compact(next, func() {})
	case s.sweeper.idle && !s.needsSpare():
		s.sweeper.idle = false
		s.own.afterSync(func() { s.journal.runForMain(s.journal.files.removeSpare, s.checkDisk) })
	}
}

// runJob gives the writer a maintenance job. A job that fails changes nothing,
// and is chosen again after a pause.
func (s *Store) runJob(work func() error, done func(failed bool)) {
	s.busy = true
	var err error
	resume := func() {
		s.busy = false
		s.maintenance.Schedule()
	}
	s.writer.Submit(func() { err = work() }, func() {
		if err != nil {
			s.options.Log.Error("cannot move messages to a segment; trying again", "error", err)
			s.loop.After(retryDelay, resume)
		} else {
			resume()
		}
		done(err != nil)
	})
}

// relieveMemory spills the copies that hold the most.
func (s *Store) relieveMemory() {
	holders := s.rankedCopies(func(c *Copy) (int, bool) { return c.memory, c.memory > 0 })
	job := spillJob{store: s}
	for _, c := range holders {
		for _, l := range c.subqueues {
			job.add(c, l, len(l.blocks))
		}
	}
	job.run()
}

// retire takes one step towards giving up the oldest journal file: it spills
// what is too much to carry forward, or else writes the checkpoints.
// It reports false if the disk has no room for that step.
func (s *Store) retire() bool {
	file := s.journal.oldest
	holders := s.holders(file)
	job := spillJob{store: s}
	allowance := int(s.options.JournalFile / 8)
	for _, c := range holders {
		for _, l := range c.subqueues {
			if job.full() {
				break
			}
			blocks, bytes := c.remainder(l, file)
			if bytes <= min(s.options.Block/4, allowance) {
				allowance -= bytes
			} else if s.roomToSpill() {
				job.add(c, l, blocks)
			} else {
				return false
			}
		}
	}
	if len(job.writes) > 0 {
		job.run()
	} else {
		s.checkpoint(holders, file, false, s.journal.retireOldest)
	}
	return true
}

// holders returns the copies that need a journal file.
func (s *Store) holders(file uint64) []*Copy {
	return s.copiesWhere(func(c *Copy) bool { return c.since != 0 && c.since <= file })
}

// remainder returns how many bytes of live messages depend on a journal file,
// and how many of the subqueue's blocks it takes to include them.
func (c *Copy) remainder(l *subqueue, file uint64) (blocks, bytes int) {
	for i := range l.blocks {
		if b := &l.blocks[i]; b.file != 0 && b.file <= file {
			for _, data := range b.runs(&c.journaled) {
				blocks, bytes = i+1, bytes+len(data)
			}
		}
	}
	return blocks, bytes
}
