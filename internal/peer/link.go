// Package peer links the nodes of a cluster. It is handed addresses and knows
// no catalog.
//
// Each node dials each other once for each Service, so that one kind of traffic
// cannot queue behind another. A link carries frames in order until it closes;
// what was in flight then is lost, and the layers above send it again.
package peer

import (
	"encoding/binary"

	"github.com/warrenmq/warren/internal/buffer"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/loop"
)

// Service is a kind of link. The values are sent.
type Service uint8

const (
	// Control carries Raft and leases, from the dialer only.
	Control Service = iota
	// Courier carries requests to a queue's owner, and its replies.
	Courier
	// Report carries questions about a node's counts, and its answers.
	Report
	// Replica carries a queue's log from its owner to another copy, and the acknowledgements.
	Replica
	// ServiceCount is the number of services.
	ServiceCount
)

// Link is one end of a connection. Its methods belong in a turn.
type Link interface {
	// Send queues a frame made of head and tail, which it copies. It never
	// waits: senders keep to their credit, or watch Backlog.
	Send(head, tail []byte)
	// Backlog is the number of bytes that have yet to leave.
	Backlog() int
	// Close ends the link. Both ends' handlers are told, later.
	Close()
}

// Handler is one end of a service. It has at most one open link for each node.
type Handler interface {
	Opened(ident.Node, Link)
	// Received borrows the frame. An error closes the link.
	Received(from ident.Node, frame []byte) error
	Closed(ident.Node)
}

// Handlers are what a node does with its links.
type Handlers struct {
	// Outbound handlers get the links that this node dialled.
	Outbound, Inbound [ServiceCount]Handler
	// Refused says that nothing listens at a node's address, or another node does.
	Refused func(ident.Node)
}

// Network keeps links to the nodes that it is told of.
type Network interface {
	SetAddress(node ident.Node, address string)
	// Expel closes the links with a node that is no member any more, and refuses new ones.
	Expel(ident.Node)
}

// A frame starts with its length. An empty one only shows that the link is alive.
const lengthSize = 4

func appendFrame(out, head, tail []byte) []byte {
	out = binary.LittleEndian.AppendUint32(out, uint32(len(head)+len(tail)))
	return append(append(out, head...), tail...)
}

// frameSize is how many bytes the frame at the start of data takes, as far as is known.
func frameSize(data []byte) int {
	if len(data) < lengthSize {
		return lengthSize
	}
	return lengthSize + int(binary.LittleEndian.Uint32(data))
}

// Loopback links two handlers of one node, so that a local queue is reached
// with the same frames as a remote one. Frames arrive before the turn ends.
func Loopback(l *loop.Loop, self ident.Node, outbound, inbound Handler) {
	toInbound, toOutbound := &loopback{self: self, receiver: inbound}, &loopback{self: self, receiver: outbound}
	reopen := l.NewTask(func() {
		toInbound.closed, toOutbound.closed = true, true
		inbound.Closed(self)
		outbound.Closed(self)
		Loopback(l, self, outbound, inbound)
	})
	for _, end := range []*loopback{toInbound, toOutbound} {
		end.drain, end.reopen = l.NewTask(end.deliver), reopen
	}
	inbound.Opened(self, toOutbound)
	outbound.Opened(self, toInbound)
}

// maxPiece is the size from which a loopback's pieces stop doubling.
const maxPiece = 256 << 10

type loopback struct {
	self     ident.Node
	receiver Handler
	// pending is whole frames in pieces, since growing one buffer would copy a turn's frames again and again.
	pending, spare [][]byte
	backlog        int
	closed         bool
	drain, reopen  *loop.Task
}

func (l *loopback) Send(head, tail []byte) {
	size := lengthSize + len(head) + len(tail)
	if last := len(l.pending) - 1; last < 0 || cap(l.pending[last])-len(l.pending[last]) < size {
		l.pending = append(l.pending, buffer.Get(max(size, min(l.backlog, maxPiece))))
	}
	piece := &l.pending[len(l.pending)-1]
	*piece, l.backlog = appendFrame(*piece, head, tail), l.backlog+size
	l.drain.Schedule()
}

func (l *loopback) Backlog() int { return l.backlog }

func (l *loopback) Close() {
	if !l.closed {
		l.reopen.Schedule()
	}
}

func (l *loopback) deliver() {
	pieces := l.pending
	l.pending, l.backlog = l.spare, 0
	for _, piece := range pieces {
		for rest := piece; len(rest) > 0 && !l.closed; {
			size := frameSize(rest)
			if err := l.receiver.Received(l.self, rest[lengthSize:size]); err != nil {
				panic("peer: a node cannot read its own frame: " + err.Error())
			}
			rest = rest[size:]
		}
		buffer.Put(piece)
	}
	clear(pieces)
	l.spare = pieces[:0]
}
