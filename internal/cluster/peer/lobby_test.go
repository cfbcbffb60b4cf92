package peer

import (
	"net"
	"testing"
)

type caller struct {
	net.Conn
	host   byte
	closed bool
}

func (c *caller) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, c.host)} }

func (c *caller) Close() error {
	c.closed = true
	return nil
}

func TestAFloodFromOneHostDropsOnlyItsOwnOldest(t *testing.T) {
	var l lobby
	node, admitted := &caller{host: 1}, &caller{host: 2}
	l.enter(node)
	l.enter(admitted)
	l.leave(admitted)
	flood := make([]caller, 3*lobbySize)
	for i := range flood {
		flood[i].host = 2
		l.enter(&flood[i])
	}
	if node.closed || admitted.closed {
		t.Errorf("closed are the other host's: %v, and the one that had left: %v", node.closed, admitted.closed)
	}
	for i := range flood {
		if want := i < len(flood)-(lobbySize-1); flood[i].closed != want {
			t.Fatalf("connection %d: closed is %v", i, !want)
		}
	}
}
