package courier

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A line is all that this node has with one queue, shared by its channels on all shards.
type line struct {
	courier *shard
	record  *catalog.Queue
	host    *remote
	flush   *loop.Task
	handles []*Handle
	// token is the number of the Attach that was sent, or 0.
	token    uint64
	attached bool
	ended    bool
	// outcome is why it ended.
	outcome  rpc.Outcome
	busy     bool
	waitsFor *remote
	// A dormant line has nothing to tell a new owner, and does not make it open its epoch.
	dormant bool
	// A probed line keeps its settles for the next owner, so that no message dies in the midst of a handover.
	probed bool

	// told is what the ports know of the pipeline.
	told          holdup
	pipeline      pipeline
	calls         []*call
	subscriptions map[uint64]*subscription
	changed       []*subscription
	reads         reads
	retryReads    *loop.Timer
	// lastServed is the subscription that was last delivered to.
	lastServed uint64

	// held messages were delivered here. Settling moves them on to one of the
	// other sets. Acks and rejects then wait in settling until they are committed.
	held, acked, rejected, returned, requeued message.Set
	settling                                  []settle
	// modified goes with the next settle, and waits with it.
	modified []*message.Modification
	// modifiedSize counts the headers of those, and of the ones in settling.
	modifiedSize int
}

type settle struct {
	number          uint64
	acked, rejected message.Set
	modified        []*message.Modification
}

func (l *line) modify(m *message.Modification) {
	if !l.held.Overlaps(m.IDs) {
		return
	} else if l.modifiedSize > queuelog.MaxModified { // the owner would have no room for the headers either
		m.Headers = nil
	}
	if m.Failed || m.Headers != nil {
		l.modified, l.modifiedSize = append(l.modified, m), l.modifiedSize+len(m.Headers)
	}
}

func (l *line) settle(ids message.Range, into *message.Set) {
	if l.ended {
		return
	}
	for part := range l.held.Within(ids) {
		into.Add(part)
	}
	l.held.Remove(ids)
	l.watch()
}

// watch has the line send what it can, and checked until all is answered.
func (l *line) watch() {
	l.flush.Schedule()
	if l.dormant = false; !l.busy {
		l.busy, l.courier.busy = true, append(l.courier.busy, l)
		l.courier.checker.Start(CheckInterval)
	}
}

func (l *line) idle() bool {
	return len(l.pipeline.batches)+len(l.calls) == 0 && l.settled()
}

func (l *line) settled() bool { return len(l.settling)+l.unsent() == 0 }

func (l *line) unsent() int {
	return l.acked.Len() + l.rejected.Len() + l.returned.Len() + l.requeued.Len() + len(l.modified)
}

func (l *line) request(request *rpc.Request) {
	request.Queue = l.record.ID
	l.courier.send(l.host, request)
}

func (l *line) send() {
	if !l.ended {
		l.followSpool()
	}
	if len(l.reads.unsent) > 0 {
		l.sendReads()
	}
	switch {
	case l.ended || l.dormant || l.host.link == nil:
	case l.probed:
		l.sendBatches()
	case l.attached:
		if l.returned.Len()+l.requeued.Len() > 0 {
			// A closing channel's messages must not go to its own consumers again.
			l.sendCalls(func(c *call) bool { return c.request.Kind == rpc.Unsubscribe })
		}
		l.sendSettles()
		l.sendCredit()
		l.sendBatches()
		l.sendCalls(func(c *call) bool { return c.after <= l.pipeline.answered })
	case l.token == 0 && (!l.onlyHeavy() || l.host.admits(l, attachCost)):
		l.attach()
	}
}

// onlyHeavy reports whether the line has nothing to claim or to ask, and no light batch to send.
func (l *line) onlyHeavy() bool {
	return len(l.pipeline.batches) > 0 && l.pipeline.batches[0].heavy && len(l.subscriptions)+len(l.calls)+l.held.Len() == 0 && l.settled()
}

func (l *line) attach() {
	l.token = l.courier.next()
	request := rpc.Request{Kind: rpc.Attach, Number: l.token, Epoch: l.record.Epoch, IDs: l.held.Clone()}
	request.IDs.AddAll(&l.acked)
	request.IDs.AddAll(&l.rejected)
	request.IDs.AddAll(&l.returned)
	l.requeued.Clear() // what is not claimed is requeued
	for _, s := range l.sortedSubscriptions() {
		if s.active && !s.cancelling {
			request.Subscriptions = append(request.Subscriptions, s.whole())
		}
	}
	if l.record.Part != nil {
		request.Last = l.lastServed
	}
	l.request(&request)
	// A question that changes nothing need not wait for the answer. An owner that is not ready drops it, and is asked again.
	if len(l.calls) > 0 && l.calls[0].request.Kind == rpc.Status && len(l.pipeline.batches) == 0 && l.settled() {
		l.request(&l.calls[0].request)
	}
}

