package protocol_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

const maxBodySize = 16 << 20

// patterned returns a body in which a misplaced piece shows, as its period is prime.
func patterned(size int) string {
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(i % 251)
	}
	return string(body)
}

func (s suite) MalformedFrames(t *testing.T) {
	publish := wire.Method(1, &codec.BasicPublish{RoutingKey: client.Name("missing")})
	header := wire.Header(1, 4, message.Properties{})
	qos := wire.Method(1, &codec.BasicQos{})
	badEnd := wire.Body(1, "body")
	badEnd[len(badEnd)-1] = 0

	for name, input := range map[string]struct {
		frames [][]byte
		code   codec.Code
		text   string
	}{
		"frame too large": {
			[][]byte{publish, wire.Header(1, wire.FrameMax+1, message.Properties{}), wire.Body(1, patterned(wire.FrameMax+1))},
			codec.FrameError, "type 3, all octets = …"},
		"bad end octet": {
			[][]byte{publish, header, badEnd},
			codec.FrameError, "type 3, all octets = …"},
		"unknown frame type": {
			[][]byte{codec.AppendFrame(nil, 9, 1, []byte("what"))},
			codec.FrameError, "type 9, all octets = …"},
		"truncated method": {
			[][]byte{wire.RawMethod(1, codec.QueueDeclareID, "\x00\x00\x09abc")},
			codec.FrameError, "cannot decode …"},
		"table longer than its frame": {
			[][]byte{wire.RawMethod(1, codec.QueueDeclareID, "\x00\x00\x01q\x00\x00\x00\x01\x00")},
			codec.FrameError, "cannot decode …"},
		"name not UTF-8": {
			[][]byte{wire.Method(1, &codec.QueueDeclare{Queue: "\xff\xfe"})},
			codec.FrameError, "Malformed UTF-8 in shortstr"},
		"channel not open": {
			[][]byte{wire.Method(7, &codec.BasicQos{})},
			codec.ChannelError, "expected 'channel.open'"},
		"channel opened twice": {
			[][]byte{wire.Method(1, &codec.ChannelOpen{})},
			codec.ChannelError, "second 'channel.open' seen"},
		"channel method on channel 0": {
			[][]byte{wire.Method(0, &codec.BasicQos{})},
			codec.ChannelError, "unexpected method in connection state running"},
		"header with no method": {
			[][]byte{header},
			codec.UnexpectedFrame, "expected method frame, got non method frame instead"},
		"body with no method": {
			[][]byte{wire.Body(1, "body")},
			codec.UnexpectedFrame, "expected method frame, got non method frame instead"},
		"body in place of the header": {
			[][]byte{publish, wire.Body(1, "body")},
			codec.UnexpectedFrame, "expected content header for class 60, got non content header frame instead"},
		"method in place of the header": {
			[][]byte{publish, qos},
			codec.UnexpectedFrame, "expected content header for class 60, got non content header frame instead"},
		"method before the body is complete": {
			[][]byte{publish, header, wire.Body(1, "bo"), qos},
			codec.UnexpectedFrame, "expected content body, got non content body frame instead"},
		"body longer than announced": {
			[][]byte{publish, header, wire.Body(1, "body and more"), qos},
			codec.UnexpectedFrame, "…"},
	} {
		t.Run(name, func(t *testing.T) {
			connection := s.wire(t)
			connection.Write(input.frames...)
			connection.ExpectClose(input.code, input.text)
		})
	}
}

func (s suite) PayloadMayBeAFullFrameMax(t *testing.T) {
	queue, body := s.queue(t), patterned(wire.FrameMax)
	connection := s.wire(t)
	connection.Write(wire.Method(1, &codec.BasicPublish{RoutingKey: queue}), wire.Header(1, wire.FrameMax, message.Properties{}), wire.Body(1, body))
	s.open(t).Subscribe(queue).Expect(body)
}

