// Package replica is the replication rules for one queue, with no I/O,
// goroutine or clock: the entries of its log, and when they are committed.
// A queue with one copy is the case of an in-sync set of one.
package replica

import (
	"github.com/warrenmq/warren/internal/buffer"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/wire"
)

// Index numbers a queue's entries from 1, across epochs.
type Index uint64

// Position names an entry. Two copies that hold the same Position hold the same entry.
type Position struct {
	Epoch ident.Epoch
	Index Index
}

// Kind says what an entry does. The values are stored.
type Kind uint8

const (
	// Marker opens an epoch.
	Marker Kind = 1
	// Publish adds a batch of messages.
	Publish Kind = 2
	// Settle removes messages, whether acked, rejected, expired or purged.
	Settle Kind = 3
	// Mark moves a lane's delivery mark: only messages below it can have been delivered.
	Mark Kind = 4
)

// Origin names a batch in the stream of publishes from one boot of one node.
type Origin struct {
	Node   ident.Node
	Boot   ident.Boot
	Number uint64
}

// Entry is one step of a queue's log.
type Entry struct {
	Position
	Kind Kind
	// Safe entries are journaled even where there is only one copy.
	Safe bool

	// A Publish has Messages, with the ids of IDs, from Origin.
	Origin   Origin
	IDs      message.Range
	Messages []byte

	Settled message.Set
	Mark    message.ID
}

// Clone returns an entry that shares no memory with e. Its Messages are from the pool.
func (e *Entry) Clone() Entry {
	clone := *e
	clone.Messages, clone.Settled = buffer.Append(nil, e.Messages), e.Settled.Clone()
	return clone
}

// AppendHead appends the entry's encoding, which e.Messages must follow to the end.
func (e *Entry) AppendHead(out []byte) []byte {
	out = wire.AppendUint(out, uint64(e.Epoch), uint64(e.Index), uint64(e.Kind))
	out = wire.AppendBool(out, e.Safe)
	switch e.Kind {
	case Publish:
		out = wire.AppendUint(e.Origin.Append(out), e.IDs.First)
	case Settle:
		out = e.Settled.Append(out)
	case Mark:
		out = wire.AppendUint(out, e.Mark)
	case Marker:
	}
	return out
}

// ReadEntry decodes an entry that takes the rest of the input, and aliases it.
func ReadEntry(in *wire.Reader) Entry {
	e := Entry{Position: ReadPosition(in), Kind: Kind(in.Uint()), Safe: in.Bool()}
	switch e.Kind {
	case Publish:
		e.Origin, e.IDs.First, e.Messages = ReadOrigin(in), message.ID(in.Uint()), in.Rest()
		count, whole := message.Count(e.Messages)
		if e.IDs.End = e.IDs.First + message.ID(count); !whole {
			in.Fail()
		}
	case Settle:
		e.Settled.Read(in)
	case Mark:
		e.Mark = message.ID(in.Uint())
	case Marker:
	default:
		in.Fail()
	}
	return e
}

// Append appends the encoded origin.
func (o Origin) Append(out []byte) []byte {
	return wire.AppendUint(out, uint64(o.Node), uint64(o.Boot), o.Number)
}

// ReadOrigin decodes an origin.
func ReadOrigin(in *wire.Reader) Origin {
	return Origin{ident.Node(in.Uint()), ident.Boot(in.Uint()), in.Uint()}
}
