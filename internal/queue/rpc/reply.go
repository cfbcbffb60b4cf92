package rpc

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
)

// ReplyKind says what a host tells. The values are sent.
type ReplyKind uint8

const (
	// Attached has the Number of the Attach.
	Attached ReplyKind = 1
	// Stored says that the batches up to Number are committed.
	Stored ReplyKind = 2
	// Settled says that the settles up to Number are committed.
	Settled ReplyKind = 3
	// Paused says that the owner drops batches from Number on, for the reason in
	// Outcome, until one has Restart. It never refuses one batch and takes the
	// next, so the pipeline's position alone tells what is stored.
	Paused ReplyKind = 4
	// Resumed asks for the dropped batches again.
	Resumed ReplyKind = 5
	// Deliver has Messages, with ids from First on, for subscription Number.
	Deliver ReplyKind = 6
	// Wanted says that messages wait for subscription Number to have credit.
	Wanted ReplyKind = 7
	// Recalled returns Count credit of subscription Number.
	Recalled ReplyKind = 8
	// Cancelled refuses subscription Number of an Attach.
	Cancelled ReplyKind = 9
	// Answer ends call Number.
	Answer ReplyKind = 10
	// Probe asks for an Echo, which shows that all before it has arrived. Settles and calls then wait for Resumed, or the next owner.
	Probe ReplyKind = 11
	// Rejected says, ahead of Stored, that the queue did not take Count messages of
	// batch Number, from place First on. With Outcome TimedOut, it may have.
	Rejected ReplyKind = 12
	// Ranked gives subscription Number its place, in Count, among those that wait to be the single active one.
	Ranked ReplyKind = 13
	// Peeked ends a Peek that has found a message. Its body is cut short of Count bytes if it is long.
	Peeked ReplyKind = 14
	// Taken says that the first Count messages of Forward or Hold Number are safe. Outcome is why the rest are not.
	Taken ReplyKind = 15
	// Run has Count Messages of a stream, from offset First on, for Read Number. Bytes is the offset after the last that is committed.
	Run ReplyKind = 16
	// ReadDone ends Read Number. The next goes on from First. With Outcome Busy, the node cannot serve that now.
	ReadDone ReplyKind = 17
	// Turn makes subscription Number the active one of its group if Count is 1, and otherwise asks it to Yield.
	Turn ReplyKind = 18
)

// Outcome is how a call ended, or why publishes are paused. The values are sent.
type Outcome uint8

const (
	OK Outcome = 0
	// Dying says that the queue is closed and about to be deleted.
	Dying Outcome = 1
	// InUse and NotEmpty refuse a delete. InUse also refuses a clash with an exclusive consumer.
	InUse    Outcome = 2
	NotEmpty Outcome = 3
	// NoMajority refuses a delete that the owner could not get into the catalog.
	NoMajority Outcome = 4
	// DiskBehind and DiskLow pause publishes for as long as they last.
	DiskBehind Outcome = 5
	DiskLow    Outcome = 6
	// Gone is given by the courier when the queue was deleted, went down or began a new timeline.
	Gone Outcome = 7
	// TimedOut is given by the courier when the owner did not answer.
	TimedOut Outcome = 8
	// Busy pauses publishes for a handover or for copies to catch up. They time out meanwhile.
	Busy Outcome = 9
	// Full refuses a held message that is past its queue's limit.
	Full Outcome = 10
	// HeldFirst refuses a batch that held messages have passed. The courier gives it while publishes wait for the held ones before them.
	HeldFirst Outcome = 11
	// Unknown answers a Seek for a name that the stream does not remember.
	Unknown Outcome = 12
)

// Reply is a frame from a host. Each kind uses some of the fields.
type Reply struct {
	Kind    ReplyKind
	Queue   ident.Queue
	Number  uint64
	Outcome Outcome
	// Count is the ready messages, or those that a purge removed.
	Count, Consumers int64
	// Bytes is the size of the ready bodies, if the queue has a limit on that.
	Bytes int64

	First       message.ID
	Redelivered bool
	Messages    []byte
}

// AppendHead appends the reply's encoding, which r.Messages must follow.
func (r *Reply) AppendHead(out []byte) []byte {
	out = varint.AppendUint(out, uint64(r.Kind), uint64(r.Queue), r.Number, uint64(r.Outcome), uint64(r.Count), uint64(r.Consumers), uint64(r.Bytes), uint64(r.First))
	return varint.AppendBool(out, r.Redelivered)
}

// ReadReply decodes a frame, which Messages aliases.
func ReadReply(frame []byte) (Reply, error) {
	in := varint.NewReader(frame)
	r := Reply{
		Kind: ReplyKind(in.Uint()), Queue: ident.Queue(in.Uint()), Number: in.Uint(), Outcome: Outcome(in.Uint()),
		Count: int64(in.Uint()), Consumers: int64(in.Uint()), Bytes: int64(in.Uint()),
		First: message.ID(in.Uint()), Redelivered: in.Bool(), Messages: in.Rest(),
	}
	return r, in.Err()
}
