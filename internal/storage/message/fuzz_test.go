package message_test

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/fuzzing"
)

// FuzzMessages reads a run of stored messages, or two sets of ids and a tally.
func FuzzMessages(f *testing.F) {
	envelope := message.Envelope{Exchange: []byte("e"), RoutingKey: []byte("key"), Properties: []byte{0, 0}, Deadline: time.UnixMilli(5), Due: time.UnixMilli(9)}
	f.Add(true, message.Begin(append(message.Begin(nil, &envelope, 4), "body"...), &message.Envelope{Persistent: true}, 0))
	stamp := message.Stamp{Sequence: 3, Since: time.UnixMilli(4), Open: new(message.SetOf(message.One(3))), Attempt: message.Attempt{Node: 1, Number: 2}}
	f.Add(true, message.AppendStamped(nil, &stamp, message.Begin(nil, &envelope, 0)))
	f.Add(false, varint.AppendUint(nil, 2, 1, 5, 3, 2, 1, 4, 6, 2, 1, 0, 3, 1, 2, 9))

	f.Add(true, []byte{5, 0, 0, 0, 0})                                                     // no room for an exchange
	f.Add(true, []byte{8, 0, 0, 0, 0, 0, 0, 9})                                            // properties that run past the end
	f.Add(false, varint.AppendUint[uint64](nil, 2, 0, math.MaxInt64, 1, 5, 0, 0))          // more ids than an int counts
	f.Add(false, slices.Concat([]byte{1, 0, 1, 0, 64}, bytes.Repeat([]byte{1, 0, 1}, 64))) // a count of 64 bits

	f.Fuzz(func(t *testing.T, isRun bool, data []byte) {
		fuzzing.Bounded(t, len(data), func() {
			if isRun {
				checkRun(t, data)
			} else {
				checkSets(t, data)
			}
		})
	})
}

func checkRun(t *testing.T, run []byte) {
	count, whole := message.Count(run)
	if size := message.Span(run, count); whole != (size == len(run)) {
		t.Fatalf("%d messages take %d of %d bytes, and whole is %v", count, size, len(run), whole)
	}
	for range count {
		first := message.First(run)
		run = run[len(first):]
		checkStamp(t, first)
		envelope, body := first[:len(first):len(first)].Unpack()
		again, sameBody := message.Message(append(message.Begin(nil, &envelope, len(body)), body...)).Unpack()
		// A time that is stored as the zero time is left out when it is written again.
		if !again.Deadline.Equal(envelope.Deadline) || !again.Due.Equal(envelope.Due) {
			t.Fatalf("%+v became %+v", envelope, again)
		}
		if again.Deadline, again.Due = envelope.Deadline, envelope.Due; !reflect.DeepEqual(again, envelope) || !bytes.Equal(sameBody, body) {
			t.Fatalf("%+v became %+v", envelope, again)
		}
	}
}

func checkStamp(t *testing.T, m message.Message) {
	var stamp, again message.Stamp
	inner, wellFormed := m.Unstamp(&stamp)
	if !wellFormed {
		return
	}
	same, wellFormed := message.Message(message.AppendStamped(nil, &stamp, inner)).Unstamp(&again)
	if stamp.Since.IsZero() { // as for the other times
		stamp.Since = time.Time{}
	}
	if !wellFormed || !bytes.Equal(same, inner) || !reflect.DeepEqual(again, stamp) {
		t.Fatalf("%+v became %+v", stamp, again)
	}
}

func checkSets(t *testing.T, data []byte) {
	var a, b message.Set
	var tally, again message.Tally
	in := varint.NewReader(data)
	a.Read(&in)
	b.Read(&in)
	if tally.Read(&in); in.Err() != nil {
		return
	}
	common, rest := a.Common(&b), a.Clone()
	rest.RemoveAll(&b)
	for _, set := range []*message.Set{&a, &b, &common, &rest} {
		checkSet(t, set)
	}
	if rest.AddAll(&common); !slices.Equal(rest.Ranges(), a.Ranges()) {
		t.Fatalf("%v, split by %v and joined, is %v", a, b, rest)
	}
	in = varint.NewReader(tally.Append(nil))
	again.Read(&in)
	for _, ids := range a.Ranges() {
		if count := tally.Of(ids.First); count < 0 || count != again.Of(ids.First) || in.Err() != nil {
			t.Fatalf("message %d counts %d, and then %d", ids.First, count, again.Of(ids.First))
		}
	}
}

func checkSet(t *testing.T, set *message.Set) {
	var count uint64
	for i, ids := range set.Ranges() {
		if count += uint64(ids.End - ids.First); ids.First >= ids.End || i > 0 && set.Ranges()[i-1].End >= ids.First {
			t.Fatalf("%v is out of order", set)
		}
	}
	var again message.Set
	in := varint.NewReader(set.Append(nil))
	if again.Read(&in); set.Len() < 0 || uint64(set.Len()) != count || in.Err() != nil || in.More() || !slices.Equal(again.Ranges(), set.Ranges()) {
		t.Fatalf("%v has %d ids, and became %v", set, count, again)
	}
}
