// Package loop runs a node's logic in iterations.
//
// All broker state belongs to a Loop. Code gets an iteration, changes what it likes
// without locks, and never blocks. Time, timers and blocking work come only
// from the Loop, so the same code runs under Real and under Simulation.
//
// A node has a main loop, and shards that run in parallel. No shard runs during an iteration of the
// main loop. So the main loop may touch any shard's state, and a shard may read the main loop's.
// A shard reaches another, or changes what is the main loop's, only through Post.
package loop

import (
	"container/heap"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
)

// Loop's methods may be called only on the loop, which means within an iteration of its own or of the main loop.
type Loop struct {
	driver   driver
	now      time.Time
	deferred []*Task
	recycled [][]byte
	timers   timerHeap
	// armings counts the timers that have been started, and armed those that the driver has seen.
	armings, armed uint64

	// main may be the loop itself. Then it has the shards, and members has every other loop of the node.
	main            *Loop
	shards, members []*Loop
	running         bool

	mailbox mailbox
	// outgoing posts leave when the iteration ends, and toSelf run last in it.
	outgoing []post
	toSelf   []func()
	// woken loops are for the driver to run after this iteration.
	woken []wakeup
}

// A driver runs a Loop.
type driver interface {
	newWorker() Worker
	newMember() *Loop
}

// newLoop takes nil for a main loop, which is its own shard until it gets others.
func newLoop(d driver, main *Loop, now time.Time) *Loop {
	l := &Loop{driver: d, main: main, now: now}
	if main == nil {
		l.main, l.shards = l, []*Loop{l}
	} else {
		main.members = append(main.members, l)
	}
	return l
}

// Worker does blocking work outside the loop, one job at a time, in order.
type Worker interface {
	// Submit runs work, which must not touch the loop's state, and then done on the loop.
	Submit(work, done func())
}

// Now is the time at which the iteration began.
func (l *Loop) Now() time.Time { return l.now }

// NewWorker makes a Worker.
func (l *Loop) NewWorker() Worker { return l.driver.newWorker() }

// Task is a function that runs once before the iteration ends, however often it was
// scheduled. That is how the effects of a whole batch are flushed together.
type Task struct {
	loop      *Loop
	run       func()
	scheduled bool
}

// NewTask makes a Task.
func (l *Loop) NewTask(run func()) *Task { return &Task{loop: l, run: run} }

// Schedule has the task run after those scheduled before it.
func (t *Task) Schedule() {
	if !t.scheduled {
		t.scheduled = true
		t.loop.deferred = append(t.loop.deferred, t)
	}
}

// Later runs a function once before the iteration ends.
func (l *Loop) Later(run func()) { l.NewTask(run).Schedule() }

// Recycle gives a buffer back to its pool once the iteration's tasks have run, so that they may still read it.
func (l *Loop) Recycle(data []byte) { l.recycled = append(l.recycled, data) }

// iterate runs an iteration. What was posted to the loop, or left to it by the main loop, comes first.
func (l *Loop) iterate(now time.Time, run func()) {
	l.now, l.running = now, true
	for _, member := range l.members {
		member.now = now
	}
	l.mailbox.open()
	l.runTasks()
	run()
	l.runTasks()
	for i, data := range l.recycled {
		buffer.Put(data)
		l.recycled[i] = nil
	}
	l.recycled, l.armed, l.running = l.recycled[:0], l.armings, false
	for _, member := range l.members {
		if len(member.deferred)+len(member.recycled)+len(member.outgoing)+len(member.toSelf) > 0 || member.armed != member.armings {
			l.Post(member, Nothing)
		}
	}
	l.sendPosts()
}

func (l *Loop) runTasks() {
	for task, posted := 0, 0; ; {
		if task < len(l.deferred) {
			next := l.deferred[task]
			l.deferred[task], next.scheduled = nil, false
			task++
			next.run()
		} else if posted < len(l.toSelf) {
			next := l.toSelf[posted]
			l.toSelf[posted] = nil
			posted++
			next()
		} else {
			l.deferred, l.toSelf = l.deferred[:0], l.toSelf[:0]
			return
		}
	}
}

// Timer runs a function in a later iteration.
type Timer struct {
	loop  *Loop
	run   func()
	due   time.Time
	order uint64
	place int // in the heap, or -1
}

// NewTimer makes a Timer that is not running.
func (l *Loop) NewTimer(run func()) *Timer { return &Timer{loop: l, run: run, place: -1} }

// After makes a Timer and starts it.
func (l *Loop) After(delay time.Duration, run func()) *Timer {
	timer := l.NewTimer(run)
	timer.Reset(delay)
	return timer
}

// Reset makes the timer fire after delay, in place of any other time.
func (t *Timer) Reset(delay time.Duration) {
	t.Stop()
	t.loop.armings++
	t.due, t.order = t.loop.now.Add(max(delay, 1)), t.loop.armings
	heap.Push(&t.loop.timers, t)
}

// Start starts the timer unless it is running.
func (t *Timer) Start(delay time.Duration) {
	if t.place < 0 {
		t.Reset(delay)
	}
}

// Stop keeps the timer from firing. A nil Timer is stopped already.
func (t *Timer) Stop() {
	if t != nil && t.place >= 0 {
		heap.Remove(&t.loop.timers, t.place)
	}
}

func (l *Loop) fireTimers() {
	for len(l.timers) > 0 && !l.timers[0].due.After(l.now) {
		timer := l.timers[0]
		timer.Stop()
		timer.run()
	}
}

type timerHeap []*Timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	if order := h[i].due.Compare(h[j].due); order != 0 {
		return order < 0
	}
	return h[i].order < h[j].order
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *timerHeap) Push(element any) {
	timer := element.(*Timer)
	timer.place = len(*h)
	*h = append(*h, timer)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	timer := (*h)[last]
	(*h)[last], *h, timer.place = nil, (*h)[:last], -1
	return timer
}
