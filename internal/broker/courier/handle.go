package courier

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A Handle is a port's use of one line. It ends with that line: when the queue is deleted, goes down or begins
// a new timeline. An ended one ignores settles, so a stale delivery tag can never hit another message.
type Handle struct {
	port  *Port
	queue ident.Queue
	ended bool
	// line belongs to the queue's shard.
	line *line
}

// Handle returns the way to a queue, or nil if it is down or deleted.
func (p *Port) Handle(id ident.Queue) *Handle {
	if !p.Reaches(id) {
		return nil
	}
	h := p.handles[id]
	if h == nil {
		h = &Handle{port: p, queue: id}
		p.handles[id] = h
		h.ask(h.open)
	}
	return h
}

func (h *Handle) open(c *shard) {
	if h.line = c.lineTo(h.queue); h.line != nil {
		h.line.handles = append(h.line.handles, h)
		return
	}
	h.line = &line{courier: c, ended: true, outcome: rpc.Gone}
	c.tell(h.port, h.end)
}

func (h *Handle) end() {
	h.ended = true
	delete(h.port.handles, h.queue)
}

func (h *Handle) send(r request) { h.port.requests.Send(h.port.courier.shardOf(h.queue), r) }

// ask has a function run on the queue's shard.
func (h *Handle) ask(run func(*shard)) { h.send(request{run: run}) }

// Queue is the queue that the handle leads to.
func (h *Handle) Queue() ident.Queue { return h.queue }

// Ended reports whether the handle is known to be of no more use.
func (h *Handle) Ended() bool { return h.ended }

// Deleted reports whether the queue is gone, so that no settle matters any more.
func (h *Handle) Deleted() bool { return h.port.courier.Catalog.Queue(h.queue) == nil }

// Ack removes delivered messages from the queue.
func (h *Handle) Ack(ids message.Range) { h.settle(toAck, ids) }

// Reject has delivered messages dead-lettered.
func (h *Handle) Reject(ids message.Range) { h.settle(toReject, ids) }

// Return requeues messages that a client has seen, which counts towards a delivery limit.
func (h *Handle) Return(ids message.Range) { h.settle(toReturn, ids) }

// Requeue puts back messages that no client has seen.
func (h *Handle) Requeue(ids message.Range) { h.settle(toRequeue, ids) }

// Modify comes ahead of the Return or the Reject of the same messages.
func (h *Handle) Modify(m *message.Modification) { h.ask(func(*shard) { h.line.modify(m) }) }

func (h *Handle) settle(kind requestKind, ids message.Range) {
	if last := h.port.requests.Last(h.port.courier.shardOf(h.queue)); last != nil && last.kind == kind && last.handle == h && last.ids.End == ids.First {
		last.ids.End = ids.End
	} else {
		h.send(request{kind: kind, handle: h, ids: ids})
	}
}

// Status asks for the queue's counts.
func (h *Handle) Status(order Order, done func(Answer)) {
	h.call(rpc.Request{Kind: rpc.Status}, order, done)
}

// Get asks for one message.
func (h *Handle) Get(order Order, done func(Answer)) { h.call(rpc.Request{Kind: rpc.Get}, order, done) }

// Peek asks for the first ready message from an id on, and takes none. Count is then the size of its whole body.
func (h *Handle) Peek(from message.ID, done func(Answer)) {
	h.call(rpc.Request{Kind: rpc.Peek, From: from}, AtOnce, done)
}

// Purge removes the ready messages.
func (h *Handle) Purge(order Order, done func(Answer)) {
	h.call(rpc.Request{Kind: rpc.Purge}, order, done)
}

// Delete has the owner check the conditions. If they hold, the queue is closed and will be deleted.
func (h *Handle) Delete(conditions rpc.Conditions, order Order, done func(Answer)) {
	h.call(rpc.Request{Kind: rpc.Delete, Conditions: conditions}, order, done)
}

// Seal is Delete for one part of a queue. The conditions stay true for as long as its record has a version.
func (h *Handle) Seal(conditions rpc.Conditions, version uint64, order Order, done func(Answer)) {
	h.call(rpc.Request{Kind: rpc.Seal, Conditions: conditions, Version: version}, order, done)
}

// Drain waits for the queue's dead letters to leave, ahead of its deletion. If it has none to send, done is called at once.
func (h *Handle) Drain(done func()) {
	if record := h.port.courier.Catalog.Queue(h.queue); record == nil || record.Settings().DeadLetters == nil {
		done()
		return
	}
	h.call(rpc.Request{Kind: rpc.Drain}, AtOnce, func(Answer) { done() })
}

// Barrier calls done once the settles so far are committed, or can no longer be.
func (h *Handle) Barrier(done func(rpc.Outcome)) {
	h.ask(func(c *shard) {
		answered := h.answering(c, func(answer Answer) { done(answer.Outcome) })
		if l := h.line; l.settled() {
			answered(Answer{Outcome: l.outcome})
		} else {
			l.call(&call{request: rpc.Request{Kind: rpc.Barrier}, done: answered}, AtOnce)
		}
	})
}

func (h *Handle) call(request rpc.Request, order Order, done func(Answer)) {
	asked := &call{request: request}
	h.ask(func(c *shard) {
		asked.done = h.answering(c, done)
		h.line.call(asked, order)
	})
}

// answering returns what takes an answer on the queue's shard, and has done called with it on the port's.
func (h *Handle) answering(c *shard, done func(Answer)) func(Answer) {
	return func(answer Answer) {
		answer.Message, c.lent = c.keep(h.port, answer.Message), c.lent+rpc.Bulk(answer.Message)
		c.tell(h.port, func() {
			done(answer)
			h.giveBack(answer.Message)
		})
	}
}
