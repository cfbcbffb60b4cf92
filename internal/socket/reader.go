// Package socket joins real connections to a loop. System calls happen outside
// turns, data moves in batches, and an idle connection holds next to no buffer.
package socket

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/warrenmq/warren/internal/buffer"
)

const (
	idleSize = 512
	busySize = 256 << 10
	// shrinkAfter is how long a quiet connection keeps a grown buffer, at most.
	shrinkAfter = 500 * time.Millisecond
)

// Read feeds a connection's bytes to consume until either fails. Consume gets
// all that is unconsumed, and returns how much it used and how large the
// incomplete frame behind that will be. It may block to stop the reading.
// The connection's read deadline is Read's own.
func Read(conn net.Conn, consume func(data []byte) (used, need int, err error)) error {
	data := buffer.Get(idleSize)
	defer func() { buffer.Put(data) }()
	resize := func(size int) {
		resized := append(buffer.Get(size), data...)
		buffer.Put(data)
		data = resized
	}
	timed, busy := false, false
	for {
		if !timed && cap(data) > idleSize {
			timed, busy = true, false
			_ = conn.SetReadDeadline(time.Now().Add(shrinkAfter)) // a closed connection fails the read too
		}
		n, readErr := conn.Read(data[len(data):cap(data)])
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
			if filled && (cap(data) < busySize || cap(data) < need) {
				resize(min(8*cap(data), max(busySize, need)))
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
