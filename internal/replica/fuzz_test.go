package replica_test

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/replica"
	"github.com/warrenmq/warren/internal/wire"
	"github.com/warrenmq/warren/test/fuzzing"
)

func encodeEntry(e *replica.Entry) []byte { return append(e.AppendHead(nil), e.Messages...) }

// FuzzEntries reads a copy's state and an entry, and applies the one to the other.
func FuzzEntries(f *testing.F) {
	var ids message.Set
	ids.Add(message.Range{First: 0, End: 2})
	one := message.Begin(nil, &message.Envelope{}, 0)
	publish := replica.Entry{
		Position: replica.Position{Epoch: 2, Index: 5}, IDs: message.One(2), More: []message.Range{message.One(message.Lane(1).Start())},
		Messages: bytes.Repeat(one, 2), Keys: []replica.Key{{ID: 2, Expires: 9}}, KeyLimit: 1, Subjects: ids, Overflowed: ids,
	}
	log, notes := replica.PartialLog(replica.Position{Epoch: 1, Index: 4}), &replica.Notes{}
	notes.Returns.Raise(&ids)
	notes.Keys.Add(replica.Key{ID: 1}, 1)
	state := notes.Append(ids.Append(log.Append(nil)))
	for kind := replica.Marker; kind <= replica.Return; kind++ {
		entry := publish
		if entry.Kind = kind; kind != replica.Publish {
			entry.Messages = nil
		}
		f.Add(state, encodeEntry(&entry))
	}
	// Ids that wrap around, and lengths whose sum does.
	f.Add(state, encodeEntry(&replica.Entry{Kind: replica.Publish, IDs: message.One(math.MaxUint64), Messages: one}))
	f.Add(state, encodeEntry(&replica.Entry{Kind: replica.Publish, IDs: message.Range{End: 3}, More: []message.Range{{End: math.MaxInt64}, {End: math.MaxInt64}}, Messages: one}))

	f.Fuzz(func(t *testing.T, state, encoded []byte) {
		var entry replica.Entry
		var log replica.Log
		var live message.Set
		var notes *replica.Notes
		stateIn, entryIn := wire.NewReader(state), wire.NewReader(encoded)
		fuzzing.Bounded(t, len(state)+len(encoded), func() {
			entry, log = replica.ReadEntry(&entryIn), replica.ReadLog(&stateIn)
			live.Read(&stateIn)
			notes = replica.ReadNotes(&stateIn, &live)
		})
		if stateIn.Err() != nil || entryIn.Err() != nil {
			return
		}
		checkEntry(t, &entry)
		in := wire.NewReader(notes.Append(log.Append(nil)))
		if sameLog, sameNotes := replica.ReadLog(&in), replica.ReadNotes(&in, &live); in.Err() != nil || in.More() || fmt.Sprint(sameLog, sameNotes) != fmt.Sprint(log, notes) {
			t.Fatalf("%v and %v became %v and %v", log, notes, sameLog, sameNotes)
		}
		notes.Common(&live).Apply(&entry, &live)
		log.Extend(entry.Position)
		if log.Last != entry.Position {
			t.Fatalf("%v does not end with %v", log, entry.Position)
		}
	})
}

func checkEntry(t *testing.T, entry *replica.Entry) {
	in := wire.NewReader(encodeEntry(entry))
	if again := replica.ReadEntry(&in); in.Err() != nil || fmt.Sprint(again) != fmt.Sprint(*entry) {
		t.Fatalf("%+v became %+v", entry, again)
	}
	rest := entry.Messages
	for ids := range entry.Ranges() {
		if ids.End < ids.First || ids.Len() > len(rest) {
			t.Fatalf("%v has %d bytes", ids, len(rest))
		}
		rest = rest[message.Span(rest, ids.Len()):]
	}
	if len(rest) > 0 {
		t.Fatalf("%d bytes of messages have no id", len(rest))
	}
}
