package amqp

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func drawProperties(t *rapid.T) (p Properties) {
	for _, field := range reflect.ValueOf(&p).Elem().Fields() {
		switch {
		case !rapid.Bool().Draw(t, "present"):
		case field.Type() == reflect.TypeFor[Table]():
			field.SetBytes(append([]byte{}, drawTable(t, unchangedKinds, 3)...))
		case field.Kind() == reflect.Slice:
			field.SetBytes(drawBytes(t, 0, 255))
		default:
			field.SetUint(rapid.Uint64().Draw(t, "number"))
		}
	}
	return p
}

func TestPropertiesLayout(t *testing.T) {
	all := Properties{
		ContentType: []byte("a"), ContentEncoding: []byte("b"), Headers: Table("\x01kV"), DeliveryMode: 2, Priority: 9,
		CorrelationID: []byte("c"), ReplyTo: []byte("d"), Expiration: []byte("e"), MessageID: []byte("f"), Timestamp: 7,
		Type: []byte("g"), UserID: []byte("h"), AppID: []byte("i"), ClusterID: []byte("j"),
	}
	for encoded, properties := range map[string]Properties{
		"0000":    {},
		"1000 02": {DeliveryMode: Persistent},
		"0100 00": {Expiration: []byte{}},
		"fffc 0161 0162 00000003016b56 02 09 0163 0164 0165 0166 0000000000000007 0167 0168 0169 016a": all,
	} {
		if got := properties.Append(nil); !bytes.Equal(got, unhex(t, encoded)) {
			t.Errorf("got %x, want %s", got, encoded)
		}
	}
}

func TestPropertiesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := drawProperties(t), drawProperties(t) // parsing must leave nothing of the last message
		encoded := want.Append([]byte("before"))[len("before"):]
		if err := got.Parse(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v became %+v, %v", want, got, err)
		}
		if got.Parse(encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]) == nil || got.Parse(append(encoded, 0)) == nil {
			t.Fatal("they pass at the wrong length")
		}
	})
}

func TestDamagedPropertiesAreRefusedOrStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		valid := drawProperties(t)
		var first, second Properties
		if first.Parse(damage(t, valid.Append(nil))) != nil {
			return
		}
		if err := second.Parse(first.Append(nil)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v became %+v, %v", first, second, err)
		}
	})
}

func TestParseRespellsLongLongAtEveryLevel(t *testing.T) {
	encode := func(kind Kind) []byte {
		number := Value{kind, []byte("LLLLLLLL")}
		inner := Table(nil).With("L", Value{KindArray, number.appendTo(nil)})
		return (&Properties{Headers: Table(nil).With("L", number).With("s", String("L")).With("f", Nested(inner))}).Append(nil)
	}
	encoded := encode(KindLongLong)
	if err := new(Properties).Parse(encoded); err != nil || !bytes.Equal(encoded, encode(KindInt64)) {
		t.Errorf("got %q, %v", encoded, err)
	}
}

func TestReplaceHeadersKeepsTheRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		properties := drawProperties(t)
		properties.Headers = properties.Headers.With("BCC", String("x"))
		original := properties.Append(nil)
		encoded := bytes.Clone(original)
		properties.Headers = append(Table{}, drawTable(t, allKinds, 2)...)
		if got, want := ReplaceHeaders(encoded, properties.Headers), properties.Append(nil); !bytes.Equal(got, want) || !bytes.Equal(encoded, original) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

func TestContentIsCutToFrameMax(t *testing.T) {
	const room = MinFrameMax - FrameOverhead
	properties := (&Properties{Priority: 1}).Append(nil)
	for size, wantFrames := range map[int]int{0: 0, 1: 1, room: 1, room + 1: 2, 3 * room: 3} {
		body := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(body)
		encoded := AppendContent(nil, 5, properties, body, MinFrameMax)
		if predicted := ContentSize(properties, body, MinFrameMax); predicted != len(encoded) {
			t.Errorf("%d bytes: ContentSize is %d, want %d", size, predicted, len(encoded))
		}
		var payloads [][]byte
		for kind := FrameHeader; len(encoded) > 0; kind = FrameBody {
			frame, used, err := ParseFrame(encoded, room)
			if err != nil || frame.Type != kind || frame.Channel != 5 {
				t.Fatalf("%d bytes: got %+v, %v", size, frame, err)
			}
			payloads, encoded = append(payloads, frame.Payload), encoded[used:]
		}
		announced, got, err := ParseHeader(payloads[0])
		if err != nil || announced != uint64(size) || !bytes.Equal(got, properties) {
			t.Errorf("%d bytes: the header says %d, %x, %v", size, announced, got, err)
		}
		if len(payloads)-1 != wantFrames || !bytes.Equal(bytes.Join(payloads[1:], nil), body) {
			t.Errorf("%d bytes: the %d frames do not hold the body", size, len(payloads)-1)
		}
	}
}

func TestHeaderRefusals(t *testing.T) {
	_, _, err := ParseHeader(unhex(t, "003c 0000 0000000000000001 00"))
	wantRefusal(t, err, FrameError, "past the end")
	_, _, err = ParseHeader(unhex(t, "0032 0000 0000000000000001 0000"))
	wantRefusal(t, err, UnexpectedFrame, "class 50")
}

func TestAMessageAllocatesNothing(t *testing.T) {
	properties := (&Properties{Headers: Table(nil).With("k", Int(1)), DeliveryMode: Persistent}).Append(nil)
	input := AppendContent(AppendMethod(nil, 1, &BasicPublish{RoutingKey: "q"}), 1, properties, nil, MinFrameMax)
	out := make([]byte, 0, 1024)
	allocations := testing.AllocsPerRun(100, func() {
		var publish Publish
		var parsed Properties
		method, size, _ := ParseFrame(input, MinFrameMax)
		header, _, _ := ParseFrame(input[size:], MinFrameMax)
		_, encoded, _ := ParseHeader(header.Payload)
		if publish.Parse(method.Payload) != nil || parsed.Parse(encoded) != nil {
			t.Fatal("the message was refused")
		}
		out = AppendDeliver(AppendAck(out[:0], 1, 1, true), 1, "c", 1, false, publish.Exchange, publish.RoutingKey)
		out = AppendContent(out, 1, encoded, input, MinFrameMax)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
