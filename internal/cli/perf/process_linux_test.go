package perf

import (
	"os"
	"syscall"
	"testing"
	"time"
)

func TestProcessorTimeAgreesWithGetrusage(t *testing.T) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	for before < 10*clockTick {
		before = used()
	}
	twice, err := ProcessorTime([]int{os.Getpid(), os.Getpid()})
	// User and system time are each rounded down to a tick.
	if got := twice / 2; err != nil || got < before-2*clockTick || got > used()+clockTick {
		t.Errorf("got %v, want about %v; %v", got, before, err)
	}
}

func TestResidentBytesCountsOnlyTouchedPages(t *testing.T) {
	resident := func() int64 {
		bytes, err := residentBytes([]int{os.Getpid()})
		if err != nil {
			t.Fatal(err)
		}
		return bytes
	}
	const touched = 64 << 20
	before := resident()
	memory, err := syscall.Mmap(-1, 0, 8*touched, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Munmap(memory) }()
	clear(memory[:touched])
	if grown := resident() - before; grown < touched/2 || grown > 2*touched {
		t.Errorf("it grew by %d bytes, want about %d", grown, touched)
	}
}
