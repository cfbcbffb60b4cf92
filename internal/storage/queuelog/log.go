package queuelog

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
)

// keptEpochs bounds the history. A copy that has missed more epochs is rebuilt from nothing.
const keptEpochs = 64

// Log is the shape of a copy's log. The entries up to Applied have become the
// copy's state and are gone. Those after it may still be replaced.
type Log struct {
	Last    Position
	Applied Index
	// Partial says that the copy holds only part of the state at Last. It neither matches nor acknowledges.
	Partial bool
	// epochs has the first position of each recent epoch.
	epochs []Position
}

// PartialLog is the log of a copy that holds some of the state at a position.
func PartialLog(base Position) Log {
	return Log{Last: base, Applied: base.Index, Partial: true, epochs: []Position{base}}
}

// At returns the position of an entry. Its epoch is 0 if that is not known.
func (l *Log) At(index Index) Position {
	for _, first := range slices.Backward(l.epochs) {
		if first.Index <= index && index <= l.Last.Index {
			return Position{first.Epoch, index}
		}
	}
	return Position{Index: index}
}

// Base is the position of the last applied entry.
func (l *Log) Base() Position { return l.At(l.Applied) }

// Holds reports whether the log has an entry, and so all that came before it. Every log has the zero Position.
func (l *Log) Holds(position Position) bool {
	return position.Index == 0 || position.Epoch != 0 && l.At(position.Index) == position
}

// Extend records an entry, in place of any from its index on. Only an owner extends a partial log, and makes it the whole truth.
func (l *Log) Extend(position Position) {
	if position.Epoch != l.Last.Epoch || position.Index <= l.Last.Index {
		l.epochs = slices.DeleteFunc(l.epochs, func(first Position) bool { return first.Index >= position.Index })
		if n := len(l.epochs); n == 0 || l.epochs[n-1].Epoch != position.Epoch {
			l.epochs = append(l.epochs, position)
		}
		for len(l.epochs) > keptEpochs && l.epochs[keptEpochs].Index <= l.Applied {
			l.epochs = slices.Delete(l.epochs, 0, 1)
		}
	}
	l.Last, l.Partial = position, false
}

// Verdict is what a copy does with an owner's append.
type Verdict uint8

const (
	// Mismatch means that the copy must catch up by state.
	Mismatch Verdict = iota
	// Known means that the copy has the entry, and must keep all that follows it.
	Known
	// Take means that the entry goes in, in place of any from its index on.
	Take
)

// Judge decides on an append from the owner of an epoch. Entry follows
// previous, or is previous if the append carries only the commit index.
func (l *Log) Judge(epoch ident.Epoch, previous, entry Position) Verdict {
	switch {
	case l.Partial || epoch < l.Last.Epoch || !l.Holds(previous):
		return Mismatch
	case l.Holds(entry):
		return Known
	case entry.Index <= l.Applied:
		return Mismatch
	default:
		return Take
	}
}

// Settled returns the log without the entries that are not applied.
func (l *Log) Settled() Log {
	settled := Log{Last: l.Base(), Applied: l.Applied, Partial: l.Partial}
	settled.epochs = slices.DeleteFunc(slices.Clone(l.epochs), func(first Position) bool { return first.Index > l.Applied })
	return settled
}

// Append appends the encoded log.
func (l *Log) Append(out []byte) []byte {
	out = varint.AppendBool(varint.AppendUint(l.Last.Append(out), l.Applied), l.Partial)
	out = varint.AppendUint(out, len(l.epochs))
	for _, first := range l.epochs {
		out = first.Append(out)
	}
	return out
}

// ReadLog decodes a log.
func ReadLog(in *varint.Reader) Log {
	l := Log{Last: ReadPosition(in), Applied: Index(in.Uint()), Partial: in.Bool()}
	for range in.Count() {
		l.epochs = append(l.epochs, ReadPosition(in))
	}
	return l
}

// Append appends the encoded position.
func (p Position) Append(out []byte) []byte {
	return varint.AppendUint(out, uint64(p.Epoch), uint64(p.Index))
}

// Compare orders positions by epoch, and then by index.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Epoch, other.Epoch), cmp.Compare(p.Index, other.Index))
}

// ReadPosition decodes a position.
func ReadPosition(in *varint.Reader) Position {
	return Position{ident.Epoch(in.Uint()), Index(in.Uint())}
}