func (s suite) BodiesAreCutToTheReadersFrameMax(t *testing.T) {
	const frameMax = 8192
	const room = frameMax - codec.FrameOverhead
	bodies := []string{"", patterned(room), patterned(room + 1), patterned(3 * room), patterned(300_000)}
	queue := s.queue(t, bodies...)
	connection := wire.OpenTuned(t, s.url, codec.ConnectionTuneOk{ChannelMax: 1, FrameMax: frameMax})
	wire.Call[*codec.BasicConsumeOk](connection, 1, &codec.BasicConsume{Queue: queue, NoAck: true})
	for _, body := range bodies {
		wire.Expect[*codec.BasicDeliver](connection, 1)
		if content := connection.ExpectContent(1); content.Body != body || content.LargestFrame > frameMax {
			t.Fatalf("a body of %d bytes came as %d bytes in frames of up to %d", len(body), len(content.Body), content.LargestFrame)
		}
	}
}

func (s suite) HeaderLargerThanTheReadersFrameMaxIsSentWhole(t *testing.T) {
	queue := s.queue(t)
	properties := message.Properties{Headers: field.Table{}.With("large", field.String(strings.Repeat("x", 20_000)))}
	reader := wire.OpenTuned(t, s.url, codec.ConnectionTuneOk{ChannelMax: 1, FrameMax: 8192})
	wire.Call[*codec.BasicConsumeOk](reader, 1, &codec.BasicConsume{Queue: queue, NoAck: true})
	s.wire(t).Publish(1, &codec.BasicPublish{RoutingKey: queue}, properties, "body")
	wire.Expect[*codec.BasicDeliver](reader, 1)
	if !slices.Equal(reader.ExpectContent(1).Properties, properties.Append(nil)) {
		t.Fatal("the properties changed")
	}
}

func (s suite) FramesMayArriveByteByByte(t *testing.T) {
	queue := s.queue(t)
	connection := s.wire(t)
	for _, octet := range slices.Concat(wire.Method(1, &codec.BasicPublish{RoutingKey: queue}),
		wire.Header(1, 7, message.Properties{}), wire.Body(1, "tri"), wire.Body(1, "ckle")) {
		connection.Write([]byte{octet})
	}
	s.open(t).Subscribe(queue).Expect("trickle")
}

func (s suite) ContentOfTwoChannelsMayInterleave(t *testing.T) {
	first, second := s.queue(t), s.queue(t)
	connection := s.wire(t)
	connection.OpenChannel(2)
	connection.Write(
		wire.Method(1, &codec.BasicPublish{RoutingKey: first}), wire.Method(2, &codec.BasicPublish{RoutingKey: second}),
		wire.Header(2, 6, message.Properties{}), wire.Header(1, 5, message.Properties{}),
		wire.Body(1, "fir"), wire.Body(2, "sec"), codec.AppendHeartbeat(nil))
	// A round trip, so that the rest arrives in another read.
	connection.OpenChannel(3)
	connection.Write(wire.Body(2, "ond"), wire.Body(1, "st"))
	channel := s.open(t)
	channel.Subscribe(first).Expect("first")
	channel.Subscribe(second).Expect("second")
}

func (s suite) LargestBodyPasses(t *testing.T) {
	body := patterned(maxBodySize)
	s.open(t).Subscribe(s.queue(t, "before", body, "after")).Expect("before", body, "after")
}

func (s suite) LargerBodyIsRefused(t *testing.T) {
	queue := s.queue(t)
	connection := s.wire(t)
	connection.Publish(1, &codec.BasicPublish{RoutingKey: queue}, message.Properties{}, strings.Repeat("x", maxBodySize+1))
	connection.ExpectChannelClose(1, codec.PreconditionFailed, "message size 16777217 is larger than configured max size 16777216")
	connection.OpenChannel(2)
	s.open(t).ExpectReady(queue, 0)
}

func (s suite) UnfinishedMessageIsNotStored(t *testing.T) {
	queue := s.queue(t)
	connection := s.wire(t)
	connection.Write(wire.Method(1, &codec.BasicPublish{RoutingKey: queue}), wire.Header(1, 8, message.Properties{}), wire.Body(1, "half"))
	wire.Call[*codec.ConnectionCloseOk](connection, 0, &codec.ConnectionClose{Code: codec.Success})
	harness.Equal(t, "messages", len(s.open(t).Drain(queue)), 0)
}
