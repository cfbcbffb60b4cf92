package loop

import (
	"math/rand/v2"
	"time"
)

// Simulation drives any number of Loops on one goroutine and one fake clock.
// The same seed gives the same run.
type Simulation struct {
	// Random decides how long work takes. Tests draw their own choices from it too.
	Random *rand.Rand
	events Loop
}

// NewSimulation starts a clock at a fixed date.
func NewSimulation(seed uint64) *Simulation {
	return &Simulation{
		Random: rand.New(rand.NewPCG(seed, 0)),
		events: Loop{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)},
	}
}

// Now is the simulated time.
func (s *Simulation) Now() time.Time { return s.events.now }

// After runs an event outside any loop.
func (s *Simulation) After(delay time.Duration, event func()) { s.events.After(delay, event) }

// RunUntil runs events until done reports true, or for at most limit, and
// returns what done reported last.
func (s *Simulation) RunUntil(limit time.Duration, done func() bool) bool {
	end := s.Now().Add(limit)
	for !done() {
		if len(s.events.timers) == 0 || s.events.timers[0].due.After(end) {
			s.events.now = end
			return done()
		}
		next := s.events.timers[0]
		next.Stop()
		s.events.now = next.due
		next.run()
	}
	return true
}

// Run runs the events of the next stretch of time.
func (s *Simulation) Run(stretch time.Duration) {
	s.RunUntil(stretch, func() bool { return false })
}

// Simulated is a Loop in a Simulation.
type Simulated struct {
	*Loop
	simulation *Simulation
	alarm      *Timer
	stopped    bool
	paused     bool
	missed     []func()
	// WorkTime bounds how long each half of a worker's job takes.
	WorkTime time.Duration
	// BusyUntil is when the last job so far will be done.
	BusyUntil time.Time
}

// NewLoop adds a loop.
func (s *Simulation) NewLoop() *Simulated {
	l := &Simulated{simulation: s, WorkTime: time.Millisecond}
	l.Loop = &Loop{now: s.Now(), newWorker: func() Worker { return &simulatedWorker{loop: l} }}
	l.alarm = s.events.NewTimer(func() { l.Do(l.fireTimers) })
	return l
}

// Do runs an iteration, and reports false if the loop has stopped.
func (l *Simulated) Do(run func()) bool {
	if l.stopped {
		return false
	}
	if l.paused {
		l.missed = append(l.missed, run)
		return true
	}
	l.now = l.simulation.Now()
	run()
	l.endIteration()
	if len(l.timers) > 0 {
		l.alarm.Reset(l.timers[0].due.Sub(l.now))
	}
	return true
}

// Stop ends the loop as a crash would: no iteration or job runs afterwards.
func (l *Simulated) Stop() { l.stopped = true }

// Pause holds all iterations back, as SIGSTOP would.
func (l *Simulated) Pause() { l.paused = true }

// Resume runs first, and then the iterations that were held back.
func (l *Simulated) Resume(first func()) {
	missed := l.missed
	l.paused, l.missed = false, nil
	l.Do(first)
	for _, run := range missed {
		l.Do(run)
	}
}

type simulatedWorker struct {
	loop *Simulated
	free time.Time
}

func (w *simulatedWorker) Submit(work, done func()) {
	s := w.loop.simulation
	delay := func() time.Duration { return 1 + time.Duration(s.Random.Int64N(int64(w.loop.WorkTime))) }
	start := max(w.free.Sub(s.Now()), 0) + delay()
	end := start + delay()
	if w.free = s.Now().Add(end); w.free.After(w.loop.BusyUntil) {
		w.loop.BusyUntil = w.free
	}
	s.After(start, func() {
		if !w.loop.stopped {
			work()
		}
	})
	s.After(end, func() { w.loop.Do(done) })
}
