package rpc

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/test/fuzzing"
)

func drawSet(t *rapid.T) (set message.Set) {
	for _, first := range rapid.SliceOfN(rapid.Uint64Max(math.MaxUint64-1000), 0, 4).Draw(t, "ids") {
		set.Add(message.Range{First: message.ID(first), End: message.ID(first + rapid.Uint64Range(1, 1000).Draw(t, "length"))})
	}
	return set
}

var subscriptions = rapid.Map(rapid.Make[Subscription](), func(s Subscription) Subscription {
	if s.Partition = max(s.Partition, 0); s.Group == "" {
		s.Membership = Membership{}
	}
	return s
})

// drawRequest sets the fields of a kind, and leaves the others as they are.
func drawRequest(t *rapid.T, r Request) Request {
	r.Kind = RequestKind(rapid.IntRange(int(Hello), int(Available)).Draw(t, "kind"))
	r.Queue, r.Number = ident.Queue(rapid.Uint64().Draw(t, "queue")), rapid.Uint64().Draw(t, "number")
	switch r.Kind {
	case Attach:
		r.Epoch, r.IDs = ident.Epoch(rapid.Uint64().Draw(t, "epoch")), drawSet(t)
		r.Subscriptions = rapid.SliceOfN(subscriptions, 0, 3).Draw(t, "subscriptions")
	case Publish, LightPublish, ExtendedPublish:
		r.Persistent, r.Restart, r.Messages = rapid.Bool().Draw(t, "persistent"), rapid.Bool().Draw(t, "restart"), rapid.SliceOf(rapid.Byte()).Draw(t, "messages")
		if r.Light = r.Kind == LightPublish; r.Kind == ExtendedPublish {
			r.Light, r.Step = rapid.Bool().Draw(t, "light"), queuelog.Step(rapid.IntRange(0, int(queuelog.Abort)).Draw(t, "step"))
			r.Transaction, r.Count, r.IDs = rapid.Uint64().Draw(t, "transaction"), rapid.IntMin(0).Draw(t, "count"), drawSet(t)
		}
	case Forward, Hold:
		r.After, r.Messages = rapid.Uint64().Draw(t, "after"), rapid.SliceOf(rapid.Byte()).Draw(t, "messages")
	case Settle:
		r.IDs, r.Rejected, r.Returned, r.Requeued = drawSet(t), drawSet(t), drawSet(t), drawSet(t)
	case Credit, Recall, Subscribe, Unsubscribe, Yield:
		r.Subscription = subscriptions.Draw(t, "subscription")
	case Seal:
		r.Conditions, r.Version = rapid.Make[Conditions]().Draw(t, "conditions"), rapid.Uint64().Draw(t, "version")
	case Read:
		r.Epoch, r.Reading = ident.Epoch(rapid.Uint64().Draw(t, "epoch")), rapid.Make[Reading]().Draw(t, "reading")
		r.Reading.Count, r.Reading.Bytes, r.Reading.ChunkLength = max(r.Reading.Count, 0), max(r.Reading.Bytes, 0), max(r.Reading.ChunkLength, 0)
	case Seek:
		r.Place = rapid.Make[Place]().Draw(t, "place")
	case Peek:
		r.From = message.ID(rapid.Uint64().Draw(t, "from"))
	case Available:
		r.From, r.Subscription = message.ID(rapid.Uint64().Draw(t, "from")), Subscription{ID: rapid.Uint64().Draw(t, "subscription")}
	case Modify:
		headers := fuzzing.DrawTable(t, fuzzing.UnchangedKinds, 2)
		r.Modification = &message.Modification{IDs: message.One(message.ID(rapid.Uint32().Draw(t, "id"))), Headers: headers, Failed: rapid.Bool().Draw(t, "failed")}
	case Delete:
		r.Conditions = Conditions{IfUnused: rapid.Bool().Draw(t, "if unused"), IfEmpty: rapid.Bool().Draw(t, "if empty")}
	default:
	}
	return r
}

// same compares as text, in which nil and empty slices are alike.
func same[T Request | Reply | Transfer](a, b T) bool { return describe(a) == describe(b) }

