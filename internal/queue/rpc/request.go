// Package rpc is the frames between a courier and the host of a queue's
// owner, and between that host and those of the queue's other copies.
//
// A courier attaches to a queue before it sends anything else for it. A new
// link or a new epoch ends the attachment, and the courier then attaches again
// and repeats whatever was not answered.
package rpc

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// RequestKind says what a courier asks. The values are sent.
type RequestKind uint8

const (
	// Hello opens a link. Number is the courier's boot.
	Hello RequestKind = 1
	// Attach claims the messages in IDs and replaces the node's Subscriptions. Attached answers it.
	Attach RequestKind = 2
	// Publish is batch Number of the boot's pipeline to the queue.
	Publish RequestKind = 3
	// Settle acks IDs and rejects Rejected. It requeues Returned, which a consumer has seen, and Requeued.
	Settle RequestKind = 4
	// Credit lets a subscription be sent more.
	Credit RequestKind = 5
	// Recall takes back a subscription's count of credit. Recalled answers it.
	Recall RequestKind = 6

	// The rest are calls, which get an Answer with their Number.

	Status      RequestKind = 7
	Get         RequestKind = 8
	Purge       RequestKind = 9
	Subscribe   RequestKind = 10
	Unsubscribe RequestKind = 11
	// Delete has the owner check the conditions and, if they hold, close the queue.
	Delete RequestKind = 12
	// Barrier is answered once all earlier settles are committed.
	Barrier RequestKind = 13

	// Seen says that the courier has attached to all that it needs as of catalog index Number.
	Seen RequestKind = 14
	// Echo answers Probe.
	Echo RequestKind = 15
	// Drain is a call that is answered once the dead letters have left that can.
	Drain RequestKind = 16
	// Room gives back Number bytes of the link's credit for bulky messages.
	Room RequestKind = 17
	// Peek is a call for the first ready message from id From on, which stays as it is.
	Peek RequestKind = 18

	// LightPublish is a Publish from publishers who have little under way. It is sent from LightProtocol on.
	LightPublish RequestKind = 19
	// ExtendedPublish is a Publish that has stamped messages, or is a Step of a transaction.
	ExtendedPublish RequestKind = 20
	// Forward gives held messages to the queue's owner, and Hold gives them to another node's spool.
	// Both need no attachment, and get Taken.
	Forward RequestKind = 21
	Hold    RequestKind = 22
	// Seal is a call that is Delete for one part of a queue. If the conditions hold, the owner keeps them true until the part's record is past Version.
	// With Version 0 it only checks them.
	Seal RequestKind = 23

	// The rest are for streams.

	// Read goes to any node with a copy in sync, and needs no attachment. Once there are messages, it gets some as Runs, and then ReadDone.
	Read RequestKind = 24
	// Seek is a call that is answered with a Place's number as First.
	Seek RequestKind = 25
	// Yield is a call by which a subscription gives up its turn.
	Yield RequestKind = 26

	// The rest are for links of AMQP 1.0.

	// Modify has a Modification, and comes ahead of the Settle that returns or rejects its messages.
	Modify RequestKind = 27
	// Available is a call. Its answer's Count is the ready messages from id From on, or 0 if the Subscription would not be given them.
	// For a stream, First is the offset after its last message.
	Available RequestKind = 28
)

// LightProtocol is the protocol that brought LightPublish.
const LightProtocol = 2

// ExtendedProtocol brought the kinds after that. They are sent once every member knows it, since any may have to store their entries.
const ExtendedProtocol = 2

// Any message may overdraw a consumer's credit, so a crowd of consumers could be sent more large
// ones than their node has memory for. Those also need the link's credit, which only one may overdraw on each of the owner's cores.
const (
	BulkySize  = 256 << 10
	BulkCredit = 8 << 20
)

// Bulk is what a reply's messages take of that credit.
func Bulk(messages []byte) int {
	if len(messages) < BulkySize {
		return 0
	}
	return len(messages)
}

