package node

import (
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

const (
	// leastSurplus is the growth that is worth two collections.
	leastSurplus = 8 << 20
	// A process is quiet once it has used less than quietCPU in each of quietLooks intervals.
	quietCPU   = memoryInterval / 20
	quietLooks = 4
)

// surplus decides when a burst is over. Its buffers wait in pools that only a collection empties, and a quiet node causes none.
type surplus struct {
	// floor is the least memory used since the last release.
	floor int64
	cpu   time.Duration
	quiet int
}

// due is told the process's size and its CPU time so far, once in each memoryInterval.
func (s *surplus) due(used int64, cpu time.Duration) bool {
	if s.quiet++; cpu-s.cpu >= quietCPU {
		s.quiet = 0
	}
	s.floor, s.cpu = min(s.floor, used), cpu
	if s.quiet < quietLooks || used-s.floor < max(leastSurplus, s.floor/4) {
		return false
	}
	s.floor = used
	return true
}

// releaseSurplus collects twice, since a sync.Pool keeps its contents through one collection.
func releaseSurplus() {
	runtime.GC()
	debug.FreeOSMemory()
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
