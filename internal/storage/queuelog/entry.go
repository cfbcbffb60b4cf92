// Package queuelog is the log of one queue: its entries, how they are encoded, and when two logs match.
package queuelog

import (
	"iter"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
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
	// Mark moves a subqueue's delivery mark: only messages below it can have been delivered.
	Mark Kind = 4
	// Die takes messages out of the queue for a Reason. They stay stored until they are settled.
	Die Kind = 5
	// Return counts that consumers have given messages back.
	Return Kind = 6
	// extendedPublish is how a Publish with an Extension is encoded.
	extendedPublish Kind = 7
)

// Origin names a batch in the pipeline of publishes from one boot of one node.
type Origin struct {
	Node   ident.Node
	Boot   ident.Boot
	Number uint64
	// Rejected is the pipeline's last batch, this one included, of which a message was rejected.
	Rejected uint64
}

// Entry is one step of a queue's log.
type Entry struct {
	Position
	Kind Kind
	// Reason is that of a Die.
	Reason message.Reason
	// Safe entries are journaled even where there is only one copy.
	Safe bool
	// Constant is not stored. It says that Messages are too large for a pool and never change, so that all may share them.
	Constant bool

	// A Publish has Messages from Origin. Their ids are IDs and then, in further subqueues, More.
	Origin   Origin
	IDs      message.Range
	More     []message.Range
	Messages []byte
	// Overflowed are those of them that were rejected, and are stored only to die.
	Overflowed message.Set
	// Keys are remembered for de-duplication, up to KeyLimit in all.
	Keys     []Key
	KeyLimit int
	// Extension is nil for most.
	Extension *Extension

	// Subjects are the messages of a Settle, Die or Return. A Publish settles them too.
	Subjects message.Set
	Mark     message.ID
}

// Ranges yields the ids of a Publish, subqueue by subqueue.
func (e *Entry) Ranges() iter.Seq[message.Range] {
	return func(yield func(message.Range) bool) {
		if e.IDs.Len() > 0 && yield(e.IDs) {
			for i := 0; i < len(e.More) && yield(e.More[i]); i++ {
			}
		}
	}
}

// Count is the number of messages that the entry adds.
func (e *Entry) Count() (count int) {
	for ids := range e.Ranges() {
		count += ids.Len()
	}
	return count
}

// Clone returns an entry that shares no changing memory with e. Its Messages are from the pool, unless they are Constant.
func (e *Entry) Clone() Entry {
	clone := *e
	clone.Subjects, clone.Overflowed = e.Subjects.Clone(), e.Overflowed.Clone()
	if !e.Constant {
		clone.Messages, clone.Constant = buffer.Append(nil, e.Messages), buffer.Large(len(e.Messages))
	}
	return clone
}

// AppendHead appends the entry's encoding, which e.Messages must follow to the end.
func (e *Entry) AppendHead(out []byte) []byte {
	if e.Extension == nil {
		out = varint.AppendBool(varint.AppendUint(out, uint64(e.Epoch), uint64(e.Index), uint64(e.Kind)), e.Safe)
	} else {
		out = e.Extension.append(varint.AppendBool(varint.AppendUint(out, uint64(e.Epoch), uint64(e.Index), uint64(extendedPublish)), e.Safe))
	}
	switch e.Kind {
	case Publish:
		out = varint.AppendUint(e.Origin.Append(out), uint64(e.IDs.First), uint64(e.IDs.Len()), uint64(len(e.More)))
		for _, ids := range e.More {
			out = varint.AppendUint(out, uint64(ids.First), uint64(ids.Len()))
		}
		out = e.Overflowed.Append(e.Subjects.Append(varint.AppendUint(appendKeys(out, e.Keys), e.KeyLimit)))
	case Settle, Return:
		out = e.Subjects.Append(out)
	case Die:
		out = varint.AppendUint(e.Subjects.Append(out), e.Reason)
	case Mark:
		out = varint.AppendUint(out, e.Mark)
	case Marker:
	}
	return out
}

// readRange reads the ids of messages that follow, so there are no more of them than bytes.
func readRange(in *varint.Reader) message.Range {
	return message.Run(in, message.ID(in.Uint()), in.Count())
}

// ReadEntry decodes an entry that takes the rest of the input, and aliases it.
func ReadEntry(in *varint.Reader) Entry {
	e := Entry{Position: ReadPosition(in), Kind: Kind(in.Uint()), Safe: in.Bool()}
	if e.Kind == extendedPublish {
		e.Kind, e.Extension = Publish, readExtension(in)
	}
	switch e.Kind {
	case Publish:
		e.Origin, e.IDs = ReadOrigin(in), readRange(in)
		for range in.Count() {
			e.More = append(e.More, readRange(in))
		}
		e.Keys, e.KeyLimit = readKeys(in), in.Int()
		e.Subjects.Read(in)
		e.Overflowed.Read(in)
		e.Messages = in.Rest()
		if count, whole := message.Count(e.Messages); !whole || count != e.Count() {
			in.Fail()
		}
	case Settle, Return:
		e.Subjects.Read(in)
	case Die:
		e.Subjects.Read(in)
		if e.Reason = message.Reason(in.Uint()); e.Reason >= message.ReasonCount {
			in.Fail()
		}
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
	return varint.AppendUint(out, uint64(o.Node), uint64(o.Boot), o.Number, o.Rejected)
}

// ReadOrigin decodes an origin.
func ReadOrigin(in *varint.Reader) Origin {
	return Origin{ident.Node(in.Uint()), ident.Boot(in.Uint()), in.Uint(), in.Uint()}
}
