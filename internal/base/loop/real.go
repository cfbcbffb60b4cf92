package loop

import (
	"sync"
	"time"
)

// Real drives a Loop with the real clock and goroutines. An iteration runs on the
// goroutine that asks for it, under a lock, so a message crosses no channel.
type Real struct {
	*Loop
	// Shards drive the node's shards, in their order.
	Shards []*Real
	node   *realNode

	// Ordinary iterations queue at gate, so an urgent one waits for at most one of them.
	gate      sync.Mutex
	iteration sync.Mutex
	alarm     *time.Timer
	alarmAt   time.Time
	isShard   bool

	firstSyscall, lastSyscall *Syscall
}

// A realNode is what the loops of one node share.
type realNode struct {
	// shards is held for reading by an iteration of any loop but the main one, and for writing by that.
	// A waiting writer goes first, so the main loop waits for at most one iteration of each.
	shards  sync.RWMutex
	stopped bool
	working sync.WaitGroup
}

// NewReal makes a loop without other shards, which runs until Stop.
func NewReal() *Real { return NewSharded(1) }

// NewSharded makes the main loop of a node with some shards.
func NewSharded(shards int) *Real {
	r := &Real{node: &realNode{}}
	r.Loop, r.Shards = newLoop(r, nil, time.Now()), []*Real{r}
	if shards > 1 {
		r.shards, r.Shards = nil, nil
		for range shards {
			shard := r.newMember().real()
			shard.isShard, r.shards, r.Shards = true, append(r.shards, shard.Loop), append(r.Shards, shard)
		}
	}
	return r
}

func (r *Real) newMember() *Loop {
	member := &Real{node: r.node}
	member.Loop = newLoop(member, r.Loop, r.now)
	return member.Loop
}

func (l *Loop) real() *Real { return l.driver.(*Real) }

// Do runs an iteration, and reports false if the loop has stopped. It must not be called in one.
// On the main loop, it sees the effect of all that was posted to a shard before.
func (r *Real) Do(run func()) bool {
	for _, shard := range r.Shards {
		if shard != r && !shard.mailbox.empty() {
			step{loop: shard}.takeAlone()
		}
	}
	var left steps
	r.gate.Lock()
	ran := r.run(run, &left)
	r.gate.Unlock()
	left.take()
	return ran
}

// DoUrgently is Do ahead of the iterations that wait there. It is for work that
// incoming load must not starve: timers, Raft, and finished writes.
func (r *Real) DoUrgently(run func()) bool {
	var left steps
	ran := r.run(run, &left)
	left.take()
	return ran
}

// Borrow lets another loop change the state of this one, which must have no shards, and never wait for anything.
// The tasks that it schedules run in the next iteration.
func (r *Real) Borrow(change func()) {
	r.iteration.Lock()
	defer r.iteration.Unlock()
	change()
}

// run runs an iteration, and adds the steps that it leaves.
func (r *Real) run(work func(), left *steps) bool {
	r.iteration.Lock()
	defer r.iteration.Unlock()
	return r.runShared(work, left)
}

// openMail runs no iteration if another has come first. Many senders may wait here, and each would stop all shards for nothing.
func (r *Real) openMail(left *steps) {
	r.iteration.Lock()
	defer r.iteration.Unlock()
	if !r.mailbox.empty() {
		r.runShared(Nothing, left)
	}
}

// runShared keeps the main loop and the others apart.
func (r *Real) runShared(work func(), left *steps) bool {
	if len(r.members) > 0 {
		return r.runAlone(work, left)
	} else if r.Loop != r.main {
		r.node.shards.RLock()
		defer r.node.shards.RUnlock()
	}
	return r.runLocked(work, left)
}

// runAlone stops all of the node's other loops. A profile shows by this name how much time that takes.
func (r *Real) runAlone(work func(), left *steps) bool {
	r.node.shards.Lock()
	defer r.node.shards.Unlock()
	return r.runLocked(work, left)
}

func (r *Real) runLocked(work func(), left *steps) bool {
	if r.node.stopped {
		return false
	}
	r.iterate(time.Now(), work)
	r.setAlarm()
	left.collect(r)
	return true
}

func (r *Real) setAlarm() {
	if len(r.timers) == 0 || !r.alarmAt.IsZero() && !r.timers[0].due.Before(r.alarmAt) {
		return
	}
	if r.alarmAt = r.timers[0].due; r.alarm != nil {
		r.alarm.Reset(time.Until(r.alarmAt))
		return
	}
	r.alarm = time.AfterFunc(time.Until(r.alarmAt), func() {
		growStack()
		r.DoUrgently(func() {
			r.alarmAt = time.Time{}
			r.fireTimers()
		})
	})
}

// Stop ends the iterations of all the node's loops, and waits for the jobs that workers have begun. It is for the main loop.
func (r *Real) Stop() {
	r.iteration.Lock()
	r.node.shards.Lock()
	r.node.stopped = true
	for _, l := range append([]*Loop{r.Loop}, r.members...) {
		if alarm := l.real().alarm; alarm != nil {
			alarm.Stop()
		}
	}
	r.node.shards.Unlock()
	r.iteration.Unlock()
	r.node.working.Wait()
}

type job struct{ work, done func() }

// A realWorker has a goroutine only while it has jobs. Its fields belong to the loop.
type realWorker struct {
	real *Real
	jobs []job
	busy bool
}

func (r *Real) newWorker() Worker { return &realWorker{real: r} }

func (w *realWorker) Submit(work, done func()) {
	if w.busy {
		w.jobs = append(w.jobs, job{work, done})
		return
	}
	w.busy = true
	w.real.node.working.Go(func() { w.run(job{work, done}) })
}

func (w *realWorker) run(current job) {
	growStack()
	for current.work != nil {
		current.work()
		done := current.done
		current = job{}
		var left steps
		w.real.run(func() {
			done()
			w.real.runTasks() // they may submit more, which this goroutine should take
			if w.busy = len(w.jobs) > 0; len(w.jobs) == 1 {
				current, w.jobs[0], w.jobs = w.jobs[0], job{}, w.jobs[:0] // the next Submit needs no new memory
			} else if w.busy {
				current, w.jobs[0], w.jobs = w.jobs[0], job{}, w.jobs[1:]
			}
		}, &left)
		if current.work == nil {
			left.take()
		} else {
			left.handOff() // the next job should not wait for them
		}
	}
}
