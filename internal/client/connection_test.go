package client

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/amqp"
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
	b.write(methodFrames(0, &amqp.ConnectionStart{Mechanisms: "AMQPLAIN PLAIN"}, &amqp.ConnectionTune{FrameMax: 1 << 20, Heartbeat: 7}))
	if login := b.expect(amqp.ConnectionStartOkID).(*amqp.ConnectionStartOk); login.Response != "\x00u\x00p" {
		t.Errorf("it logged in with %q", login.Response)
	}
	if tune := b.expect(amqp.ConnectionTuneOkID).(*amqp.ConnectionTuneOk); tune.FrameMax != largestFrame || tune.Heartbeat != 7 {
		t.Errorf("it agreed to %+v", tune)
	}
	vhost := b.expect(amqp.ConnectionOpenID).(*amqp.ConnectionOpen).VirtualHost
	b.write(methodFrames(0, &amqp.ConnectionClose{Code: amqp.NotAllowed, Text: "vhost " + vhost + " not found"}))
	_, err := dialled()
	wantError(t, err, "530 vhost v not found")
}

func TestDialNamesWhatIsWrongWithTheBroker(t *testing.T) {
	for want, greeting := range map[string][]byte{
		"no AMQP greeting came": []byte("HTTP/1.1 400 Bad Request\r\n\r\n"),
		"does not offer PLAIN":  methodFrames(0, &amqp.ConnectionStart{Mechanisms: "AMQPLAIN"}),
		"frame_max of 8":        methodFrames(0, &amqp.ConnectionStart{Mechanisms: "PLAIN"}, &amqp.ConnectionTune{FrameMax: 8}),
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
		deliver := &amqp.BasicDeliver{ConsumerTag: "c", DeliveryTag: uint64(index), Redelivered: index == 1, Exchange: "e", RoutingKey: "k"}
		stream = amqp.AppendHeartbeat(append(stream, withContent(deliver, body)...))
	}
	written := start(func() error {
		_, err := b.socket.Write(append(stream, methodFrames(onlyChannel, &amqp.BasicCancel{})...))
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
	deliver := methodFrames(onlyChannel, &amqp.BasicDeliver{})
	header := func(size ...byte) []byte {
		return amqp.AppendFrame(nil, amqp.FrameHeader, onlyChannel, slices.Concat([]byte{0, 60, 0, 0, 0, 0, 0, 0}, size, []byte{0, 0}))
	}
	body := amqp.AppendFrame(nil, amqp.FrameBody, onlyChannel, []byte("xy"))
	for want, stream := range map[string][]byte{
		"out of place":                body,
		"interrupts a message":        slices.Concat(deliver, deliver),
		"longer than announced":       slices.Concat(deliver, header(0, 0, 0, 1), body),
		"body of 2147483648 bytes":    slices.Concat(deliver, header(0x80, 0, 0, 0)),
		"cannot decode basic.deliver": amqp.AppendFrame(nil, amqp.FrameMethod, onlyChannel, []byte{0, 60, 0, 60, 9}),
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
	b.send(&amqp.ChannelClose{Code: amqp.NotFound}, &amqp.ChannelOpenOk{}, &amqp.QueueDeclareOk{MessageCount: 3})
	if _, err := connection.Declare(amqp.QueueDeclare{Passive: true}); !HasCode(err, amqp.NotFound) {
		t.Fatalf("got %v", err)
	}
	if queue, err := connection.Declare(amqp.QueueDeclare{}); err != nil || queue.MessageCount != 3 {
		t.Fatalf("got %v, %v", queue, err)
	}
	b.expect(amqp.QueueDeclareID, amqp.ChannelCloseOkID, amqp.ChannelOpenID, amqp.QueueDeclareID)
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
	b.write(slices.Concat(withContent(&amqp.BasicDeliver{}, "in flight"),
		methodFrames(onlyChannel, &amqp.ChannelCloseOk{}), methodFrames(0, &amqp.ConnectionCloseOk{})))
	must(t, connection.Close())
	b.expect(amqp.BasicAckID, amqp.ChannelCloseID, amqp.ConnectionCloseID)
}

func TestATimeOutSaysThatTheBrokerBlocked(t *testing.T) {
	b, connection := connect(t.Context(), t, Options{})
	b.write(methodFrames(0, &amqp.ConnectionBlocked{Reason: "low on disk"}))
	b.send(&amqp.BasicQosOk{})
	_, err := connection.Call(&amqp.BasicQos{})
	must(t, err)
	connection.timeout = 50 * time.Millisecond
	_, err = connection.Call(&amqp.BasicQos{})
	wantError(t, err, "within 50ms: it has blocked publishers (low on disk)")
}

func TestHeartbeatsAreSentAndMissed(t *testing.T) {
	b, connection := connect(t.Context(), t, Options{Heartbeat: time.Second})
	if frame := b.frame(); frame.Type != amqp.FrameHeartbeat {
		t.Errorf("got %+v", frame)
	}
	_, err := connection.Receive(time.Time{})
	wantError(t, err, "no heartbeat for 2s")
}