// Subscription is a consumer, and the credit that it has or is given.
type Subscription struct {
	ID        uint64
	Priority  int64
	Exclusive bool
	// Rank is what an owner last said with Ranked, or 0. For the parts of a queue, the consumer's node chooses it.
	Rank uint64
	// Count and Bytes are what may be sent. A message may overdraw Bytes.
	Count, Bytes int64
	// Shared credit comes from a channel's pool, so the owner says when it wants some.
	Shared bool
	Membership
}

// Conditions are those of a Delete or a Seal.
type Conditions struct {
	IfUnused, IfEmpty bool
	// These are only for a Seal. They ask whether the part would go by itself: with its last consumer, or by x-expires.
	IfAbandoned, IfExpired bool
}

// Request is a frame from a courier. Each kind uses some of the fields.
type Request struct {
	Kind   RequestKind
	Queue  ident.Queue
	Number uint64

	Epoch                             ident.Epoch
	IDs, Rejected, Returned, Requeued message.Set
	Subscriptions                     []Subscription
	Subscription                      Subscription
	// Last, unless 0, is the one of the Subscriptions that was last delivered to. It is sent only for a part of a queue.
	Last uint64

	// A batch's Messages are all Persistent or all not. Restart marks the first batch after Resumed.
	Persistent, Restart bool
	Light               bool
	Messages            []byte

	// A Commit expects Count staged messages, and acks IDs.
	Step        queuelog.Step
	Transaction uint64
	Count       int
	// After, unless 0, is the Number of the Forward or Hold that must have been taken just before this one.
	After uint64

	Conditions
	From    message.ID
	Version uint64

	// A Read has the stream's timeline as its Epoch.
	Reading Reading
	Place   Place

	Modification *message.Modification
}

// AppendHead appends the request's encoding, which r.Messages must follow.
func (r *Request) AppendHead(out []byte) []byte {
	out = varint.AppendUint(out, uint64(r.Kind), uint64(r.Queue), r.Number)
	switch r.Kind {
	case Attach:
		out = varint.AppendUint(r.IDs.Append(varint.AppendUint(out, r.Epoch)), len(r.Subscriptions))
		for i := range r.Subscriptions {
			out = r.Subscriptions[i].append(out)
		}
		if r.Last != 0 {
			out = varint.AppendUint(out, r.Last)
		}
	case Publish, LightPublish:
		out = varint.AppendBool(varint.AppendBool(out, r.Persistent), r.Restart)
	case ExtendedPublish:
		out = varint.AppendBool(varint.AppendBool(varint.AppendBool(out, r.Persistent), r.Restart), r.Light)
		out = r.IDs.Append(varint.AppendUint(out, uint64(r.Step), r.Transaction, uint64(r.Count)))
	case Forward, Hold:
		out = varint.AppendUint(out, r.After)
	case Settle:
		out = r.Requeued.Append(r.Returned.Append(r.Rejected.Append(r.IDs.Append(out))))
	case Credit, Recall, Subscribe, Unsubscribe, Yield:
		out = r.Subscription.append(out)
	case Delete:
		out = varint.AppendBool(varint.AppendBool(out, r.IfUnused), r.IfEmpty)
	case Seal:
		out = varint.AppendUint(varint.AppendBool(varint.AppendBool(out, r.IfUnused), r.IfEmpty), r.Version)
		out = varint.AppendBool(varint.AppendBool(out, r.IfAbandoned), r.IfExpired)
	case Read:
		out = r.Reading.append(varint.AppendUint(out, r.Epoch))
	case Seek:
		out = varint.AppendBytes(varint.AppendUint(out, uint64(r.Place.Kind), r.Place.Number), []byte(r.Place.Name))
	case Peek:
		out = varint.AppendUint(out, uint64(r.From))
	case Available:
		out = varint.AppendUint(out, uint64(r.From), r.Subscription.ID)
	case Modify:
		out = r.Modification.Append(out)
	case Hello, Status, Get, Purge, Barrier, Seen, Echo, Drain, Room:
	}
	return out
}

