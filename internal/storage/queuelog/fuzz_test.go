package queuelog_test

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/test/fuzzing"
)

func encodeEntry(e *queuelog.Entry) []byte { return append(e.AppendHead(nil), e.Messages...) }

// FuzzEntries reads a copy's state and an entry, and applies the one to the other.
func FuzzEntries(f *testing.F) {
	var ids message.Set
	ids.Add(message.Range{First: 0, End: 2})
	one := message.Begin(nil, &message.Envelope{}, 0)
	publish := queuelog.Entry{
		Position: queuelog.Position{Epoch: 2, Index: 5}, IDs: message.One(2), More: []message.Range{message.One(message.Subqueue(1).Start())},
		Messages: bytes.Repeat(one, 2), Keys: []queuelog.Key{{ID: 2, Expires: 9}}, KeyLimit: 1, Subjects: ids, Overflowed: ids,
	}
	log, annotations := queuelog.PartialLog(queuelog.Position{Epoch: 1, Index: 4}), &queuelog.Annotations{}
	annotations.Returns.Raise(&ids)
	annotations.Keys.Add(queuelog.Key{ID: 1}, 1)
	state := annotations.Append(ids.Append(log.Append(nil)))
	for kind := queuelog.Marker; kind <= queuelog.Return; kind++ {
		entry := publish
		if entry.Kind = kind; kind != queuelog.Publish {
			entry.Messages = nil
		}
		f.Add(state, encodeEntry(&entry))
	}
	receipts := queuelog.Receipts{{Producer: message.Producer{Source: 7, Epoch: 1}, Taken: ids, Sender: 2, Open: &ids}}
	annotations.Producers.Apply(receipts)
	for step := queuelog.NoStep; step <= queuelog.Abort; step++ {
		entry := publish
		entry.Extension = &queuelog.Extension{Receipts: receipts, StampsLetters: true, Step: step, Transaction: queuelog.Transaction{Node: 1, Boot: 2, Number: 3}, Count: 2}
		f.Add(annotations.Append(ids.Append(log.Append(nil))), encodeEntry(&entry))
	}
	modified := queuelog.Entry{Position: publish.Position, Kind: queuelog.Publish, Extension: &queuelog.Extension{
		Modification: &message.Modification{IDs: message.One(1), Headers: field.Table{}.With("x-reason", field.String("late")), Failed: true},
	}}
	f.Add(state, encodeEntry(&modified))
	// Ids that wrap around, and lengths whose sum does.
	f.Add(state, encodeEntry(&queuelog.Entry{Kind: queuelog.Publish, IDs: message.One(math.MaxUint64), Messages: one}))
	f.Add(state, encodeEntry(&queuelog.Entry{Kind: queuelog.Publish, IDs: message.Range{End: 3}, More: []message.Range{{End: math.MaxInt64}, {End: math.MaxInt64}}, Messages: one}))

	f.Fuzz(func(t *testing.T, state, encoded []byte) {
		var entry queuelog.Entry
		var log queuelog.Log
		var live message.Set
		var annotations *queuelog.Annotations
		stateIn, entryIn := varint.NewReader(state), varint.NewReader(encoded)
		fuzzing.Bounded(t, len(state)+len(encoded), func() {
			entry, log = queuelog.ReadEntry(&entryIn), queuelog.ReadLog(&stateIn)
			live.Read(&stateIn)
			annotations = queuelog.ReadAnnotations(&stateIn, &live)
		})
		if stateIn.Err() != nil || entryIn.Err() != nil {
			return
		}
		checkEntry(t, &entry)
		in := varint.NewReader(annotations.Append(log.Append(nil)))
		if sameLog, sameAnnotations := queuelog.ReadLog(&in), queuelog.ReadAnnotations(&in, &live); in.Err() != nil || in.More() || fmt.Sprint(sameLog) != fmt.Sprint(log) || describe(sameAnnotations) != describe(annotations) {
			t.Fatalf("%v and %v became %v and %v", log, annotations, sameLog, sameAnnotations)
		}
		annotations.Common(&live).Apply(&entry, &live)
		log.Extend(entry.Position)
		if log.Last != entry.Position {
			t.Fatalf("%v does not end with %v", log, entry.Position)
		}
	})
}

func checkEntry(t *testing.T, entry *queuelog.Entry) {
	in := varint.NewReader(encodeEntry(entry))
	if again := queuelog.ReadEntry(&in); in.Err() != nil || describeEntry(again) != describeEntry(*entry) {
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

// The descriptions follow pointers, whose addresses differ between equal values.

func describeEntry(entry queuelog.Entry) string {
	if entry.Extension == nil {
		return fmt.Sprint(entry)
	}
	x := *entry.Extension
	receipts := describeReceipts(x.Receipts)
	modification := fmt.Sprint(x.Modification)
	entry.Extension, x.Receipts, x.Modification = nil, nil, nil
	return fmt.Sprint(entry, x, receipts, modification)
}

func describe(annotations *queuelog.Annotations) string {
	if annotations == nil {
		return "none"
	}
	rest := *annotations
	rest.Producers = queuelog.Producers{}
	return fmt.Sprint(rest, describeReceipts(annotations.Producers.Receipts()))
}

func describeReceipts(receipts queuelog.Receipts) (text string) {
	for _, r := range receipts {
		text += fmt.Sprint(r.Producer, r.Taken, r.Sender, r.Open)
	}
	return text
}
