package rpc

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// TransferKind says what passes between a queue's owner and another copy. The values are sent.
type TransferKind uint8

// From the owner.
const (
	// Append has the Commit index and, in Payload, the entry that follows Position, or none.
	Append TransferKind = 1
	// Ask begins a catch-up by state. Holding answers it.
	Ask TransferKind = 2
	// Reset has the copy start from nothing. SetAside keeps what it had.
	Reset TransferKind = 3
	// Fill has messages, with ids from First on, that were live at Position.
	Fill TransferKind = 4
	// Install has the owner's image. Appends follow.
	Install  TransferKind = 5
	SetAside TransferKind = 10
)

// From the copy.
const (
	// Ack has the Position that is matched and synced, and the bytes of Fill that are synced.
	Ack TransferKind = 6
	// Holding has the copy's base in Position, its Last entry and its Extent.
	Holding TransferKind = 7
	// Refuse ends the attempt: what was sent does not fit the copy.
	Refuse TransferKind = 8
	// Again asks for a new attempt, since the copy's catalog was behind at this one's start.
	Again TransferKind = 9
)

// Between any two copies, from protocol 2 on. Attempt numbers the question.
const (
	// Fetch asks for messages with ids in Extent. Position, unless zero, is an entry of the asking copy.
	Fetch TransferKind = 11
	// Fetched has one run of them, from First on, or none. Position is an entry that has them behind it,
	// and Commit is the index of the question's if this log has that too. Behind says that more may become readable.
	Fetched TransferKind = 12
	// Retrieve is a Fetch for messages that are to join the queue as new ones. It leaves out those of transactions that have not held.
	Retrieve TransferKind = 13
)

// Transfer is a frame between two hosts. An attempt is an unbroken run of them for one queue.
type Transfer struct {
	Kind    TransferKind
	Queue   ident.Queue
	Epoch   ident.Epoch
	Attempt uint64
	// Version is set in an attempt's first frame. The copy's record must be at least that new.
	Version        uint64
	Position, Last queuelog.Position
	Commit         queuelog.Index
	First          message.ID
	Filled         uint64
	// Behind asks the owner to pause until an Ack comes without it.
	Behind  bool
	Extent  message.Set
	Payload []byte
}

// AppendHead appends the frame's encoding, which t.Payload must follow.
func (t *Transfer) AppendHead(out []byte) []byte {
	out = t.Position.Append(varint.AppendUint(out, uint64(t.Kind), uint64(t.Queue), uint64(t.Epoch), t.Attempt, t.Version))
	if t.Kind == Holding {
		out = t.Last.Append(out)
	}
	return t.Extent.Append(varint.AppendBool(varint.AppendUint(out, uint64(t.Commit), uint64(t.First), t.Filled), t.Behind))
}

// ReadTransfer decodes a frame, which Payload aliases.
func ReadTransfer(frame []byte) (Transfer, error) {
	in := varint.NewReader(frame)
	t := Transfer{
		Kind: TransferKind(in.Uint()), Queue: ident.Queue(in.Uint()), Epoch: ident.Epoch(in.Uint()), Attempt: in.Uint(), Version: in.Uint(),
		Position: queuelog.ReadPosition(&in),
	}
	if t.Kind == Holding {
		t.Last = queuelog.ReadPosition(&in)
	}
	t.Commit, t.First, t.Filled, t.Behind = queuelog.Index(in.Uint()), message.ID(in.Uint()), in.Uint(), in.Bool()
	t.Extent.Read(&in)
	t.Payload = in.Rest()
	return t, in.Err()
}
