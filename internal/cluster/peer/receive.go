package peer

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/socket"
)

var errEnded = errors.New("the link has ended")

// A receiver hands a connection's frames to the loops that they are for.
// It waits for them all before it reads on, so no frame is copied, and a busy node slows its sender.
type receiver struct {
	*connection
	// sharded is nil if all frames are for the main loop.
	sharded *Sharded
	// frames has a list for each loop, and iterations the function that takes it.
	frames     [][][]byte
	iterations []func()
	others     sync.WaitGroup
	failed     atomic.Bool
}

// read serves the connection until it ends.
func (c *connection) read() {
	r, handlers := &receiver{connection: c}, []Handler{c.handler}
	if sharded, is := c.handler.(*Sharded); is {
		r.sharded, handlers = sharded, sharded.Handlers
	}
	r.frames = make([][][]byte, len(handlers))
	for i, handler := range handlers {
		r.iterations = append(r.iterations, func() { r.receive(handler, r.frames[i]) })
	}
	_ = socket.Read(c.conn, r.consume) // any error is the link's end, and a new one is dialled
	c.mesh.loop.DoUrgently(c.end)
}

func (r *receiver) consume(input []byte) (used, need int, err error) {
	if r.heard.Store(true); len(input) > lengthSize {
		r.owes.Store(true)
	}
	rest := input
	for need = frameSize(rest); need <= len(rest); need = frameSize(rest) {
		switch frame := rest[lengthSize:need]; {
		case len(frame) == 0:
		case len(r.frames) > 1:
			r.sharded.Deal(frame, r.frames)
		default:
			r.frames[0] = append(r.frames[0], frame)
		}
		rest = rest[need:]
	}
	if r.deliver(); r.failed.Load() {
		err = errEnded
	}
	return len(input) - len(rest), need, err
}

// deliver runs one of the iterations itself, and the others beside it.
func (r *receiver) deliver() {
	own := -1
	for i, frames := range r.frames {
		if len(frames) > 0 && own < 0 {
			own = i
		} else if len(frames) > 0 {
			r.others.Go(func() { r.iterate(i) })
		}
	}
	if own >= 0 {
		r.iterate(own)
		r.others.Wait()
	}
}

func (r *receiver) iterate(i int) {
	l, ran := r.mesh.loop, false
	switch {
	case r.sharded != nil:
		ran = l.Shards[i].Do(r.iterations[i])
	case r.service == Control:
		ran = l.DoUrgently(r.iterations[i])
	default:
		ran = l.Do(r.iterations[i])
	}
	if !ran {
		r.failed.Store(true)
	}
	clear(r.frames[i])
	if r.frames[i] = r.frames[i][:0]; cap(r.frames[i]) > maxSpareFrames/len(r.frames) {
		r.frames[i] = nil
	}
}

func (r *receiver) receive(handler Handler, frames [][]byte) {
	for _, frame := range frames {
		if r.ended {
			r.failed.Store(true)
			return
		}
		if err := handler.Received(r.node, frame); err != nil {
			r.mesh.options.Log.Error("closing a link after a bad frame", "node_id", r.node.String(), "error", err)
			r.failed.Store(true)
			return
		}
	}
}
