package loop

import (
	"sync"
	"testing"
	"testing/synctest"
)

func TestIterationsNeverOverlap(t *testing.T) {
	l := NewReal()
	defer l.Stop()
	const callers, rounds = 8, 200
	var pending sync.WaitGroup
	pending.Add(callers * rounds * 4)
	iterations := 0 // the race detector watches this
	count := func() {
		iterations++
		pending.Done()
	}
	worker := l.NewWorker()
	for range callers {
		go func() {
			for range rounds {
				l.DoUrgently(count)
				l.Do(func() {
					l.After(0, count)
					worker.Submit(func() {}, count)
					count()
				})
			}
		}()
	}
	if pending.Wait(); iterations != callers*rounds*4 {
		t.Errorf("%d iterations were counted", iterations)
	}
}

func TestTimersAndFinishedWorkDoNotQueueAtTheGate(t *testing.T) {
	l := NewReal()
	defer l.Stop()
	l.gate.Lock()
	defer l.gate.Unlock()
	done := make(chan struct{})
	l.DoUrgently(func() {
		l.After(0, func() { l.NewWorker().Submit(func() {}, func() { close(done) }) })
	})
	<-done
}

func TestStopWaitsForBegunWorkAndDropsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, release, stopped := NewReal(), make(chan struct{}), make(chan struct{})
		ran := func() { t.Error("something ran after Stop") }
		l.Do(func() {
			worker := l.NewWorker()
			worker.Submit(func() { <-release }, ran)
			worker.Submit(ran, ran)
		})
		synctest.Wait()
		if !l.Do(func() {}) {
			t.Error("no iteration runs beside the work")
		}
		go func() {
			l.Stop()
			close(stopped)
		}()
		synctest.Wait()
		select {
		case <-stopped:
			t.Error("Stop returned while work was running")
		default:
		}
		close(release)
		<-stopped
	})
}

func TestSyscallsRunOffTheLoopAndHoldTheirSenderForOneRound(t *testing.T) {
	r := NewReal()
	defer r.Stop()
	const syscalls, rounds = 3 * maxSyscalls, 100
	finished, returned := make(chan struct{}, syscalls), make(chan struct{})
	r.Do(func() {
		for range syscalls {
			var e *Syscall
			round := 0
			e = r.NewSyscall(func() {
				if r.DoUrgently(func() {}); round > 0 {
					<-returned
				}
			}, func() {
				if round++; round < rounds {
					e.Send()
				} else {
					finished <- struct{}{}
				}
			})
			e.Send()
		}
	})
	close(returned)
	for range syscalls {
		<-finished
	}
}
