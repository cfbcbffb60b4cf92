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

// makeSyscalls leaves what follows from them to a new goroutine, since there may be no end to it.
func (r *Real) makeSyscalls(first *Syscall) {
	last := first
	for count := 1; count < maxSyscalls && last.next != nil; count++ {
		last = last.next
	}
	if rest := last.next; rest != nil {
		last.next = nil
		step{loop: r, syscalls: rest}.handOff()
	}
	for e := first; e != nil; e = e.next {
		e.work()
	}
	var more steps
	r.run(func() {
		for first != nil {
			e := first
			first = e.next
			e.done()
		}
	}, &more)
	more.handOff()
}
