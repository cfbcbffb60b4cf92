package loop

import (
	"sync"
	"time"
)

// Real drives a Loop with the real clock and goroutines. An iteration runs on the
// goroutine that asks for it, under a lock, so a message crosses no channel.
type Real struct {
	*Loop
	// Ordinary iterations queue at gate, so an urgent one waits for at most one of them.
	gate      sync.Mutex
	iteration sync.Mutex
	alarm     *time.Timer
	alarmAt   time.Time
	stopped   bool
	working   sync.WaitGroup

	firstSyscall, lastSyscall *Syscall
}

// NewReal makes a loop that runs until Stop.
func NewReal() *Real {
	r := &Real{}
	r.Loop = &Loop{now: time.Now(), newWorker: func() Worker { return &realWorker{real: r} }}
	r.alarm = time.AfterFunc(time.Hour, func() {
		r.DoUrgently(func() {
			r.alarmAt = time.Time{}
			r.fireTimers()
		})
	})
	return r
}

// Do runs an iteration, and reports false if the loop has stopped. It must not be called in one.
func (r *Real) Do(run func()) bool {
	r.gate.Lock()
	syscalls, ran := r.take(run)
	r.gate.Unlock()
	r.runSyscalls(syscalls)
	return ran
}

// DoUrgently is Do ahead of the iterations that wait there. It is for work that
// incoming load must not starve: timers, Raft, and finished writes.
func (r *Real) DoUrgently(run func()) bool {
	syscalls, ran := r.take(run)
	r.runSyscalls(syscalls)
	return ran
}

// take runs an iteration, and returns the first of its syscalls.
func (r *Real) take(run func()) (*Syscall, bool) {
	r.iteration.Lock()
	defer r.iteration.Unlock()
	if r.stopped {
		return nil, false
	}
	r.now = time.Now()
	run()
	r.endIteration()
	if len(r.timers) > 0 && (r.alarmAt.IsZero() || r.timers[0].due.Before(r.alarmAt)) {
		r.alarmAt = r.timers[0].due
		r.alarm.Reset(time.Until(r.alarmAt))
	}
	syscalls := r.firstSyscall
	r.firstSyscall, r.lastSyscall = nil, nil
	return syscalls, true
}

// Stop ends all iterations and waits for the jobs that workers have begun.
func (r *Real) Stop() {
	r.iteration.Lock()
	r.stopped = true
	r.alarm.Stop()
	r.iteration.Unlock()
	r.working.Wait()
}

type job struct{ work, done func() }

// A realWorker has a goroutine only while it has jobs. Its fields belong to the loop.
type realWorker struct {
	real *Real
	jobs []job
	busy bool
}

func (w *realWorker) Submit(work, done func()) {
	if w.busy {
		w.jobs = append(w.jobs, job{work, done})
		return
	}
	w.busy = true
	w.real.working.Go(func() { w.run(job{work, done}) })
}

func (w *realWorker) run(current job) {
	for current.work != nil {
		current.work()
		done := current.done
		current = job{}
		syscalls, _ := w.real.take(func() {
			done()
			w.real.endIteration() // it may submit more, which this goroutine should take
			if w.busy = len(w.jobs) > 0; w.busy {
				current, w.jobs[0], w.jobs = w.jobs[0], job{}, w.jobs[1:]
			}
		})
		if current.work == nil {
			w.real.runSyscalls(syscalls)
		} else if syscalls != nil {
			go w.real.runAll(syscalls) // the next job should not wait for them
		}
	}
}
