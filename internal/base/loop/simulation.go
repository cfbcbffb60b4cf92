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
	// Shards drive the node's shards, in their order.
	Shards []*Simulated
	*simulatedNode
	alarm *Timer
}

// A simulatedNode is what the loops of one node share.
type simulatedNode struct {
	simulation *Simulation
	stopped    bool
	paused     bool
	missed     []func()

	// WorkTime bounds how long each half of a worker's job takes.
	WorkTime time.Duration
	// BusyUntil is when the last job or post so far will be done.
	BusyUntil time.Time
}

// NewLoop adds a loop without other shards.
func (s *Simulation) NewLoop() *Simulated { return s.NewSharded(1) }

// NewSharded adds the main loop of a node with some shards. Their posts take random times, and so interleave.
func (s *Simulation) NewSharded(shards int) *Simulated {
	l := newSimulated(&simulatedNode{simulation: s, WorkTime: time.Millisecond}, nil)
	if l.Shards = []*Simulated{l}; shards > 1 {
		l.shards, l.Shards = nil, nil
		for range shards {
			shard := newSimulated(l.simulatedNode, l.Loop)
			l.shards, l.Shards = append(l.shards, shard.Loop), append(l.Shards, shard)
		}
	}
	return l
}

func newSimulated(node *simulatedNode, main *Loop) *Simulated {
	l := &Simulated{simulatedNode: node}
	l.Loop = newLoop(l, main, node.simulation.Now())
	l.alarm = node.simulation.events.NewTimer(func() { l.Do(l.fireTimers) })
	return l
}

func (l *Simulated) newMember() *Loop  { return newSimulated(l.simulatedNode, l.Loop).Loop }
func (l *Simulated) newWorker() Worker { return &simulatedWorker{loop: l} }

// Do runs an iteration, and reports false if the loop has stopped.
func (l *Simulated) Do(run func()) bool {
	if l.stopped {
		return false
	}
	if l.paused {
		l.missed = append(l.missed, func() { l.Do(run) })
		return true
	}
	s := l.simulation
	if l.iterate(s.Now(), run); len(l.timers) > 0 {
		l.alarm.Reset(l.timers[0].due.Sub(l.now))
	}
	for _, woken := range l.woken {
		const longestWait = 4 * time.Millisecond
		next := woken.loop.driver.(*Simulated)
		wait := 1 + time.Duration(s.Random.Int64N(int64(longestWait>>s.Random.IntN(12))))
		s.After(wait, func() { next.Do(Nothing) })
		l.busyFor(wait)
	}
	return true
}

func (n *simulatedNode) busyFor(stretch time.Duration) {
	if end := n.simulation.Now().Add(stretch); end.After(n.BusyUntil) {
		n.BusyUntil = end
	}
}

// Stop ends the node as a crash would: no iteration or job runs afterwards.
func (l *Simulated) Stop() { l.stopped = true }

// Pause holds all of the node's iterations back, as SIGSTOP would.
func (l *Simulated) Pause() { l.paused = true }

// Resume runs first, and then the iterations that were held back.
func (l *Simulated) Resume(first func()) {
	missed := l.missed
	l.paused, l.missed = false, nil
	l.Do(first)
	for _, do := range missed {
		do()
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
	w.free = s.Now().Add(end)
	w.loop.busyFor(end)
	s.After(start, func() {
		if !w.loop.stopped {
			work()
		}
	})
	s.After(end, func() { w.loop.Do(done) })
}
