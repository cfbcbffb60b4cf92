package codec

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/fuzzing"
)

func TestContentIsCutToFrameMax(t *testing.T) {
	const room = MinFrameMax - FrameOverhead
	properties := (&message.Properties{Priority: 1}).Append(nil)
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
	_, _, err := ParseHeader(fuzzing.Unhex(t, "003c 0000 0000000000000001 00"))
	wantRefusal(t, err, FrameError, "past the end")
	_, _, err = ParseHeader(fuzzing.Unhex(t, "0032 0000 0000000000000001 0000"))
	wantRefusal(t, err, UnexpectedFrame, "class 50")
}

func TestAMessageAllocatesNothing(t *testing.T) {
	properties := (&message.Properties{Headers: field.Table(nil).With("k", field.Int(1)), DeliveryMode: message.Persistent}).Append(nil)
	input := AppendContent(AppendMethod(nil, 1, &BasicPublish{RoutingKey: "q"}), 1, properties, nil, MinFrameMax)
	out := make([]byte, 0, 1024)
	allocations := testing.AllocsPerRun(100, func() {
		var publish Publish
		var parsed message.Properties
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
