package cli

import (
	"bytes"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	// logBufferSize bounds the lines that wait for standard error, and logChunkSize one write of them.
	logBufferSize, logChunkSize = 1 << 20, 4 << 10
	// logPatience is how long the end of the process waits for them.
	logPatience = 5 * time.Second
)

// A logBuffer takes lines without ever waiting for their reader, since a node logs with its loop locked.
// When it is full it drops the oldest, so that the last words before an exit are among those that it keeps.
type logBuffer struct {
	output io.Writer
	// notice words the line that stands for some that were dropped.
	notice func(dropped uint64) []byte

	mutex sync.Mutex
	lines [][]byte
	size  int
	// dropped counts all lines that were lost, and reported those that a notice has told of.
	dropped, reported uint64
	// idle is closed when the goroutine that writes has ended, and nil while there is none.
	idle chan struct{}
}

// newBufferedLogger also returns the buffer, for what is written after the log.
func newBufferedLogger(output io.Writer, newLogger func(io.Writer) *slog.Logger) (*slog.Logger, *logBuffer) {
	b := &logBuffer{output: output, notice: func(dropped uint64) []byte {
		var line bytes.Buffer
		newLogger(&line).Error("log lines were dropped, since standard error did not take them", "lines", dropped)
		return line.Bytes()
	}}
	return slog.New(countingHandler{newLogger(b).Handler(), b}), b
}

// A countingHandler lets the node put the count of dropped lines among its metrics.
type countingHandler struct {
	slog.Handler
	buffer *logBuffer
}

func (h countingHandler) Dropped() uint64 {
	h.buffer.mutex.Lock()
	defer h.buffer.mutex.Unlock()
	return h.buffer.dropped
}

// Write takes one line.
func (b *logBuffer) Write(line []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for len(b.lines) > 0 && b.size+len(line) > logBufferSize {
		b.pop()
		b.dropped++
	}
	b.lines, b.size = append(b.lines, slices.Clone(line)), b.size+len(line)
	if b.idle == nil {
		b.idle = make(chan struct{})
		go b.drain()
	}
	return len(line), nil
}

func (b *logBuffer) pop() []byte {
	line := b.lines[0]
	b.lines[0], b.lines, b.size = nil, b.lines[1:], b.size-len(line)
	return line
}

func (b *logBuffer) drain() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for len(b.lines) > 0 {
		var chunk []byte
		dropped, count := b.dropped, uint64(0)
		if dropped > b.reported {
			chunk = b.notice(dropped - b.reported)
		}
		// A pipe keeps a write of up to this size whole among those of other processes.
		for ; len(b.lines) > 0 && (count == 0 || len(chunk)+len(b.lines[0]) <= logChunkSize); count++ {
			chunk = append(chunk, b.pop()...)
		}
		b.mutex.Unlock()
		_, err := b.output.Write(chunk)
		b.mutex.Lock()
		if err != nil {
			b.dropped += count
		} else {
			b.reported = dropped
		}
	}
	close(b.idle)
	b.idle = nil
}

// Flush waits until all is written, or logPatience is over.
func (b *logBuffer) Flush() {
	b.mutex.Lock()
	idle := b.idle
	b.mutex.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(logPatience):
		}
	}
}
