package socket

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/warrenmq/warren/internal/buffer"
	"github.com/warrenmq/warren/internal/loop"
)

// lingerTime bounds the wait for a peer to take the last bytes of a closing connection.
const lingerTime = 2 * time.Second

// Writer collects the output of turns and writes it in one call at a time. It
// has a goroutine only while it writes. Its methods belong in a turn, and its
// users bound what they add by watching Backlog.
type Writer struct {
	loop    *loop.Real
	conn    net.Conn
	flush   *loop.Task
	written func()
	pending []byte
	writing int
	closing bool
	failed  bool
}

// NewWriter makes a Writer that calls written in a turn after each write. A
// failed write closes the connection, which its reader will notice.
func NewWriter(l *loop.Real, conn net.Conn, written func()) *Writer {
	w := &Writer{loop: l, conn: conn, written: written}
	w.flush = l.NewTask(w.start)
	return w
}

// Reserve returns the pending output with room for size more bytes. Append to
// it and pass it to Commit.
func (w *Writer) Reserve(size int) []byte {
	w.pending = buffer.Grow(w.pending, size)
	return w.pending
}

// Commit takes back what Reserve returned. It is written when the turn ends.
func (w *Writer) Commit(output []byte) {
	w.pending = output
	w.flush.Schedule()
}

// Backlog is the number of bytes that the kernel has not taken yet.
func (w *Writer) Backlog() int { return len(w.pending) + w.writing }

// Failed reports whether a write has failed.
func (w *Writer) Failed() bool { return w.failed }

// Close closes the connection once the backlog is written, or the peer has
// failed to take it in time.
func (w *Writer) Close() {
	if !w.closing {
		w.closing = true
		_ = w.conn.SetWriteDeadline(time.Now().Add(lingerTime)) // fails only if closed already
		w.flush.Schedule()
	}
}

func (w *Writer) start() {
	if w.writing > 0 {
		return
	}
	if output := w.take(); output != nil {
		go w.write(output)
	}
}

func (w *Writer) take() []byte {
	output := w.pending
	w.pending = nil
	if len(output) > 0 && !w.failed {
		w.writing = len(output)
		return output
	}
	buffer.Put(output)
	w.writing = 0
	if w.closing {
		go w.conn.Close() //nolint:errcheck // Nobody is left to tell. TLS may block in Close.
	}
	return nil
}

func (w *Writer) write(output []byte) {
	for output != nil {
		_, err := w.conn.Write(output)
		buffer.Put(output)
		output = nil
		if err != nil {
			abort(w.conn)
		}
		w.loop.DoUrgently(func() {
			w.failed = err != nil
			output = w.take()
			w.written()
		})
	}
}

// abort closes a connection without TLS's goodbye, which would wait for a peer that takes no bytes.
func abort(conn net.Conn) {
	if secured, isTLS := conn.(*tls.Conn); isTLS {
		conn = secured.NetConn()
	}
	_ = conn.Close()
}
