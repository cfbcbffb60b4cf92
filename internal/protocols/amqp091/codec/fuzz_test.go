package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/fuzzing"
)

// FuzzFrames reads a stream of frames, or a payload alone, so that changing it need not get its length right.
func FuzzFrames(f *testing.F) {
	table := field.Table(nil).With("n", field.Value{Kind: field.KindLongLong, Data: make([]byte, 8)}).With("d", field.Value{Kind: field.KindDecimal, Data: []byte{2, 0, 0, 1, 0}}).
		With("a", field.Array(field.Bool(true), field.String("text"), field.Nested(field.Table(nil).With("z", field.NarrowInt(1)).With("f", field.Value{Kind: field.KindFloat, Data: make([]byte, 4)}))))
	properties := (&message.Properties{ContentType: []byte("a"), Headers: table, Priority: 3, ReplyTo: []byte("r"), Timestamp: 7, AppID: []byte("i")}).Append(nil)
	f.Add(uint8(0), AppendHeartbeat(AppendContent(AppendMethod(nil, 1, &BasicPublish{RoutingKey: "q"}), 1, properties, []byte("body"), MinFrameMax)))
	for _, id := range methodIDs {
		f.Add(uint8(1), payloadOf(methods[id].create()))
	}
	f.Add(uint8(1), payloadOf(&QueueDeclare{Queue: "q", Arguments: table}))
	f.Add(uint8(2), properties)
	f.Add(uint8(3), []byte(table))

	checks := []func(*testing.T, []byte){checkStream, checkMethod, checkProperties, checkTable}
	f.Fuzz(func(t *testing.T, selector uint8, data []byte) {
		fuzzing.Bounded(t, len(data), func() { checks[int(selector)%len(checks)](t, slices.Clone(data)) })
	})
}

func checkStream(t *testing.T, data []byte) {
	for {
		frame, size, err := ParseFrame(data, MinFrameMax)
		if size > MinFrameMax+FrameOverhead {
			t.Fatalf("it waits for %d bytes", size)
		}
		if err != nil || size > len(data) {
			return
		}
		if again := AppendFrame(nil, frame.Type, frame.Channel, frame.Payload); !bytes.Equal(again, data[:size]) {
			t.Fatalf("%x became %x", data[:size], again)
		}
		if _, need, err := ParseFrame(data[:size-1], MinFrameMax); err != nil || need != size {
			t.Fatalf("without its last byte, a frame of %d needs %d: %v", size, need, err)
		}
		if data = data[size:]; frame.Type == FrameMethod {
			checkMethod(t, frame.Payload)
		} else if _, properties, err := ParseHeader(frame.Payload); err == nil {
			checkProperties(t, properties)
		}
	}
}

func checkMethod(t *testing.T, payload []byte) {
	method, err := DecodeMethod(payload)
	var fast Method
	var fastErr *Error
	switch PeekMethod(payload) {
	case BasicPublishID:
		var p Publish
		fastErr = p.Parse(payload)
		fast = &BasicPublish{Exchange: string(p.Exchange), RoutingKey: string(p.RoutingKey), Mandatory: p.Mandatory, Immediate: p.Immediate}
	case BasicAckID:
		ack, err := ParseAck(payload)
		fast, fastErr = &ack, err
	default:
		fast, fastErr = method, err
	}
	if (err == nil) != (fastErr == nil) || err == nil && !reflect.DeepEqual(fast, method) {
		t.Fatalf("the codec reads %+v (%v), and the fast path %+v (%v)", method, err, fast, fastErr)
	}
	if err != nil {
		return
	}
	if again, err := DecodeMethod(payloadOf(method)); err != nil || !reflect.DeepEqual(again, method) {
		t.Fatalf("%+v became %+v, %v", method, again, err)
	}
}

func checkProperties(t *testing.T, encoded []byte) {
	var want message.Properties
	if want.Parse(encoded) != nil {
		return
	}
	if priority, _ := message.PriorityOf(encoded); priority != want.Priority || !bytes.Equal(message.HeadersOf(encoded), want.Headers) {
		t.Fatalf("%+v has priority %d and headers %x", want, priority, message.HeadersOf(encoded))
	}
	checkTable(t, want.Headers)
	expect := func(encoded []byte) {
		var got message.Properties
		if err := got.Parse(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v (%v), want %+v", got, err, want)
		}
	}
	expect(want.Append(nil))
	want.Headers, want.ReplyTo, want.Expiration = want.Headers.Without("n").With("n", field.Int(1)), []byte("reply"), nil
	expect(message.ReplaceText(message.ReplaceText(message.ReplaceHeaders(encoded, want.Headers), message.ReplyTo, want.ReplyTo), message.Expiration, nil))
}

func checkTable(t *testing.T, data []byte) {
	table := field.Table(data)
	if table.Validate() != nil {
		return
	}
	var again field.Table
	for name, value := range table.All() {
		again = again.With(string(name), value)
		_ = value.Canonical()
	}
	if !bytes.Equal(again, table) {
		t.Fatalf("%x became %x", table, again)
	}
	if sorted := table.Sorted(); sorted.Validate() != nil || len(sorted) != len(table) || !bytes.Equal(sorted.Sorted(), sorted) {
		t.Fatalf("%x sorts to %x", table, sorted)
	}
	if _, err := json.Marshal(table.Map()); err != nil {
		t.Fatalf("the API cannot show %x: %v", table, err)
	}
}
