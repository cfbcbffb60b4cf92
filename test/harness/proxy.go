package harness

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy forwards TCP connections and can cut them.
//
// It never refuses a connection, because a cluster takes a refusal as proof
// that the node is gone. It sees only the links dialled to its node: either
// end may dial, so cutting two nodes apart takes the proxies of both.
type Proxy struct {
	Address string

	target   atomic.Pointer[string]
	listener net.Listener
	workers  sync.WaitGroup

	deaf, mute, slow atomic.Bool

	mutex   sync.Mutex
	changed *sync.Cond
	cut     bool
	closed  bool
	sockets map[net.Conn]struct{}
}

// NewProxy starts a proxy before target that ends with the test.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{Address: ReserveAddress(t), sockets: map[net.Conn]struct{}{}}
	p.Redirect(target)
	p.changed = sync.NewCond(&p.mutex)
	var err error
	p.listener, err = net.Listen("tcp", p.Address)
	Check(t, err)
	p.workers.Go(p.accept)
	t.Cleanup(p.close)
	return p
}

// Redirect sends new connections to another target, and leaves the open ones as they are.
func (p *Proxy) Redirect(target string) { p.target.Store(&target) }

// Cut closes every connection, losing what is in flight, and leaves new ones
// unanswered until Restore.
func (p *Proxy) Cut() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cut = true
	for socket := range p.sockets {
		_ = socket.Close()
	}
}

// Deafen loses all that is sent to the node. Only Cut and Restore mend that.
func (p *Proxy) Deafen() { p.deaf.Store(true) }

// Mute loses all that the node sends. Only Cut and Restore mend that.
func (p *Proxy) Mute() { p.mute.Store(true) }

// Slow limits what each connection sends to the node to slowRate, until Restore.
func (p *Proxy) Slow() { p.slow.Store(true) }

// Restore forwards again, beginning with the connections that have waited.
func (p *Proxy) Restore() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.deaf.Store(false)
	p.mute.Store(false)
	p.slow.Store(false)
	p.cut = false
	p.changed.Broadcast()
}

func (p *Proxy) accept() {
	for {
		socket, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.forward(socket) })
	}
}

func (p *Proxy) forward(front net.Conn) {
	defer p.release(front)
	if !p.admit(front) {
		return
	}
	back, err := net.Dial("tcp", *p.target.Load())
	if err != nil {
		return
	}
	defer p.release(back)
	if !p.admit(back) {
		return
	}
	p.workers.Go(func() {
		_, _ = io.Copy(slowWriter{lossyWriter{back, &p.deaf}, &p.slow}, front)
		_ = back.Close()
	})
	_, _ = io.Copy(lossyWriter{front, &p.mute}, back)
}

type lossyWriter struct {
	socket net.Conn
	losing *atomic.Bool
}

func (w lossyWriter) Write(data []byte) (int, error) {
	if w.losing.Load() {
		return len(data), nil
	}
	return w.socket.Write(data)
}

// slowRate is in bytes a second. It is enough for a repair to count as making progress.
const slowRate = 1 << 20

type slowWriter struct {
	io.Writer
	slow *atomic.Bool
}

func (w slowWriter) Write(data []byte) (int, error) {
	if w.slow.Load() {
		time.Sleep(time.Duration(len(data)) * time.Second / slowRate)
	}
	return w.Writer.Write(data)
}

// admit waits out a cut, and then puts the socket within reach of the next.
func (p *Proxy) admit(socket net.Conn) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.cut && !p.closed {
		p.changed.Wait()
	}
	p.sockets[socket] = struct{}{}
	return !p.closed
}

func (p *Proxy) release(socket net.Conn) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.sockets, socket)
	_ = socket.Close()
}

func (p *Proxy) close() {
	_ = p.listener.Close()
	p.mutex.Lock()
	p.closed = true
	p.changed.Broadcast()
	p.mutex.Unlock()
	p.Cut()
	p.workers.Wait()
}
