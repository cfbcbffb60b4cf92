package loop

// maxErrands is how many one goroutine takes. Other cores may have time for the rest.
const maxErrands = 16

// An Errand is a system call that never waits, such as a write to a socket with room. The
// goroutine whose turn asked for it makes it right after that turn, so no other has to be woken.
type Errand struct {
	real       *Real
	work, done func()
	next       *Errand
}

// NewErrand makes an Errand that runs work outside the loop, and then done in a turn.
func (r *Real) NewErrand(work, done func()) *Errand { return &Errand{real: r, work: work, done: done} }

// Send belongs in a turn. It must not be called again before done is.
func (e *Errand) Send() {
	r := e.real
	if e.next = nil; r.lastErrand == nil {
		r.firstErrand = e
	} else {
		r.lastErrand.next = e
	}
	r.lastErrand = e
}

// runErrands leaves those that follow from these to a new goroutine, since there may be no end to them.
func (r *Real) runErrands(first *Errand) {
	if first == nil {
		return
	}
	if more := r.runOnce(first); more != nil {
		go r.runAll(more)
	}
}

func (r *Real) runAll(errands *Errand) {
	for errands != nil {
		errands = r.runOnce(errands)
	}
}

func (r *Real) runOnce(first *Errand) (more *Errand) {
	last := first
	for count := 1; count < maxErrands && last.next != nil; count++ {
		last = last.next
	}
	if rest := last.next; rest != nil {
		last.next = nil
		go r.runAll(rest)
	}
	for e := first; e != nil; e = e.next {
		e.work()
	}
	more, _ = r.take(func() {
		for first != nil {
			e := first
			first = e.next
			e.done()
		}
	})
	return more
}
