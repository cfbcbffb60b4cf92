package message

import (
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
)

// A Producer numbers its messages in a way that outlasts restarts and failovers. A queue remembers
// which numbers it has taken, so a message may be sent to it any number of times, by any node.
type Producer struct {
	// Source is a queue whose letters are numbered by their ids, or else is drawn at random above all queues' ids.
	Source uint64
	// Epoch is the one in which such a letter died. Another epoch may have used its id for another message.
	Epoch ident.Epoch
}

// A Stamp says whose message it is. It is given before the message is first sent.
type Stamp struct {
	Producer
	Sequence ID
	// Sender is the epoch that sends a letter. A queue that has heard from a later one takes no more from it.
	Sender ident.Epoch
	// Open, unless nil, has all of the source's letters that may be sent again. The queue may forget the others.
	Open *Set
	// Since is when a held message was published, and is zero for a letter.
	Since time.Time
	// Attempt has Number 0 unless the message was sent without a stamp before it was held.
	Attempt Attempt
}

// An Attempt is a batch that a node has sent to a queue, and got no answer to.
type Attempt struct {
	Node ident.Node
	Boot ident.Boot
	// Last is the highest Number that had been sent by then.
	Number, Last uint64
	Timeline     ident.Epoch
}

// Stamped reports whether the message is one that AppendStamped has made.
func (m Message) Stamped() bool { return m[4]&flagsTracked == flagStamped }

// AppendStamped appends a message that has the stamp in place of properties, and another message as its body.
func AppendStamped(out []byte, stamp *Stamp, m Message) []byte {
	var scratch [8 * varint.MaxUintSize]byte
	var since int64
	if !stamp.Since.IsZero() {
		since = stamp.Since.UnixMilli()
	}
	encoded := varint.AppendUint(scratch[:0], stamp.Source, uint64(stamp.Epoch), uint64(stamp.Sequence), uint64(stamp.Sender), uint64(since), stamp.Attempt.Number)
	if a := &stamp.Attempt; a.Number != 0 {
		encoded = varint.AppendUint(encoded, uint64(a.Node), uint64(a.Boot), a.Last, uint64(a.Timeline))
	}
	if stamp.Open != nil {
		encoded = stamp.Open.Append(encoded)
	}
	start := len(out)
	out = append(Begin(out, &Envelope{Properties: encoded, Persistent: m.Persistent()}, len(m)), m...)
	out[start+4] |= flagStamped
	return out
}

// Unstamp returns the message within a stamped one, and reports whether both are well formed.
func (m Message) Unstamp(stamp *Stamp) (Message, bool) {
	_, _, encoded, body := m.Open()
	in := varint.NewReader(encoded)
	*stamp = Stamp{Producer: Producer{in.Uint(), ident.Epoch(in.Uint())}, Sequence: ID(in.Uint()), Sender: ident.Epoch(in.Uint())}
	if since := int64(in.Uint()); since != 0 {
		stamp.Since = time.UnixMilli(since)
	}
	if number := in.Uint(); number != 0 {
		stamp.Attempt = Attempt{Number: number, Node: ident.Node(in.Uint()), Boot: ident.Boot(in.Uint()), Last: in.Uint(), Timeline: ident.Epoch(in.Uint())}
	}
	if in.More() {
		stamp.Open = &Set{}
		stamp.Open.Read(&in)
	}
	count, whole := Count(body)
	return body, m.Stamped() && in.Err() == nil && count == 1 && whole
}