// detach forgets what was sent, so that it is sent again.
func (l *line) detach() {
	l.token, l.attached, l.probed = 0, false, false
	l.pipeline.rewind(0)
	l.shareHoldup()
	for _, call := range l.calls {
		call.sent = false
	}
	for i := range slices.Backward(l.settling) {
		l.modified = append(l.settling[i].modified, l.modified...)
		l.acked.AddAll(&l.settling[i].acked)
		l.rejected.AddAll(&l.settling[i].rejected)
	}
	l.settling = nil
	l.repeatReads()
	l.flush.Schedule()
}

func (l *line) sendSettles() {
	if l.unsent() == 0 {
		return
	}
	for _, m := range l.modified {
		l.request(&rpc.Request{Kind: rpc.Modify, Modification: m})
	}
	number := l.courier.next()
	l.request(&rpc.Request{Kind: rpc.Settle, Number: number, IDs: l.acked, Rejected: l.rejected, Returned: l.returned, Requeued: l.requeued})
	l.settling = append(l.settling, settle{number, l.acked, l.rejected, l.modified})
	l.acked, l.rejected, l.modified = message.Set{}, message.Set{}, nil
	l.returned.Clear()
	l.requeued.Clear()
}

// committed forgets the settles up to a number.
func (l *line) committed(number uint64) {
	count := 0
	for ; count < len(l.settling) && l.settling[count].number <= number; count++ {
		for _, m := range l.settling[count].modified {
			l.modifiedSize -= len(m.Headers)
		}
	}
	l.settling = slices.Delete(l.settling, 0, count)
}

func (l *line) follow(record *catalog.Queue) {
	old := l.record
	l.record = record
	switch {
	case record.Timeline != old.Timeline || l.courier.down(record):
		l.end(rpc.Gone, false)
	case record.Epoch != old.Epoch:
		l.host = l.courier.host(record.Owner)
		l.detach()
		l.dormant = l.idle() && len(l.subscriptions)+l.held.Len() == 0
	}
}

func (l *line) receive(reply *rpc.Reply) error {
	if !l.attached {
		// Anything before the answer to the last Attach belongs to an earlier attachment.
		l.attached = reply.Kind == rpc.Attached && reply.Number == l.token
		l.flush.Schedule()
		return nil
	}
	count, whole := message.Count(reply.Messages)
	if !whole {
		return varint.ErrMalformed
	}
	ids := message.Range{First: reply.First, End: reply.First + message.ID(count)}
	if reply.Kind != rpc.Peeked {
		l.held.Add(ids)
	}
	switch reply.Kind {
	case rpc.Stored:
		l.stored(reply.Number)
	case rpc.Rejected:
		l.reject(reply)
	case rpc.Paused:
		l.pause(reply.Number, reply.Outcome)
	case rpc.Resumed:
		l.pipeline.paused, l.probed = rpc.OK, false
		l.shareHoldup()
		l.host.release()
		l.flush.Schedule()
	case rpc.Settled:
		l.committed(reply.Number)
	case rpc.Probe:
		l.probed = true
		l.request(&rpc.Request{Kind: rpc.Echo})
	case rpc.Answer, rpc.Peeked:
		l.answer(reply)
	default:
		l.notify(reply, ids)
	}
	return nil
}

func (l *line) checkTime() {
	if l.ended {
		return
	}
	l.checkBatches()
	if l.callOverdue() {
		l.end(rpc.TimedOut, false)
		// The owner may still hear this node. A new attachment has it let go of what the old one held.
		if successor := l.courier.lineTo(l.record.ID); successor != nil {
			successor.flush.Schedule()
		}
	}
}

// end answers everything. Publishes count as taken only if a user had the queue's messages discarded.
func (l *line) end(outcome rpc.Outcome, discarded bool) {
	if l.ended {
		return
	}
	delete(l.courier.lines, l.record.ID)
	for _, h := range l.handles {
		l.courier.tell(h.port, h.end)
	}
	if l.told != (holdup{}) {
		l.courier.holdups.set(l.record.ID, holdup{})
	}
	subscriptions, calls := l.sortedSubscriptions(), l.calls
	*l = line{courier: l.courier, record: l.record, flush: l.flush, ended: true, outcome: outcome, busy: l.busy, pipeline: l.pipeline}
	for len(l.pipeline.batches) > 0 {
		l.finishBatch(discarded)
	}
	for _, s := range subscriptions {
		if s.active && !s.cancelling {
			s.tell(s.holder.cancelled)
		}
	}
	for _, call := range calls {
		call.done(Answer{Outcome: outcome})
	}
}
