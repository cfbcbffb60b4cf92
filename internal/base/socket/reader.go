// Package socket joins real connections to a loop. System calls happen outside
// iterations, data moves in batches, and an idle connection holds next to no buffer.
package socket

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
)

const (
	idleSize = 512
	busySize = 512 << 10
	// shrinkAfter is how long a quiet connection keeps a grown buffer, at most.
	shrinkAfter = 500 * time.Millisecond
)

// grown is what all of the process's read buffers take beyond idleSize. Past maxGrown, one grows beyond modestSize only to hold a frame.
var grown, maxGrown atomic.Int64

const modestSize = 4 << 10

func init() { LimitBuffers(32 << 20) }

// LimitBuffers says how much the process's read buffers may take, beside what single frames need.
func LimitBuffers(bytes int) { maxGrown.Store(int64(bytes)) }

// Read feeds a connection's bytes to consume until either fails. Consume gets
// all that is unconsumed, and returns how much it used and how large the
// incomplete frame behind that will be. It may block to stop the reading.
// The connection's read deadline is Read's own.
func Read(conn net.Conn, consume func(data []byte) (used, need int, err error)) error {
	data := buffer.Get(idleSize)
	defer func() {
		grown.Add(int64(idleSize - cap(data)))
		buffer.Put(data)
	}()
	resize := func(size int) {
		resized := append(buffer.Get(size), data...)
		grown.Add(int64(cap(resized) - cap(data)))
		buffer.Put(data)
		data = resized
	}
	timed, busy := false, false
	secured, carrier := carrierOf(conn)
	source := readerOf(conn)
	for {
		if !timed && cap(data) > idleSize {
			timed, busy = true, false
			_ = conn.SetReadDeadline(time.Now().Add(shrinkAfter)) // a closed connection fails the read too
		}
		n, readErr := source.Read(data[len(data):cap(data)])
		if carrier != nil && readErr == nil {
			n, readErr = carrier.readMore(secured, data[len(data):cap(data)], n)
		}
		if n > 0 {
			data = data[:len(data)+n]
			filled := len(data) == cap(data)
			busy = busy || len(data) > idleSize
			used, need, err := consume(data)
			if err != nil {
				return err
			}
			if used > 0 { // or a large frame would be copied once for each read
				data = data[:copy(data, data[used:])]
			}
			// Grow only as bytes arrive: announcing a large frame reserves nothing.
			if roomy := grown.Load() < maxGrown.Load(); filled && roomy && (cap(data) < busySize || cap(data) < need) {
				resize(min(8*cap(data), max(busySize, need)))
			} else if len(data) == cap(data) || filled && cap(data) < modestSize {
				resize(2 * cap(data))
			}
		}
		if errors.Is(readErr, os.ErrDeadlineExceeded) {
			timed = false
			_ = conn.SetReadDeadline(time.Time{})
			if !busy && len(data) < idleSize {
				resize(idleSize)
			}
		} else if readErr != nil {
			return readErr
		}
	}
}
