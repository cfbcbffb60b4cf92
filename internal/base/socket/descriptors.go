package socket

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Descriptors keeps those who connect from taking the file descriptors that a node needs for its files and its links.
type Descriptors struct {
	Log *slog.Logger

	open     atomic.Int64
	warnedAt atomic.Int64
}

// A Claim is how much of the reserve a kind of connection must leave, in quarters.
type Claim int64

// When AMQP clients have taken all that they may, there is still room for operators, and then for other nodes.
const (
	ForClients   Claim = 8
	ForOperators Claim = 6
	ForNodes     Claim = 4
)

// Limit returns a listener that closes a connection at once if there is no room for it.
func (d *Descriptors) Limit(listener net.Listener, claim Claim) net.Listener {
	return &limited{listener, d, claim}
}

// minDescriptors leaves a reserve that holds the node's own files, and room for some clients.
const minDescriptors = 64

// CheckDescriptors refuses a limit under which a node would wait for ever to open its own files.
func CheckDescriptors() error {
	if all := descriptorLimit(); all < minDescriptors {
		return fmt.Errorf("the limit on open files is %d, and a node needs at least %d; raise it with `ulimit -n`, or LimitNOFILE under systemd", all, minDescriptors)
	}
	return nil
}

func descriptorLimit() int64 {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // without one there is no limit to keep to
	return int64(min(limit.Cur, math.MaxInt32))
}

func (c Claim) room() int64 {
	all := descriptorLimit()
	reserve := min(max(all/8, 32), 1024, all/3)
	return all - reserve*int64(c)/4
}

type limited struct {
	net.Listener
	descriptors *Descriptors
	claim       Claim
}

func (l *limited) Accept() (net.Conn, error) {
	for d := l.descriptors; ; {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		room := l.claim.room()
		if d.open.Add(1) <= room {
			return &counted{Conn: conn, descriptors: d}, nil
		}
		d.open.Add(-1)
		_ = conn.Close() // that is the refusal
		if minute := time.Now().Unix() / 60; d.warnedAt.Swap(minute) != minute {
			d.Log.Warn("refusing connections, to keep file descriptors for the node's own use; raise the limit on open files", "address", l.Addr().String(), "connections", room)
		}
	}
}

type counted struct {
	net.Conn
	descriptors *Descriptors
	once        sync.Once
}

func (c *counted) Close() error {
	defer c.once.Do(func() { c.descriptors.open.Add(-1) })
	return c.Conn.Close()
}

// SyscallConn implements syscall.Conn.
func (c *counted) SyscallConn() (syscall.RawConn, error) { return c.Conn.(*net.TCPConn).SyscallConn() }

// CloseWrite lets an HTTP server answer a request that it has not read to its end.
func (c *counted) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
