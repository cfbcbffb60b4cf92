package store

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
)

const (
	scrubInterval = 24 * time.Hour
	// scrubRate is in bytes a second.
	scrubRate = 32 << 20
)

// The scrubber reads every segment at each boot and then daily, so that damage is found while another copy is whole.
type scrubber struct {
	worker loop.Worker
	timer  *loop.Timer
	// urgent jobs go first, and at the disk's own speed.
	urgent, left  []scrubJob
	started, busy bool
	// began is zero between the daily rounds.
	began time.Time
}

// A scrubJob reads a segment, or else calls done.
type scrubJob struct {
	copy    *Copy
	segment *segment
	done    func()
}

func (c *Copy) scrubJobs() (jobs []scrubJob) {
	for _, l := range c.subqueues {
		for _, g := range l.segments {
			jobs = append(jobs, scrubJob{copy: c, segment: g})
		}
	}
	return jobs
}

// Verify reads all of the copy's segments, and then calls done in a later iteration of the main loop. Damage tells the result.
func (c *Copy) Verify(done func()) {
	c.shard.loop.OnMain(func() { c.store.scrubSoon(append(c.scrubJobs(), scrubJob{done: done})...) })
}

func (s *Store) scrubSoon(jobs ...scrubJob) {
	s.scrubber.urgent = append(s.scrubber.urgent, jobs...)
	s.scrubber.timer.Reset(0)
}

func (s *Store) startScrubbing() {
	if k := &s.scrubber; !k.started {
		k.started = true
		s.beginScrub()
	}
}

func (s *Store) beginScrub() {
	k := &s.scrubber
	for _, c := range s.copiesWhere(func(*Copy) bool { return true }) {
		k.left = append(k.left, c.scrubJobs()...)
	}
	k.began = s.loop.Now()
	k.timer.Reset(0)
}

func (s *Store) endScrub() {
	k := &s.scrubber
	s.options.Log.Debug("the scrub is done", "took", s.loop.Now().Sub(k.began))
	k.began = time.Time{}
	s.loop.After(scrubInterval, func() {
		// Recovery has read the journal. Since then memory has had all that is in it, so it is enough to write that anew.
		s.journal.roll()
		s.noteActivity()
		s.beginScrub()
	})
}

func (s *Store) scrubNext() {
	for k := &s.scrubber; !k.busy; {
		var job scrubJob
		switch {
		case len(k.urgent) > 0:
			job, k.urgent = k.urgent[0], k.urgent[1:]
		case len(k.left) > 0:
			job, k.left = k.left[0], k.left[1:]
		case k.began.IsZero():
			return
		default:
			s.endScrub()
			return
		}
		if job.done != nil {
			job.done()
		} else if !job.segment.gone {
			s.scrub(job.copy, job.segment)
		}
	}
}

func (s *Store) scrub(c *Copy, g *segment) {
	k, number, length, ids := &s.scrubber, g.number, g.length, g.ids
	var found inspection
	var err error
	k.busy = true
	k.worker.Submit(func() { found, err = inspectSegment(s.options.Directory, number, length, ids) }, func() {
		pause := time.Duration(length) * time.Second / scrubRate
		switch k.busy = false; {
		case g.gone:
		case err != nil:
			s.noteUnreadable(c, err)
			s.loop.After(retryDelay, func() { s.scrubSoon(scrubJob{copy: c, segment: g}) })
		default:
			c.noteInspected(g, ids, &found)
		}
		if len(k.urgent) > 0 {
			pause = 0
		}
		k.timer.Reset(pause)
	})
}