// Read sets the fields of the frame's kind, and reuses their memory. Messages aliases the frame.
func (r *Request) Read(frame []byte) error {
	in := varint.NewReader(frame)
	r.Kind, r.Queue, r.Number = RequestKind(in.Uint()), ident.Queue(in.Uint()), in.Uint()
	switch r.Kind {
	case Attach:
		r.Epoch, r.Subscriptions = ident.Epoch(in.Uint()), nil
		r.IDs.Read(&in)
		for range in.Count() {
			r.Subscriptions = append(r.Subscriptions, readSubscription(&in))
		}
		if r.Last = 0; in.More() {
			r.Last = in.Uint()
		}
	case Publish, LightPublish:
		r.Persistent, r.Restart, r.Light, r.Messages = in.Bool(), in.Bool(), r.Kind == LightPublish, in.Rest()
	case ExtendedPublish:
		r.Persistent, r.Restart, r.Light = in.Bool(), in.Bool(), in.Bool()
		r.Step, r.Transaction, r.Count = queuelog.ReadStep(&in), in.Uint(), in.Int()
		r.IDs.Read(&in)
		r.Messages = in.Rest()
	case Forward, Hold:
		r.After, r.Messages = in.Uint(), in.Rest()
	case Settle:
		r.IDs.Read(&in)
		r.Rejected.Read(&in)
		r.Returned.Read(&in)
		r.Requeued.Read(&in)
	case Credit, Recall, Subscribe, Unsubscribe, Yield:
		r.Subscription = readSubscription(&in)
	case Delete:
		r.Conditions = Conditions{IfUnused: in.Bool(), IfEmpty: in.Bool()}
	case Seal:
		r.IfUnused, r.IfEmpty, r.Version = in.Bool(), in.Bool(), in.Uint()
		r.IfAbandoned, r.IfExpired = in.Bool(), in.Bool()
	case Read:
		r.Epoch, r.Reading = ident.Epoch(in.Uint()), readReading(&in)
	case Seek:
		r.Place = Place{PlaceKind(in.Uint()), in.Uint(), string(in.Bytes())}
	case Peek:
		r.From = message.ID(in.Uint())
	case Available:
		r.From, r.Subscription = message.ID(in.Uint()), Subscription{ID: in.Uint()}
	case Modify:
		r.Modification = message.ReadModification(&in)
	case Hello, Status, Get, Purge, Barrier, Seen, Echo, Drain, Room:
	default:
		in.Fail()
	}
	return in.Err()
}

// The flags of an encoded Subscription.
const (
	exclusive = 1 << iota
	grouped
)

func (s *Subscription) append(out []byte) []byte {
	flags := 0
	if s.Exclusive {
		flags |= exclusive
	}
	if s.Group != "" {
		flags |= grouped
	}
	out = varint.AppendUint(out, s.ID, uint64(s.Priority), uint64(s.Count), uint64(s.Bytes), s.Rank, uint64(flags))
	if out = varint.AppendBool(out, s.Shared); s.Group != "" {
		out = varint.AppendBool(varint.AppendUint(varint.AppendBytes(out, []byte(s.Group)), s.Partition), s.Active)
	}
	return out
}

func readSubscription(in *varint.Reader) Subscription {
	s, flags := Subscription{ID: in.Uint(), Priority: int64(in.Uint()), Count: int64(in.Uint()), Bytes: int64(in.Uint()), Rank: in.Uint()}, in.Uint()
	if s.Exclusive, s.Shared = flags&exclusive != 0, in.Bool(); flags&grouped != 0 {
		if m := (Membership{string(in.Bytes()), in.Int(), in.Bool()}); m.Group != "" {
			s.Membership = m
		}
	}
	return s
}

// ConcernsOne returns the queue that a reply or a transfer is about. It is for peer.Sharded.
func ConcernsOne(frame []byte) (queue ident.Queue, all bool) {
	in := varint.NewReader(frame)
	in.Uint()
	return ident.Queue(in.Uint()), false
}

// RequestConcerns is ConcernsOne for a request. A Room names no queue, and any one shard may take it.
func RequestConcerns(frame []byte) (queue ident.Queue, all bool) {
	queue, _ = ConcernsOne(frame)
	return queue, RequestKind(frame[0]) == Hello || RequestKind(frame[0]) == Seen
}
