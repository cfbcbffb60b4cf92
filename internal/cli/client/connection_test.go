package client

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]target{
		"amqp://h":                          {"h:5672", "guest", "guest", "/", false, false},
		"amqp://u:p%40@h:1/":                {"h:1", "u", "p@", "/", false, false},
		"amqp://u@[::1]/%2Fa":               {"[::1]:5672", "u", "", "/a", false, false},
		"amqps://h?auth_mechanism=external": {"h:5671", "guest", "guest", "/", true, true},
		"stomp://u:hunter2@h/":              {},
		"amqp:///vhost":                     {},
	} {
		address, err := url.Parse(text)
		must(t, err)
		got, err := parseTarget(address)
		if got != want || (err != nil) != (want == target{}) || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestHandshakeTakesTheLowerLimits(t *testing.T) {
	b, dialled := accept(t.Context(), t, url.URL{User: url.UserPassword("u", "p"), Path: "/v"}, Options{})
	b.write(methodFrames(0, &codec.ConnectionStart{Mechanisms: "AMQPLAIN PLAIN"}, &codec.ConnectionTune{FrameMax: 1 << 20, Heartbeat: 7}))
	if login := b.expect(codec.ConnectionStartOkID).(*codec.ConnectionStartOk); login.Response != "\x00u\x00p" {
		t.Errorf("it logged in with %q", login.Response)
	}
	if tune := b.expect(codec.ConnectionTuneOkID).(*codec.ConnectionTuneOk); tune.FrameMax != largestFrame || tune.Heartbeat != 7 {
		t.Errorf("it agreed to %+v", tune)
	}
	vhost := b.expect(codec.ConnectionOpenID).(*codec.ConnectionOpen).VirtualHost
	b.write(methodFrames(0, &codec.ConnectionClose{Code: codec.NotAllowed, Text: "vhost " + vhost + " not found"}))
	_, err := dialled()
	wantError(t, err, "530 vhost v not found")
}

func TestDialNamesWhatIsWrongWithTheBroker(t *testing.T) {
	for want, greeting := range map[string][]byte{
		"no AMQP greeting came": []byte("HTTP/1.1 400 Bad Request\r\n\r\n"),
		"does not offer PLAIN":  methodFrames(0, &codec.ConnectionStart{Mechanisms: "AMQPLAIN"}),
		"frame_max of 8":        methodFrames(0, &codec.ConnectionStart{Mechanisms: "PLAIN"}, &codec.ConnectionTune{FrameMax: 8}),
	} {
		b, dialled := accept(t.Context(), t, url.URL{}, Options{})
		b.write(greeting)
		_, err := dialled()
		wantError(t, err, want)
	}
}

func TestDeliveriesAreJoinedFromFrames(t *testing.T) {
	b, connection := connect(t.Context(), t, Options{})
	bodies := []string{"short", "", strings.Repeat("0123456789", 30_000), "after"}
	var stream []byte
	for index, body := range bodies {
		deliver := &codec.BasicDeliver{ConsumerTag: "c", DeliveryTag: uint64(index), Redelivered: index == 1, Exchange: "e", RoutingKey: "k"}
		stream = codec.AppendHeartbeat(append(stream, withContent(deliver, body)...))
	}
	written := start(func() error {
		_, err := b.socket.Write(append(stream, methodFrames(onlyChannel, &codec.BasicCancel{})...))
		return err
	})
	for index, body := range bodies {
		event, err := connection.Receive(time.Now().Add(patience))
		must(t, err)
		if event.Kind != Delivery || event.Tag != uint64(index) || event.Redelivered != (index == 1) ||
			string(event.Exchange) != "e" || string(event.RoutingKey) != "k" || string(event.Body) != body {
			t.Errorf("delivery %d came as %.50v", index, event)
		}
	}
	must(t, written())
	if _, err := connection.Receive(time.Now().Add(patience)); !errors.Is(err, ErrCancelled) {
		t.Errorf("basic.cancel gives %v", err)
	}
	if _, err := connection.Receive(time.Now()); !errors.Is(err, ErrIdle) {
		t.Errorf("silence gives %v", err)
	}
}

func TestBrokenStreamsAreNamed(t *testing.T) {
	deliver := methodFrames(onlyChannel, &codec.BasicDeliver{})
	header := func(size ...byte) []byte {
		return codec.AppendFrame(nil, codec.FrameHeader, onlyChannel, slices.Concat([]byte{0, 60, 0, 0, 0, 0, 0, 0}, size, []byte{0, 0}))
	}
	body := codec.AppendFrame(nil, codec.FrameBody, onlyChannel, []byte("xy"))
	for want, stream := range map[string][]byte{
		"out of place":                body,
		"interrupts a message":        slices.Concat(deliver, deliver),
		"longer than announced":       slices.Concat(deliver, header(0, 0, 0, 1), body),
		"body of 2147483648 bytes":    slices.Concat(deliver, header(0x80, 0, 0, 0)),
		"cannot decode basic.deliver": codec.AppendFrame(nil, codec.FrameMethod, onlyChannel, []byte{0, 60, 0, 60, 9}),
		"without giving a reason":     deliver[:5],
	} {
		b, connection := connect(t.Context(), t, Options{})
		b.write(stream)
		must(t, b.socket.Close())
		_, err := connection.Receive(time.Now().Add(patience))
		wantError(t, err, want)
	}
}

func TestARefusedChannelIsOpenedAnew(t *testing.T) {
	b, connection := connect(t.Context(), t, Options{})
	b.send(&codec.ChannelClose{Code: codec.NotFound}, &codec.ChannelOpenOk{}, &codec.QueueDeclareOk{MessageCount: 3})
	if _, err := connection.Declare(codec.QueueDeclare{Passive: true}); !HasCode(err, codec.NotFound) {
		t.Fatalf("got %v", err)
	}
	if queue, err := connection.Declare(codec.QueueDeclare{}); err != nil || queue.MessageCount != 3 {
		t.Fatalf("got %v, %v", queue, err)
	}
	b.expect(codec.QueueDeclareID, codec.ChannelCloseOkID, codec.ChannelOpenID, codec.QueueDeclareID)
}

func TestAnInterruptedConnectionStillSendsItsAcksAndCloses(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	b, connection := connect(ctx, t, Options{})
	received := start(func() error {
		_, err := connection.Receive(time.Time{})
		return err
	})
	interrupt()
	if err := received(); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	connection.Ack(4)
	b.write(slices.Concat(withContent(&codec.BasicDeliver{}, "in flight"),
		methodFrames(onlyChannel, &codec.ChannelCloseOk{}), methodFrames(0, &codec.ConnectionCloseOk{})))
	must(t, connection.Close())
	b.expect(codec.BasicAckID, codec.ChannelCloseID, codec.ConnectionCloseID)
}

func TestATimeOutSaysThatTheBrokerBlocked(t *testing.T) {
	b, connection := connect(t.Context(), t, Options{})
	b.write(methodFrames(0, &codec.ConnectionBlocked{Reason: "low on disk"}))
	b.send(&codec.BasicQosOk{})
	_, err := connection.Call(&codec.BasicQos{})
	must(t, err)
	connection.timeout = 50 * time.Millisecond
	_, err = connection.Call(&codec.BasicQos{})
	wantError(t, err, "within 50ms: it has blocked publishers (low on disk)")
}

func TestHeartbeatsAreSentAndMissed(t *testing.T) {
	b, connection := connect(t.Context(), t, Options{Heartbeat: time.Second})
	if frame := b.frame(); frame.Type != codec.FrameHeartbeat {
		t.Errorf("got %+v", frame)
	}
	_, err := connection.Receive(time.Time{})
	wantError(t, err, "no heartbeat for 2s")
}
