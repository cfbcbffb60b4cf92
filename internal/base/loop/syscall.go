package loop

// maxSyscalls is how many one goroutine takes. Other cores may have time for the rest.
const maxSyscalls = 16

// A Syscall is a system call that never waits, such as a write to a socket with room. The
// goroutine whose iteration asked for it makes it right after that iteration, so no other has to be woken.
type Syscall struct {
	real       *Real
	work, done func()
	next       *Syscall
}

// NewSyscall makes a Syscall that runs work outside the loop, and then done on the loop.
func (r *Real) NewSyscall(work, done func()) *Syscall {
	return &Syscall{real: r, work: work, done: done}
}

// Send belongs on the loop. It must not be called again before done is.
func (e *Syscall) Send() {
	r := e.real
	if e.next = nil; r.lastSyscall == nil {
		r.firstSyscall = e
	} else {
		r.lastSyscall.next = e
	}
	r.lastSyscall = e
}

// runSyscalls leaves those that follow from these to a new goroutine, since there may be no end to them.
func (r *Real) runSyscalls(first *Syscall) {
	if first == nil {
		return
	}
	if more := r.runOnce(first); more != nil {
		go r.runAll(more)
	}
}

func (r *Real) runAll(syscalls *Syscall) {
	for syscalls != nil {
		syscalls = r.runOnce(syscalls)
	}
}

func (r *Real) runOnce(first *Syscall) (more *Syscall) {
	last := first
	for count := 1; count < maxSyscalls && last.next != nil; count++ {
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
