package queuelog

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
)

// An Extension is what format 2 has added to a Publish. It never changes once the entry is logged.
type Extension struct {
	// Receipts are for the stamped messages that the entry has taken.
	Receipts Receipts
	// StampsLetters says that the queue's letters are stamped from now on.
	StampsLetters bool
	Step          Step
	Transaction   Transaction
	// Count is how many of the transaction's messages a Stage has taken, duplicates included.
	Count int
	// Chunk is nil unless the queue is a stream.
	Chunk *Chunk
	// Modification is nil unless the entry has that in place of messages.
	Modification *message.Modification
}

// The flags of an encoded Extension.
const (
	stampsLetters = 1 << iota
	hasChunk
	hasModification
)

// A Step is what an entry does for a transaction. The values are stored and sent.
type Step uint8

const (
	// NoStep belongs to no transaction.
	NoStep Step = 0
	// Stage stores messages, which stay out of the queue.
	Stage Step = 1
	// Commit has the staged messages join the queue. The entry's Subjects are the transaction's acks.
	Commit Step = 2
	// Abort has the staged messages as its Subjects.
	Abort Step = 3
)

// Transaction names one commit of one client.
type Transaction struct {
	Node   ident.Node
	Boot   ident.Boot
	Number uint64
}

// Step returns what the entry does for a transaction.
func (e *Entry) Step() Step {
	if e.Extension == nil {
		return NoStep
	}
	return e.Extension.Step
}

func (x *Extension) append(out []byte) []byte {
	flags := 0
	if x.StampsLetters {
		flags |= stampsLetters
	}
	if x.Chunk != nil {
		flags |= hasChunk
	}
	if x.Modification != nil {
		flags |= hasModification
	}
	if out = varint.AppendUint(x.Receipts.Append(out), flags, int(x.Step)); x.Chunk != nil {
		out = x.Chunk.append(out)
	}
	if x.Modification != nil {
		out = x.Modification.Append(out)
	}
	if x.Step != NoStep {
		out = varint.AppendUint(x.Transaction.append(out), x.Count)
	}
	return out
}

func readExtension(in *varint.Reader) *Extension {
	x, flags := &Extension{Receipts: readReceipts(in)}, in.Uint()
	if x.StampsLetters, x.Step = flags&stampsLetters != 0, ReadStep(in); flags&hasChunk != 0 {
		x.Chunk = readChunk(in)
	}
	if flags&hasModification != 0 {
		x.Modification = message.ReadModification(in)
	}
	if x.Step != NoStep {
		x.Transaction, x.Count = readTransaction(in), in.Int()
	}
	return x
}

// ReadStep decodes a step.
func ReadStep(in *varint.Reader) Step {
	step := in.Uint()
	if step > uint64(Abort) {
		in.Fail()
	}
	return Step(step)
}

func (t Transaction) append(out []byte) []byte {
	return varint.AppendUint(out, uint64(t.Node), uint64(t.Boot), t.Number)
}

func readTransaction(in *varint.Reader) Transaction {
	return Transaction{ident.Node(in.Uint()), ident.Boot(in.Uint()), in.Uint()}
}

// Staged is the messages of a transaction that has not ended.
type Staged struct {
	Transaction
	Count int
	IDs   message.Set
}

// Staging has the open transactions, oldest first.
type Staging []Staged

// Find returns the place of a transaction, or -1.
func (s Staging) Find(t Transaction) int {
	return slices.IndexFunc(s, func(staged Staged) bool { return staged.Transaction == t })
}

// All returns the messages of all transactions.
func (s Staging) All() (ids message.Set) {
	for i := range s {
		ids.AddAll(&s[i].IDs)
	}
	return ids
}

// Apply follows an entry that has a step.
func (s *Staging) Apply(entry *Entry) {
	x := entry.Extension
	i := s.Find(x.Transaction)
	if x.Step != Stage {
		if i >= 0 {
			*s = slices.Delete(*s, i, i+1)
		}
		return
	}
	if i < 0 {
		i, *s = len(*s), append(*s, Staged{Transaction: x.Transaction})
	}
	(*s)[i].Count += x.Count
	for ids := range entry.Ranges() {
		(*s)[i].IDs.Add(ids)
	}
}
