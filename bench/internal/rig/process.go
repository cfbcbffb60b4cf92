//go:build linux

package rig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// stopGrace lets a process that is asked to stop finish, say, writing a profile.
	stopGrace   = 10 * time.Second
	logTailSize = 4 << 10
	// fileLimit suits the connections row. Erlang sizes tables by the limit,
	// so a higher one would count against RabbitMQ's memory.
	fileLimit = 65536
)

// Process is a child with its own process group and log.
type Process struct {
	Name    string
	command *exec.Cmd
	log     string
	// stopSignal is the first signal sent to end it.
	stopSignal syscall.Signal
	ended      chan struct{}
	// struck means that it was killed or frozen on purpose.
	struck bool
}

func startProcess(name, log string, command *exec.Cmd, stopSignal syscall.Signal) (*Process, error) {
	output, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }() // only the child writes to it
	command.Stdout, command.Stderr = output, output
	// The kernel ends the child should this program be killed outright.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", name, err)
	}
	p := &Process{Name: name, command: command, log: log, stopSignal: stopSignal, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		_ = command.Wait() // exited reports the status
	}()
	return p, nil
}

// ID is the process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// Strike sends SIGKILL or SIGSTOP.
func (p *Process) Strike(signal syscall.Signal) error {
	p.struck, p.stopSignal = true, syscall.SIGKILL // a frozen process obeys nothing else
	return p.command.Process.Signal(signal)
}

// ResetPeakMemory makes the kernel's high-water mark start from now.
func (p *Process) ResetPeakMemory() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.ID()), []byte("5"), 0)
}

// PeakMemory is the most bytes that were resident. Sampling would miss a spike.
func (p *Process) PeakMemory() (float64, error) { return p.memory("VmHWM") }

// Memory is the bytes that are resident now.
func (p *Process) Memory() (float64, error) { return p.memory("VmRSS") }

func (p *Process) memory(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.ID()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("cannot read the memory of %s: %w", p.Name, err)
	}
	return kibibytes * 1024, nil
}

// Exited describes the process's end, or is nil while it runs.
func (p *Process) Exited() error {
	select {
	case <-p.ended:
		return fmt.Errorf("%s ended (%v): %s", p.Name, p.command.ProcessState, p.lastWords())
	default:
		return nil
	}
}

// lastWords is the last line of the log.
func (p *Process) lastWords() string {
	log, err := os.Open(p.log)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = log.Close() }()
	_, _ = log.Seek(-logTailSize, io.SeekEnd) // a shorter log is read from its start
	tail, err := io.ReadAll(io.LimitReader(log, logTailSize))
	if err != nil {
		return err.Error()
	}
	text := strings.TrimSpace(string(tail))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// Stop ends the process and its group, and waits for it.
func (p *Process) Stop() {
	for _, signal := range []syscall.Signal{p.stopSignal, syscall.SIGKILL} {
		if p.Exited() != nil {
			return
		}
		_ = syscall.Kill(-p.ID(), signal) // fails only if it has just ended
		select {
		case <-p.ended:
		case <-time.After(stopGrace):
		}
	}
}

// RaiseFileLimit sets the limit that the brokers inherit. Go raises only its own.
func RaiseFileLimit() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Max, fileLimit)
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}
