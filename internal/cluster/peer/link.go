// Package peer links the nodes of a cluster. It is handed addresses and knows
// no catalog.
//
// Each node dials each other once for each Service, so that one kind of traffic
// cannot queue behind another. A link carries frames in order until it closes;
// what was in flight then is lost, and the layers above send it again.
package peer

import (
	"encoding/binary"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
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

// Link is one end of a connection. Its methods belong on one loop, which at first is the main one.
type Link interface {
	// On returns the link for the use of a shard. Frames leave in the order in which they are sent, whichever loop sends them.
	On(*loop.Loop) Link
	// Send queues a frame made of head and tail. It borrows the head for the call, and a LocalHandler's tail until
	// the iteration ends. It never waits: senders keep to their credit, or watch Backlog.
	Send(head, tail []byte)
	// Backlog is the number of bytes that have yet to leave.
	Backlog() int
	// Close ends the link. Both ends' handlers are told, later.
	Close()
}

// Handler is one end of a service, on the main loop. It has at most one open link for each node.
type Handler interface {
	Opened(ident.Node, Link)
	// Received borrows the frame until the iteration ends. An error closes the link.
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
