package host

import (
	"cmp"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// Spools are what one shard holds for queues that it cannot reach. They share the store and the couriers' links with the host.
type Spools interface {
	// Take answers a Hold.
	Take(from ident.Node, request *rpc.Request, answer func(rpc.Reply)) error
	// Wake says that a spool's copy has become readable, or damaged.
	Wake(target ident.Queue)
}

// forwards are the held messages that nodes send to an owner.
type forwards struct {
	owner *owner
	// last has the number of each node's last Forward, if all of that was taken.
	last    map[ident.Node]uint64
	waiting []forwardReply
}

// A forwardReply waits for an index to be committed.
type forwardReply struct {
	index   queuelog.Index
	session *session
	reply   rpc.Reply
}

func (s *session) reply(reply rpc.Reply) {
	if h := s.host; s.link != nil {
		h.head = reply.AppendHead(h.head[:0])
		s.link.Send(h.head, reply.Messages)
	}
}

func (s *session) forward(request *rpc.Request) error {
	count, whole := message.Count(request.Messages)
	if !whole {
		return varint.ErrMalformed
	}
	h, reply := s.host, rpc.Reply{Kind: rpc.Taken, Queue: request.Queue, Number: request.Number, Outcome: rpc.Busy}
	if record := h.Catalog.Queue(request.Queue); record != nil && h.leads(record) && len(record.InSync) > 0 {
		if o := h.lead(record); o != nil && o.queue != nil {
			o.forwards.take(s, request, count, reply)
			return nil
		}
	}
	s.reply(reply)
	return nil
}

// take refuses whatever follows a Forward that it has not taken whole, so that the messages keep their order.
func (f *forwards) take(s *session, request *rpc.Request, count int, reply rpc.Reply) {
	o, inOrder := f.owner, request.After == 0 || request.After == f.last[s.node]
	delete(f.last, s.node)
	if o.flush.Schedule(); o.intake.Rejects() {
		o.work() // so that the queue's length is up to date
	}
	if reply.Outcome = o.refusal(false); reply.Outcome != rpc.OK || !inOrder {
		reply.Outcome = cmp.Or(reply.Outcome, rpc.Busy)
		s.reply(reply)
		return
	}
	entry := queuelog.Entry{Kind: queuelog.Publish, Safe: o.safe(true), Messages: request.Messages}
	if reply.Count = int64(o.intake.TakeHeld(&entry, o.host.loop.Now())); reply.Count < int64(count) {
		reply.Outcome = rpc.Full
	} else if f.last == nil {
		f.last = map[ident.Node]uint64{s.node: request.Number}
	} else {
		f.last[s.node] = request.Number
	}
	f.waiting = append(f.waiting, forwardReply{entry.Index, s, reply})
}

func (f *forwards) answer() {
	o := f.owner
	for ; len(f.waiting) > 0 && f.waiting[0].index <= o.replica.Committed() && o.replication.enoughCopies(); f.waiting = f.waiting[1:] {
		f.waiting[0].session.reply(f.waiting[0].reply)
	}
}

// Judge implements queue.Log. The node sends no later batch until its spool is empty.
func (l ownLog) Judge(attempt *message.Attempt) queue.Verdict {
	o := l.owner
	last := o.copy.LastBatch(attempt.Node)
	if last.Boot == attempt.Boot && last.Number >= attempt.Number && last.Number <= attempt.Last {
		return queue.Stored
	}
	if s := o.host.sessions[attempt.Node]; s != nil && s.boot == attempt.Boot && s.attachments[o.record.ID] != nil {
		a := s.attachments[o.record.ID]
		a.heldUpTo = max(a.heldUpTo, attempt.Number)
	}
	if attempt.Timeline != o.record.Timeline || last.Boot > attempt.Boot || last.Boot == attempt.Boot && last.Number > attempt.Last {
		return queue.Unknown
	}
	return queue.NotStored
}
