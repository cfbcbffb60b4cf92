package loop

import (
	"runtime"
	"time"
)

const (
	// maxSteps is how many a goroutine takes before it goes back to its own work. There may be no end to them.
	maxSteps = 16
	// Once a goroutine has worked for this long, waking another costs little beside the work that it gets.
	worthWaking = 100 * time.Microsecond
)

// A step is left over from an iteration: some of a loop's syscalls, or else an iteration for its mail.
// The goroutine that ran the iteration takes it once it has unlocked, so a lone message wakes nobody.
type step struct {
	loop     *Real
	syscalls *Syscall
	// full says that the loop has too much mail, so this goroutine has to wait for it.
	full bool
}

// steps are those of one goroutine.
type steps struct {
	all          [maxSteps]step
	added, taken int
	// began is the time of its first iteration.
	began time.Time
}

func (s *steps) add(next step) {
	if s.added < maxSteps {
		s.all[s.added] = next
		s.added++
		return
	}
	if last := &s.all[maxSteps-1]; next.full && s.taken < maxSteps-1 {
		next, *last = *last, next // this goroutine still has to wait for one
	}
	next.handOff()
}

// collect adds what an iteration has left.
func (s *steps) collect(r *Real) {
	if s.began.IsZero() {
		s.began = r.now
	}
	if r.firstSyscall != nil {
		s.add(step{loop: r, syscalls: r.firstSyscall})
		r.firstSyscall, r.lastSyscall = nil, nil
	}
	for _, woken := range r.woken {
		s.add(step{loop: woken.loop.real(), full: woken.full})
	}
}

// take gives each shard a goroutine of its own once there is much work.
func (s *steps) take() {
	for ; s.taken < s.added; s.taken++ {
		switch next := s.all[s.taken]; {
		case next.syscalls != nil:
			next.loop.makeSyscalls(next.syscalls)
		case next.loop.isShard && !next.full && !s.began.IsZero() && time.Since(s.began) > worthWaking:
			next.handOff()
		default:
			next.loop.openMail(s)
		}
	}
}

// handOff leaves the steps to a new goroutine.
func (s *steps) handOff() {
	if s.added > 0 {
		go func(own steps) {
			growStack()
			own.take()
		}(*s)
	}
}

func (next step) takeAlone() {
	var s steps
	s.add(next)
	s.take()
}

func (next step) handOff() {
	go func() {
		growStack()
		next.takeAlone()
	}()
}

// growStack gives a new goroutine the stack that an iteration needs. Deep within one, that would take a step for each frame, several times over.
//
//go:noinline
func growStack() {
	var frame [6 << 10]byte
	runtime.KeepAlive(&frame)
}
