// Package loop runs a node's logic one iteration at a time.
//
// All broker state belongs to a Loop. Code gets an iteration, changes what it likes
// without locks, and never blocks. Time, timers and blocking work come only
// from the Loop, so the same code runs under Real and under Simulation.
package loop

import (
	"container/heap"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
)

// Loop's methods may be called only on the loop, which means within an iteration.
type Loop struct {
	now       time.Time
	deferred  []*Task
	recycled  [][]byte
	timers    timerHeap
	armings   uint64
	newWorker func() Worker
}

// Worker does blocking work outside the loop, one job at a time, in order.
type Worker interface {
	// Submit runs work, which must not touch the loop's state, and then done on the loop.
	Submit(work, done func())
}

// Now is the time at which the iteration began.
func (l *Loop) Now() time.Time { return l.now }

// NewWorker makes a Worker.
func (l *Loop) NewWorker() Worker { return l.newWorker() }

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

func (l *Loop) endIteration() {
	for i := 0; i < len(l.deferred); i++ {
		task := l.deferred[i]
		l.deferred[i], task.scheduled = nil, false
		task.run()
	}
	for i, data := range l.recycled {
		buffer.Put(data)
		l.recycled[i] = nil
	}
	l.deferred, l.recycled = l.deferred[:0], l.recycled[:0]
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
