package peer

import (
	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
)

// LocalHandler is a Handler that can also be linked within its node. It leaves the tail of each frame that it sends
// unchanged until the iteration ends.
type LocalHandler interface {
	Handler
	// ReceivedParts is Received for a frame in the two parts that Send was given.
	ReceivedParts(from ident.Node, head, tail []byte) error
}

// Loopback links two handlers of one node, so that a local queue is reached with the
// same frames as a remote one. Frames arrive before the iteration ends, and their tails are not copied.
func Loopback(l *loop.Loop, self ident.Node, outbound, inbound LocalHandler) {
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

// maxSpareFrames bounds the lists that an idle link keeps.
const maxSpareFrames = 4096

type loopback struct {
	self           ident.Node
	receiver       LocalHandler
	heads          []byte
	pending, spare []localFrame
	backlog        int
	closed         bool
	drain, reopen  *loop.Task
}

type localFrame struct {
	headSize int
	tail     []byte
}

func (l *loopback) Send(head, tail []byte) {
	l.heads, l.pending = buffer.Append(l.heads, head), append(l.pending, localFrame{len(head), tail})
	l.backlog += lengthSize + len(head) + len(tail)
	l.drain.Schedule()
}

// On is of no use, since a loopback lies within one loop.
func (l *loopback) On(*loop.Loop) Link { return l }

func (l *loopback) Backlog() int { return l.backlog }

func (l *loopback) Close() {
	if !l.closed {
		l.reopen.Schedule()
	}
}

func (l *loopback) deliver() {
	heads, frames := l.heads, l.pending
	l.heads, l.pending, l.spare, l.backlog = buffer.Get(min(len(heads), maxSpareFrames)), l.spare, nil, 0
	for i, rest := 0, heads; i < len(frames) && !l.closed; i++ {
		frame := frames[i]
		if err := l.receiver.ReceivedParts(l.self, rest[:frame.headSize], frame.tail); err != nil {
			panic("peer: a node cannot read its own frame: " + err.Error())
		}
		rest = rest[frame.headSize:]
	}
	if buffer.Put(heads); cap(frames) <= maxSpareFrames {
		clear(frames)
		l.spare = frames[:0]
	}
}