func describe(frame any) string {
	if r, isRequest := frame.(Request); isRequest {
		modification := r.Modification
		r.Modification = nil
		return fmt.Sprint(r, modification)
	}
	return fmt.Sprint(frame)
}

func requestFrame(r *Request) []byte {
	if r.Kind == Publish || r.Kind >= LightPublish && r.Kind <= Hold {
		return append(r.AppendHead(nil), r.Messages...)
	}
	return r.AppendHead(nil)
}

// A host reads every frame into one Request, so nothing of the last may show through.
func TestRequestsSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var got, want Request
		for range 20 {
			want = drawRequest(t, want)
			if err := got.Read(requestFrame(&want)); err != nil || !same(got, want) {
				t.Fatalf("got %+v (%v), want %+v", got, err, want)
			}
		}
	})
}

func TestRepliesSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[Reply]().Draw(t, "reply")
		if got, err := ReadReply(append(want.AppendHead(nil), want.Messages...)); err != nil || !same(got, want) {
			t.Fatalf("got %+v (%v), want %+v", got, err, want)
		}
	})
}

func TestAFrameThatEndsEarlyIsMalformed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request, reply := new(drawRequest(t, Request{})).AppendHead(nil), new(rapid.Make[Reply]().Draw(t, "reply")).AppendHead(nil)
		for size := range request {
			if err := new(Request).Read(request[:size]); !errors.Is(err, varint.ErrMalformed) {
				t.Fatalf("%d bytes of request %x: got %v", size, request, err)
			}
		}
		for size := range reply {
			if _, err := ReadReply(reply[:size]); !errors.Is(err, varint.ErrMalformed) {
				t.Fatalf("%d bytes of reply %x: got %v", size, reply, err)
			}
		}
	})
}

func TestImpossibleRequestsAreMalformed(t *testing.T) {
	for name, numbers := range map[string][]uint64{
		"no kind":               {0, 1, 1},
		"unknown kind":          {200, 1, 1},
		"kind after the last":   {uint64(Available) + 1, 1, 1}, // a new one belongs in drawRequest and the fuzzer's seeds
		"endless subscriptions": {uint64(Attach), 1, 1, 1, 0, 1 << 60},
		"endless ranges":        {uint64(Settle), 1, 1, 1 << 60},
		"ids that wrap around":  {uint64(Settle), 1, 1, 1, math.MaxUint64, 2, 0},
	} {
		if err := new(Request).Read(varint.AppendUint(nil, numbers...)); !errors.Is(err, varint.ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTransfersSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Transfer{
			Kind: TransferKind(rapid.IntRange(int(Append), int(SetAside)).Draw(t, "kind")), Queue: 1, Epoch: 2, Attempt: 3, Version: 4, Commit: 5, First: 6, Filled: 7,
			Behind: rapid.Bool().Draw(t, "behind"), Extent: drawSet(t), Payload: []byte("payload"),
		}
		if want.Position.Index = 8; want.Kind == Holding {
			want.Last.Index = 9
		}
		if got, err := ReadTransfer(append(want.AppendHead(nil), want.Payload...)); err != nil || !same(got, want) {
			t.Fatalf("got %+v (%v), want %+v", got, err, want)
		}
	})
}

// Damaging a good frame reaches further than random bytes would.
func TestAnyInputIsRefusedOrReadsBackTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		frame := requestFrame(new(drawRequest(t, Request{})))
		for range 20 {
			at := rapid.IntRange(0, len(frame)).Draw(t, "at")
			frame = slices.Replace(frame, at, min(at+1, len(frame)), rapid.SliceOfN(rapid.Byte(), 0, 12).Draw(t, "damage")...)
			var request, again Request
			if request.Read(frame) == nil && (again.Read(requestFrame(&request)) != nil || !same(request, again)) {
				t.Fatalf("%x reads as %+v, and then as %+v", frame, request, again)
			}
			if reply, err := ReadReply(frame); err == nil && !bytes.HasSuffix(frame, reply.Messages) {
				t.Fatalf("%x reads as %+v", frame, reply)
			}
		}
	})
}
