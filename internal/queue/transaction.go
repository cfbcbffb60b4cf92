package queue

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A transaction's messages are staged in any number of entries. One more entry has them all join the queue, and
// settles the transaction's acks. So after any crash, the log has both or neither.

func (in *Intake) countBytes(entry *queuelog.Entry, bytes int64) {
	switch {
	case entry.Step() != queuelog.Stage:
		in.bytes += bytes
	case in.stagedBytes == nil:
		in.stagedBytes = map[queuelog.Transaction]int64{entry.Extension.Transaction: bytes}
	default:
		in.stagedBytes[entry.Extension.Transaction] += bytes
	}
}

// Staging has the transactions that have not ended. It is read-only.
func (in *Intake) Staging() queuelog.Staging { return in.staging }

// End logs an entry whose step is Commit or Abort. It turns a Commit into an Abort unless count messages
// are staged, and the transaction's node holds all that it acks.
func (in *Intake) End(entry *queuelog.Entry, count int, acks *message.Set) {
	x, staged := entry.Extension, queuelog.Staged{}
	if i := in.staging.Find(x.Transaction); i >= 0 {
		staged = in.staging[i]
	}
	if x.Step == queuelog.Commit && staged.Count == count && in.queue.holdsAll(x.Transaction.Node, acks) {
		in.queue.Settle(x.Transaction.Node, acks, &entry.Subjects)
		in.log.Append(entry)
		in.bytes += in.stagedBytes[x.Transaction]
		for _, ids := range staged.IDs.Ranges() {
			in.expect(arrival{index: entry.Index, ids: ids, waited: true})
		}
	} else {
		x.Step, entry.Subjects, entry.Origin.Rejected = queuelog.Abort, staged.IDs, entry.Origin.Number
		in.log.Append(entry)
		in.keys.Forget(&staged.IDs)
	}
	in.staging.Apply(entry)
	delete(in.stagedBytes, x.Transaction)
}

func (q *Queue) holdsAll(node ident.Node, ids *message.Set) bool {
	held := q.heldBy(node).Common(ids)
	return held.Len() == ids.Len()
}
