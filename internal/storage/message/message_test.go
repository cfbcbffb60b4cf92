package message

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The bytes are on disk, so they must not change.
func TestLayout(t *testing.T) {
	envelope := Envelope{Exchange: []byte("e"), RoutingKey: []byte("rk"), Properties: []byte("p"), Persistent: true, Deadline: time.UnixMilli(258)}
	want := "\x18\x00\x00\x00" + "\x03" + "\x02\x01\x00\x00\x00\x00\x00\x00" + "\x01e" + "\x02rk" + "\x01p"
	if got := Begin(nil, &envelope, 4); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLargestEnvelope(t *testing.T) {
	envelope := Envelope{Exchange: make([]byte, 255), RoutingKey: make([]byte, 255), Properties: make([]byte, 1<<17), Deadline: time.UnixMilli(1)}
	message := Message(Begin(nil, &envelope, 0))
	if size := len(message) - len(envelope.Properties); size > MaxEnvelopeSize {
		t.Errorf("it takes %d bytes, above MaxEnvelopeSize", size)
	}
	if exchange, key, properties, body := message.Open(); len(exchange) != 255 || len(key) != 255 || len(properties) != 1<<17 || len(body) != 0 {
		t.Errorf("the parts have %d, %d, %d and %d bytes", len(exchange), len(key), len(properties), len(body))
	}
}

func TestRunRoundTrip(t *testing.T) {
	someBytes := rapid.SliceOfN(rapid.Byte(), 0, 255)
	rapid.Check(t, func(t *rapid.T) {
		var run []byte
		var ends []int
		for range rapid.IntRange(1, 4).Draw(t, "messages") {
			sent := Envelope{
				Exchange: someBytes.Draw(t, "exchange"), RoutingKey: someBytes.Draw(t, "key"),
				Properties: someBytes.Draw(t, "properties"), Persistent: rapid.Bool().Draw(t, "persistent"),
			}
			if rapid.Bool().Draw(t, "expires") {
				sent.Deadline = time.UnixMilli(rapid.Int64Range(0, 1<<50).Draw(t, "deadline"))
			}
			start, sentBody := len(run), someBytes.Draw(t, "body")
			run = append(Begin(run, &sent, len(sentBody)), sentBody...)
			ends = append(ends, len(run))

			message := First(append(run, "next"...)[start:])
			exchange, key, properties, body := message.Open()
			deadline, expires := message.Deadline()
			if !slices.EqualFunc([][]byte{exchange, key, properties, body}, [][]byte{sent.Exchange, sent.RoutingKey, sent.Properties, sentBody}, bytes.Equal) ||
				message.Persistent() != sent.Persistent || !deadline.Equal(sent.Deadline) || expires == sent.Deadline.IsZero() {
				t.Fatalf("%+v was misread from %x", sent, message)
			}
		}
		for cut := range len(run) + 1 {
			complete, _ := slices.BinarySearch(ends, cut+1)
			if count, whole := Count(run[:cut]); count != complete || whole != (cut == 0 || slices.Contains(ends, cut)) {
				t.Fatalf("cut at %d of %v: %d messages, whole %t", cut, ends, count, whole)
			}
		}
	})
}

func TestCountRefusesImpossibleSizes(t *testing.T) {
	for _, run := range []string{"\x00\x00\x00\x00\x00", "\x04\x00\x00\x00\x00", "\xff\xff\xff\xff\x00", "\x08\x00\x00\x00\x02\x00\x00\x00"} {
		if count, whole := Count([]byte(run)); count != 0 || whole {
			t.Errorf("%q: %d messages, whole %t", run, count, whole)
		}
	}
}
