package socket

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/loop"
)

const (
	// lingerTime bounds the wait for a peer to take the last bytes of a closing connection.
	lingerTime = 2 * time.Second
	// maxSyscall is the output that costs less to write than a goroutine does to wake.
	maxSyscall = 32 << 10
	// pieceSize is where output goes on in a new buffer, since growing one would copy all of it again and again.
	pieceSize = 256 << 10
	// The kernel wakes a writer only when much has drained, so it looks every progressInterval for any room at all.
	progressInterval = time.Second
)

// Writer collects the output of iterations and writes it in one call at a time. A little is
// written by the goroutine whose iteration made it; for more, or for a full socket, it starts
// its own. Its methods belong on the loop, and its users bound what they add by watching Backlog.
type Writer struct {
	loop *loop.Real
	// socket is under any TLS, for which there are secured and carrier.
	socket  net.Conn
	prompt  *prompt
	secured *tls.Conn
	carrier *carrier

	flush   *loop.Task
	syscall *loop.Syscall
	written func()
	// What has yet to be written is the pieces, of piecesSize bytes in all, and then pending.
	pieces     [][]byte
	piecesSize int
	pending    []byte
	usual      buffer.Peak
	writing    int
	closing    bool
	failed     bool

	// These belong to whoever is writing. Output is done up to sent, and the later pieces follow it.
	output []byte
	later  [][]byte
	sent   int
	err    error
	writes atomic.Uint64
	// lingerEnd is set by Close.
	lingerEnd atomic.Pointer[time.Time]
}

// NewWriter makes a Writer that calls written on the loop after each write. A
// failed write closes the connection, which its reader will notice. TLS must be on a carrier.
func NewWriter(l *loop.Real, conn net.Conn, written func()) *Writer {
	w := &Writer{loop: l, socket: conn, written: written}
	if w.secured, w.carrier = carrierOf(conn); w.carrier != nil {
		w.socket = w.carrier.Conn
		w.carrier.gather()
	}
	if p, isProxied := w.socket.(proxied); isProxied {
		w.socket = p.raw // the header concerns only the input
	}
	w.prompt, w.flush, w.syscall = newPrompt(w.socket), l.NewTask(w.start), l.NewSyscall(w.try, w.tried)
	return w
}

// ExpectBursts has each output begin with room for the largest of the recent ones, also after a pause.
func (w *Writer) ExpectBursts() { w.usual.Lasting = true }

// Reserve returns the end of the pending output with room for size more bytes. Append to
// it and pass it to Commit.
func (w *Writer) Reserve(size int) []byte {
	if len(w.pending) >= pieceSize/2 && cap(w.pending)-len(w.pending) < size {
		w.pieces, w.piecesSize = append(w.pieces, w.pending), w.piecesSize+len(w.pending)
		w.pending = buffer.Get(max(size, pieceSize))
	}
	if w.pending == nil {
		size = max(size, w.usual.Size(w.loop.Now()))
	}
	w.pending = buffer.Grow(w.pending, size)
	return w.pending
}

// Commit takes back what Reserve returned. It is written when the iteration ends.
func (w *Writer) Commit(output []byte) {
	w.pending = output
	w.flush.Schedule()
}

// Backlog is the number of bytes that the kernel has not taken yet.
func (w *Writer) Backlog() int { return w.piecesSize + len(w.pending) + w.writing }

// Progress changes whenever the peer has taken more of a large backlog.
func (w *Writer) Progress() uint64 { return w.writes.Load() }

// Failed reports whether a write has failed.
func (w *Writer) Failed() bool { return w.failed }

// Close closes the connection once the backlog is written, or the peer has
// failed to take it in time.
func (w *Writer) Close() {
	if !w.closing {
		w.closing = true
		w.lingerEnd.Store(new(time.Now().Add(lingerTime)))
		w.flush.Schedule()
	}
}

func (w *Writer) start() {
	switch {
	case w.writing > 0 || !w.take():
	case w.writing <= maxSyscall:
		w.syscall.Send()
	default:
		go w.write(false)
	}
}

// take reports whether there is output to write.
func (w *Writer) take() bool {
	pieces, last, size := w.pieces, w.pending, w.piecesSize+len(w.pending)
	w.pieces, w.pending, w.piecesSize = nil, nil, 0
	if size > 0 && !w.failed {
		w.usual.Note(w.loop.Now(), min(size, pieceSize))
		if w.output, w.sent, w.writing = last, 0, size; len(pieces) > 0 {
			w.output, w.later = pieces[0], append(pieces[1:], last)
			pieces[0] = nil
		}
		return true
	}
	buffer.Put(last)
	if w.writing = 0; w.closing {
		go w.close()
	}
	return false
}

func (w *Writer) seal() {
	if plain := w.output; w.carrier != nil {
		w.output, w.err = w.carrier.seal(len(plain), func() error {
			_, err := w.secured.Write(plain)
			return err
		})
		buffer.Put(plain)
	}
}

func (w *Writer) try() {
	if w.seal(); w.err == nil {
		w.sent = w.prompt.write(w.output)
	}
}

func (w *Writer) tried() {
	if w.err != nil || w.sent < len(w.output) {
		go w.write(true)
		return
	}
	buffer.Put(w.output)
	w.output, w.writing = nil, 0
	w.written()
	w.flush.Schedule()
}

func (w *Writer) write(sealed bool) {
	for more := true; more; sealed = false {
		if !sealed {
			w.seal()
		}
		for w.err == nil && w.sent < len(w.output) {
			w.writeSome()
		}
		if buffer.Put(w.output); w.err == nil && len(w.later) > 0 {
			w.output, w.sent = w.later[0], 0
			w.later[0], w.later = nil, w.later[1:]
			continue
		}
		_ = w.socket.SetWriteDeadline(time.Time{}) // fails only if closed already
		if w.output, w.later, more = nil, nil, false; w.err != nil {
			_ = w.socket.Close()
		}
		w.loop.DoUrgently(func() {
			w.failed = w.err != nil
			more = w.take()
			w.written()
		})
	}
}

func (w *Writer) writeSome() {
	deadline, last := time.Now().Add(progressInterval), false
	if end := w.lingerEnd.Load(); end != nil && !deadline.Before(*end) {
		deadline, last = *end, true
	}
	_ = w.socket.SetWriteDeadline(deadline) // a closed connection fails the write too
	n, err := w.socket.Write(w.output[w.sent:])
	if w.sent += n; n > 0 {
		w.writes.Add(1)
	}
	if last || !errors.Is(err, os.ErrDeadlineExceeded) {
		w.err = err
	}
}

// close may run more than once.
func (w *Writer) close() {
	if w.carrier != nil {
		if goodbye, err := w.carrier.seal(0, w.secured.CloseWrite); err == nil && len(goodbye) > 0 {
			_ = w.socket.SetWriteDeadline(time.Now().Add(lingerTime)) // TLS has left one in the past
			_, _ = w.socket.Write(goodbye)
		}
	}
	_ = w.socket.Close() // nobody is left to tell
}
