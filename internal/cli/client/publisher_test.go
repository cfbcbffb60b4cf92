package client

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

func TestConfirmsCountEachTagOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		window := rapid.IntRange(1, 5).Draw(t, "window")
		tracked, confirmed := newConfirms(window), map[uint64]bool{}
		for range 300 { // enough to go round the ring
			limit := tracked.limit()
			tag, multiple := limit-rapid.Uint64Range(0, min(limit-1, 8)).Draw(t, "back"), rapid.Bool().Draw(t, "multiple")
			tracked.add(tag, multiple)
			for confirmed[tag] = true; multiple && tag > 0; tag-- {
				confirmed[tag] = true
			}
			if count := uint64(len(confirmed)); tracked.count != count || tracked.limit() > count+uint64(window) {
				t.Fatalf("it counts %d of %d, and allows tag %d", tracked.count, count, tracked.limit())
			}
		}
	})
}

func TestOneSlowConfirmStopsPublishingOnlyAtTheEndOfTheRing(t *testing.T) {
	tracked := newConfirms(2)
	tag := uint64(2)
	for ; tag <= tracked.limit() && tag < 1000; tag++ {
		tracked.add(tag, false)
	}
	if tracked.add(1, false); tag-1 != 2*spanPerWindow || tracked.limit() != tag+1 {
		t.Errorf("it stopped after tag %d, and then allows %d", tag-1, tracked.limit())
	}
}

// publishing returns a publisher whose window of three is full.
func publishing(t *testing.T) (*fakeBroker, *Publisher) {
	t.Helper()
	b, connection := connect(t.Context(), t, Options{})
	b.send(&codec.ConfirmSelectOk{})
	publisher, err := NewPublisher(connection, 3)
	must(t, err)
	route, err := NewRoute(codec.BasicPublish{RoutingKey: "q"})
	must(t, err)
	for range 3 {
		must(t, publisher.Publish(route, []byte{0, 0}, make([]byte, 2*codec.MinFrameMax)))
	}
	must(t, publisher.Flush())
	b.expect(codec.ConfirmSelectID, codec.BasicPublishID, codec.BasicPublishID, codec.BasicPublishID)
	return b, publisher
}

func TestConfirmsOpenTheWindow(t *testing.T) {
	b, publisher := publishing(t)
	b.send(&codec.BasicAck{DeliveryTag: 2})
	if room, err := publisher.Room(); err != nil || room != 1 {
		t.Errorf("there is room for %d, %v", room, err)
	}
	b.send(&codec.BasicAck{DeliveryTag: 3, Multiple: true})
	if err := publisher.Settle(); err != nil || publisher.Confirmed() != 3 {
		t.Errorf("%d are confirmed, %v", publisher.Confirmed(), err)
	}
	closed := start(publisher.Close)
	b.expect(codec.ChannelCloseID)
	b.send(&codec.ChannelCloseOk{})
	b.expect(codec.ConnectionCloseID)
	b.write(methodFrames(0, &codec.ConnectionCloseOk{}))
	must(t, closed())
}

func TestAnythingButAnAckFailsThePublisher(t *testing.T) {
	for want, answer := range map[string][]byte{
		"nacked message 2":              methodFrames(onlyChannel, &codec.BasicNack{DeliveryTag: 2}),
		`routing key "q": 312 NO_ROUTE`: withContent(&codec.BasicReturn{Code: codec.NoRoute, Text: "NO_ROUTE", RoutingKey: "q"}, "x"),
		"404 no exchange":               methodFrames(onlyChannel, &codec.ChannelClose{Code: codec.NotFound, Text: "no exchange"}),
		"4, which was never sent":       methodFrames(onlyChannel, &codec.BasicAck{DeliveryTag: 4}),
		"not asked for":                 methodFrames(onlyChannel, &codec.BasicQosOk{}),
	} {
		b, publisher := publishing(t)
		b.write(append(methodFrames(onlyChannel, &codec.BasicAck{DeliveryTag: 1}), answer...))
		wantError(t, publisher.Settle(), want)
		if confirmed := publisher.Confirmed(); confirmed != 1 {
			t.Errorf("%s: %d are confirmed, want the one before it", want, confirmed)
		}
	}
}

func TestWhatTheProtocolCannotCarryIsRefused(t *testing.T) {
	_, err := NewRoute(codec.BasicPublish{RoutingKey: string(make([]byte, 256))})
	wantError(t, err, "routing key has 256 bytes")
	_, publisher := publishing(t)
	wantError(t, publisher.Publish(Route{}, make([]byte, codec.MinFrameMax), nil), "properties take 4096 bytes")
}
