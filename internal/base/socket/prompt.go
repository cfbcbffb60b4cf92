package socket

import (
	"io"
	"net"
	"os"
	"syscall"
)

// A prompt makes a socket's system calls itself, one at a time, since none of them blocks.
type prompt struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool

	call    func(fd int, data []byte) (int, error)
	data    []byte
	patient bool
	moved   int
	err     error
}

// newPrompt returns nil for a connection that is no plain socket.
func newPrompt(conn net.Conn) *prompt {
	socket, isSocket := conn.(syscall.Conn)
	if !isSocket {
		return nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil
	}
	p := &prompt{raw: raw}
	p.attempt = func(fd uintptr) bool {
		for p.err = syscall.EINTR; p.err == syscall.EINTR; { //nolint:errorlint // a bare Errno
			p.moved, p.err = p.call(int(fd), p.data)
		}
		return !p.patient || p.err != syscall.EAGAIN //nolint:errorlint // a bare Errno
	}
	return p
}

// readerOf returns what reads a connection at the least cost.
func readerOf(conn net.Conn) io.Reader {
	if p := newPrompt(conn); p != nil {
		return p
	}
	return conn
}

// Read waits for input as the connection's own Read does.
func (p *prompt) Read(into []byte) (int, error) {
	p.call, p.data, p.patient = readSocket, into, true
	err := p.raw.Read(p.attempt)
	switch p.data = nil; {
	case err != nil:
		return 0, err
	case p.err != nil:
		return 0, os.NewSyscallError("read", p.err)
	case p.moved == 0 && len(into) > 0:
		return 0, io.EOF
	}
	return p.moved, nil
}

// readArrived takes only what has arrived. After an error it moves 0 bytes, and the next Read ends.
func (p *prompt) readArrived(into []byte) int {
	p.call, p.data, p.patient, p.moved = readSocket, into, false, 0
	_ = p.raw.Read(p.attempt)
	p.data = nil
	return max(p.moved, 0)
}

// write moves only what the socket has room for, and 0 bytes after an error or on a nil prompt. An ordinary write finds the error again.
func (p *prompt) write(data []byte) int {
	if p == nil {
		return 0
	}
	p.call, p.data, p.patient, p.moved = writeSocket, data, false, 0
	_ = p.raw.Write(p.attempt)
	p.data = nil
	return max(p.moved, 0)
}
