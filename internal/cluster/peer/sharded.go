package peer

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
)

// Sharded is a Handler that has one of its own on each shard. Each is told of every link, on the main loop,
// and receives its own frames on its shard. So the number of links does not depend on that of the shards.
type Sharded struct {
	Loops    []*loop.Loop
	Handlers []Handler
	// Concerns returns the queue whose shard a frame is for, or else reports that it is for all.
	Concerns func(frame []byte) (queue ident.Queue, all bool)
}

// Opened implements Handler.
func (s *Sharded) Opened(node ident.Node, link Link) {
	for i, handler := range s.Handlers {
		handler.Opened(node, link.On(s.Loops[i]))
	}
}

// Closed implements Handler.
func (s *Sharded) Closed(node ident.Node) {
	for _, handler := range s.Handlers {
		handler.Closed(node)
	}
}

// Received implements Handler, for a node whose only shard is its main loop.
func (s *Sharded) Received(from ident.Node, frame []byte) error {
	return s.Handlers[0].Received(from, frame)
}

// Deal appends a frame to the list of each shard that it is for.
func (s *Sharded) Deal(frame []byte, lists [][][]byte) {
	queue, all := s.Concerns(frame)
	if !all {
		shard := loop.ShardOf(queue, len(lists))
		lists[shard] = append(lists[shard], frame)
		return
	}
	for shard := range lists {
		lists[shard] = append(lists[shard], frame)
	}
}
