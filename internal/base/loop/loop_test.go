package loop

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// driven is a Loop under either driver, on a fake clock, and what its iterations did.
type driven struct {
	*Loop
	t      *testing.T
	do     func(func()) bool
	pass   func(time.Duration)
	stop   func()
	began  time.Time
	events []string
}

// onBothDrivers holds the simulation to what the real loop does.
func onBothDrivers(t *testing.T, test func(*driven)) {
	t.Run("real", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			l := NewReal()
			defer l.Stop()
			pass := func(stretch time.Duration) {
				time.Sleep(stretch)
				synctest.Wait()
			}
			test(&driven{Loop: l.Loop, t: t, do: l.Do, pass: pass, stop: l.Stop, began: l.Now()})
		})
	})
	t.Run("simulated", func(t *testing.T) {
		simulation := NewSimulation(1)
		l := simulation.NewLoop()
		test(&driven{Loop: l.Loop, t: t, do: l.Do, pass: simulation.Run, stop: l.Stop, began: l.Now()})
	})
}

func (d *driven) note(event string) func() {
	return func() { d.events = append(d.events, event) }
}

func (d *driven) noteTime(event string) func() {
	return func() { d.note(fmt.Sprint(event, "@", d.Now().Sub(d.began)))() }
}

func (d *driven) expect(want string) {
	d.t.Helper()
	var got string
	d.do(func() { got, d.events = strings.Join(d.events, " "), nil })
	if got != want {
		d.t.Errorf("got %q, want %q", got, want)
	}
}

func TestTasksRunOnceAndInOrderAsTheIterationEnds(t *testing.T) {
	onBothDrivers(t, func(d *driven) {
		flush := d.NewTask(d.note("flush"))
		d.do(func() {
			flush.Schedule()
			d.Later(func() {
				d.note("later")()
				flush.Schedule()
			})
			flush.Schedule()
			d.note("iteration")()
		})
		d.expect("iteration flush later flush")
		d.expect("")
	})
}

func TestTimersFireByTimeAndThenInTheOrderSet(t *testing.T) {
	onBothDrivers(t, func(d *driven) {
		d.do(func() { d.After(2*time.Hour, d.noteTime("e")) })
		d.do(func() {
			for _, name := range []string{"b", "c", "d"} {
				d.After(2*time.Second, d.noteTime(name))
			}
			d.After(time.Second, d.noteTime("a"))
		})
		d.pass(3 * time.Hour)
		d.expect("a@1s b@2s c@2s d@2s e@2h0m0s")
	})
}

func TestResetStartAndStop(t *testing.T) {
	onBothDrivers(t, func(d *driven) {
		var fired *Timer
		d.do(func() {
			d.After(time.Second, d.noteTime("reset")).Reset(4 * time.Second)
			fired = d.After(2*time.Second, d.noteTime("started"))
			fired.Start(time.Second)
			d.After(time.Second, d.noteTime("stopped")).Stop()
			d.NewTimer(d.noteTime("never started")).Stop()
			(*Timer)(nil).Stop()

			var rival *Timer
			d.After(3*time.Second, func() { rival.Stop() })
			rival = d.After(3*time.Second, d.noteTime("stopped when due"))
		})
		d.pass(5 * time.Second)
		d.expect("started@2s reset@4s")
		d.do(func() { fired.Start(time.Second) })
		d.pass(time.Minute)
		d.expect("started@6s")
	})
}

func TestATimerWithoutDelayWaitsForAnotherIteration(t *testing.T) {
	onBothDrivers(t, func(d *driven) {
		d.do(func() {
			d.After(-time.Second, func() {
				d.After(0, d.note("second"))
				d.Later(d.note("end of iteration"))
			})
		})
		d.pass(time.Second)
		d.expect("end of iteration second")
	})
}

func TestWorkerTakesOneJobAtATimeInOrder(t *testing.T) {
	onBothDrivers(t, func(d *driven) {
		worker := d.NewWorker()
		// Work may note too, since no iteration runs beside it here.
		submit := func(name string) { worker.Submit(d.note("work-"+name), d.note("done-"+name)) }
		d.do(func() {
			worker.Submit(func() {}, func() { d.Later(func() { submit("c") }) })
			submit("a")
			submit("b")
		})
		d.pass(time.Second)
		d.expect("work-a done-a work-b done-b work-c done-c")
		d.do(func() { submit("d") })
		d.pass(time.Second)
		d.expect("work-d done-d")
	})
}

func TestNoIterationFollowsStop(t *testing.T) {
	onBothDrivers(t, func(d *driven) {
		d.do(func() { d.After(time.Second, d.note("timer")) })
		d.stop()
		accepted := d.do(d.note("iteration"))
		if d.pass(time.Minute); accepted || len(d.events) > 0 {
			d.t.Errorf("Do reported %t, and these ran: %v", accepted, d.events)
		}
	})
}

func TestASeedGivesOneRun(t *testing.T) {
	run := func(seed uint64) (order []int) {
		simulation := NewSimulation(seed)
		for job := range 20 {
			l := simulation.NewLoop()
			l.Do(func() { l.NewWorker().Submit(func() {}, func() { order = append(order, job) }) })
		}
		simulation.Run(time.Second)
		return order
	}
	if first := run(1); len(first) != 20 || !slices.Equal(first, run(1)) || slices.Equal(first, run(2)) {
		t.Errorf("seed 1 gives %v and %v; seed 2 gives %v", first, run(1), run(2))
	}
}

func TestRunUntilStopsAtTheEventOrTheLimit(t *testing.T) {
	simulation := NewSimulation(1)
	began, happened := simulation.Now(), false
	simulation.After(3*time.Second, func() { happened = true })
	for _, want := range []time.Duration{2 * time.Second, 3 * time.Second} {
		done := simulation.RunUntil(2*time.Second, func() bool { return happened })
		if at := simulation.Now().Sub(began); at != want || done != (want == 3*time.Second) {
			t.Errorf("it reported %t at %v, want to stop at %v", done, at, want)
		}
	}
}

func TestASimulatedCrashDropsWorkAndSparesOtherLoops(t *testing.T) {
	simulation := NewSimulation(1)
	crashed, other, survived := simulation.NewLoop(), simulation.NewLoop(), false
	ran := func() { t.Error("a job ran after the crash") }
	crashed.Do(func() { crashed.NewWorker().Submit(ran, ran) })
	other.Do(func() { other.After(time.Second, func() { survived = true }) })
	crashed.Stop()
	if simulation.Run(time.Minute); !survived {
		t.Error("the other loop stopped too")
	}
}
