package socket

import (
	"net"
	"syscall"
)

// A prompt reads or writes a socket without waiting. It moves 0 bytes where it
// would have to wait, and on an error, which the next ordinary call finds again.
// A nil prompt always moves 0.
type prompt struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool

	call  func(fd int, data []byte) (int, error)
	data  []byte
	moved int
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
		p.moved, _ = p.call(int(fd), p.data)
		return true
	}
	return p
}

func (p *prompt) read(into []byte) int {
	if p == nil {
		return 0
	}
	p.call, p.data, p.moved = syscall.Read, into, 0
	_ = p.raw.Read(p.attempt)
	p.data = nil
	return max(p.moved, 0)
}

func (p *prompt) write(data []byte) int {
	if p == nil {
		return 0
	}
	p.call, p.data, p.moved = syscall.Write, data, 0
	_ = p.raw.Write(p.attempt)
	p.data = nil
	return max(p.moved, 0)
}
