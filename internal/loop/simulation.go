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
}

// NewLoop adds a loop.
func (s *Simulation) NewLoop() *Simulated {
	l := &Simulated{simulation: s}
	l.Loop = &Loop{now: s.Now(), newWorker: func() Worker { return &simulatedWorker{loop: l} }}
	l.alarm = s.events.NewTimer(func() { l.Do(l.fireTimers) })
	return l
}

// Do runs a turn, and reports false if the loop has stopped.
func (l *Simulated) Do(run func()) bool {
	if l.stopped {
		return false
	}
	l.now = l.simulation.Now()
	run()
	l.endTurn()
	if len(l.timers) > 0 {
		l.alarm.Reset(l.timers[0].due.Sub(l.now))
	}
	return true
}

// Stop ends the loop as a crash would: no turn or job runs afterwards.
func (l *Simulated) Stop() { l.stopped = true }

type simulatedWorker struct {
	loop *Simulated
	free time.Time
}

func (w *simulatedWorker) Submit(work, done func()) {
	s := w.loop.simulation
	delay := func() time.Duration { return 1 + time.Duration(s.Random.Int64N(int64(time.Millisecond))) }
	start := max(w.free.Sub(s.Now()), 0) + delay()
	end := start + delay()
	w.free = s.Now().Add(end)
	s.After(start, func() {
		if !w.loop.stopped {
			work()
		}
	})
	s.After(end, func() { w.loop.Do(done) })
}
