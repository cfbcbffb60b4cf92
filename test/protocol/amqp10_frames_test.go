package protocol_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/protocols/transport"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/amqp10client"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/fuzzing"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

type frames = amqp10client.Connection

func (s suite) frames(t *testing.T, options amqp10client.Options) *frames {
	t.Helper()
	c, err := amqp10client.Dial(s.url, options)
	harness.Check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func expectFrame(t *testing.T, c *frames, kind codec.Kind) *codec.Frame {
	t.Helper()
	f, err := c.Expect(kind)
	harness.Check(t, err)
	return f
}

// expectFlow requires that no transfer comes first.
func expectFlow(t *testing.T, c *frames) codec.Flow {
	t.Helper()
	flow, _ := expectFrame(t, c, codec.KindFlow).Flow()
	return flow
}

// expectEnding requires a detach, an end or a close.
func expectEnding(t *testing.T, c *frames, kind codec.Kind, condition codec.Condition) {
	t.Helper()
	why, _ := errors.AsType[*codec.Error](amqp10client.Unexpected(expectFrame(t, c, kind)))
	if why == nil || why.Condition != condition {
		t.Fatalf("'%v' has the error %v, want %s", kind, why, condition)
	}
}

func linkFlow(had, credit uint32) codec.Flow {
	return codec.Flow{Handle: codec.Some(0), DeliveryCount: codec.Some(had), Credit: codec.Some(credit), Echo: true}
}

func (s suite) AMQP10NeedsSASL(t *testing.T) {
	connection := wire.Dial(t, s.url)
	connection.Write([]byte(codec.ProtocolHeader))
	harness.Equal(t, "answer", connection.Remainder(), transport.HeaderSASL)
}

func (s suite) AMQP10SessionWindowHoldsDeliveriesBack(t *testing.T) {
	bodies := client.Large(3, 1000)
	c := s.frames(t, amqp10client.Options{FrameMax: 512, Window: 2})
	harness.Check(t, c.Consumer(0, client.Address(s.queue(t, bodies...)), codec.Unsettled))
	c.Grant(0, 0, 3)
	var payload []byte
	for id, count := uint32(0), 1; int(id) < len(bodies); count++ {
		f, transfer := expectFrame(t, c, codec.KindTransfer), codec.Transfer{}
		if err := f.Transfer(&transfer); err != nil || transfer.ID.Or(id) != id || len(f.Payload) > 512 {
			t.Fatalf("got %+v with %d bytes and %v, want delivery %d", transfer, len(f.Payload), err, id)
		}
		if payload = append(payload, f.Payload...); !transfer.More {
			harness.Equal(t, "whole", bytes.HasSuffix(payload, []byte(bodies[id])), true)
			id, payload = id+1, nil
		}
		if count%2 == 0 {
			// A round trip shows that nothing more has been sent.
			harness.Check(t, client.Failure(c.Publisher(uint32(count), "/exchanges/amq.direct", codec.Settled)))
			c.Flow(codec.Flow{})
		}
	}
}

func (s suite) AMQP10CreditCanBeTakenBack(t *testing.T) {
	queue, channel, c := s.queue(t), s.open(t), s.frames(t, amqp10client.Options{})
	harness.Check(t, c.Consumer(0, client.Address(queue), codec.Unsettled))
	c.Flow(linkFlow(0, 100))
	harness.Equal(t, "credit", expectFlow(t, c).Credit.N, 100)
	c.Flow(linkFlow(0, 0))
	harness.Equal(t, "credit", expectFlow(t, c).Credit.N, 0)
	channel.Send("", queue, "a", "b", "c")
	c.Flow(linkFlow(0, 0))
	harness.Equal(t, "available", expectFlow(t, c).Available.N, 3)

	c.Grant(0, 0, 3)
	for range 3 {
		expectFrame(t, c, codec.KindTransfer)
	}
	c.Settle(1, 1000, codec.Accepted)
	c.Send(codec.Detach{Closed: true})
	expectFrame(t, c, codec.KindDetach)
	channel.AwaitReady(queue, 1)
	channel.ExpectContents(queue, "a")
}

func (d departures) AMQP10IdleConnectionsGetHeartbeats(t *testing.T) {
	c := d.broker.frames(t, amqp10client.Options{IdleTimeout: 200})
	harness.Check(t, c.Flush())
	beats := make([]byte, 2*codec.HeaderSize)
	harness.Check(t, client.Failure(io.ReadFull(c, beats)))
	harness.Equal(t, "frames", string(beats), string(bytes.Repeat(codec.Heartbeat, 2)))
}

func (d departures) AMQP10AnAbortedDeliveryLeavesNothing(t *testing.T) {
	queue, c := d.broker.queue(t), d.broker.frames(t, amqp10client.Options{})
	harness.Check(t, client.Failure(c.Publisher(0, client.Address(queue), codec.Unsettled)))
	c.Transfer(0, false, true, amqp10client.Message(true, []byte("aborted")))
	c.Raw(fuzzing.Unhex(t, "00000018 02000000 005314 c00b0a 43 4040404040404040 41"))
	c.Transfer(0, false, false, amqp10client.Message(true, []byte("whole")))
	expectFrame(t, c, codec.KindDisposition)
	d.broker.open(t).ExpectContents(queue, "whole")
}

// A client may use a handle or a channel again as soon as it has sent its own detach or end.
func (d departures) AMQP10NumbersAreFreeAtOnce(t *testing.T) {
	queue, c := d.broker.queue(t), d.broker.frames(t, amqp10client.Options{})
	harness.Check(t, c.Consumer(0, client.Address(queue), codec.Unsettled))
	c.Send(codec.Detach{Closed: true})
	c.Send(&codec.Attach{Name: "again", Receives: true, Source: &codec.Terminus{Address: []byte(client.Address(queue))}})
	expectFrame(t, c, codec.KindDetach)
	expectFrame(t, c, codec.KindAttach)
	c.Send(codec.End{})
	c.Send(codec.Begin{IncomingWindow: 10, HandleMax: 10})
	expectFrame(t, c, codec.KindEnd)
	expectFrame(t, c, codec.KindBegin)
	harness.Check(t, c.Consumer(0, client.Address(queue), codec.Unsettled))
}

func (d departures) AMQP10BadInputGetsItsCondition(t *testing.T) {
	queue, valid := d.broker.queue(t), amqp10client.Message(false, []byte("body"))
	raw := func(hex string) func(*frames) { return func(c *frames) { c.Raw(fuzzing.Unhex(t, hex)) } }
	send := func(p codec.Performative) func(*frames) { return func(c *frames) { c.Send(p) } }
	publish := func(payload []byte) func(*frames) { return func(c *frames) { c.Transfer(0, false, false, payload) } }
	annotated := func(value amqptype.Value) []byte {
		return append(amqptype.BeginDescribed(nil, message.SectionAnnotations, amqptype.Map).Symbol("x-cc").Value(value).End(), valid[7:]...)
	}
	for name, c := range map[string]struct {
		provoke   func(*frames)
		ending    codec.Kind
		condition codec.Condition
	}{
		"huge frame":        {raw("7fffffff 02000000"), codec.KindClose, codec.FramingError},
		"short frame":       {raw("00000004 02000000"), codec.KindClose, codec.FramingError},
		"no performative":   {raw("00000009 02000000 40"), codec.KindClose, codec.DecodeError},
		"unknown type":      {raw("0000000c 02000000 005313 ff"), codec.KindClose, codec.DecodeError},
		"missing field":     {raw("0000000c 02000000 005313 45"), codec.KindClose, codec.DecodeError},
		"no session":        {raw("0000000c 02000005 005317 45"), codec.KindClose, codec.IllegalState},
		"high channel":      {raw("0000000c 0200ffff 005317 45"), codec.KindClose, codec.FramingError},
		"second open":       {send(codec.Open{}), codec.KindClose, codec.IllegalState},
		"second begin":      {send(codec.Begin{}), codec.KindClose, codec.IllegalState},
		"high handle":       {send(&codec.Attach{Handle: math.MaxUint32}), codec.KindClose, codec.FramingError},
		"handle in use":     {send(&codec.Attach{}), codec.KindEnd, codec.HandleInUse},
		"unknown handle":    {send(codec.Detach{Handle: 9}), codec.KindEnd, codec.UnattachedHandle},
		"ahead of the rest": {send(&codec.Flow{NextIncomingID: codec.Some(5)}), codec.KindEnd, codec.WindowViolation},
		"unknown outcome":   {func(c *frames) { c.Settle(0, 0, 0x34) }, codec.KindEnd, codec.InvalidField},
		"no sections":       {publish([]byte("text")), codec.KindDetach, codec.DecodeError},
		"no body":           {publish(valid[:7]), codec.KindDetach, codec.DecodeError},
		"cut body":          {publish(valid[:len(valid)-1]), codec.KindDetach, codec.DecodeError},
		"header last":       {publish(append(valid[:len(valid):len(valid)], valid[:7]...)), codec.KindDetach, codec.DecodeError},
		"cut annotation":    {publish(annotated(amqptype.Value{Code: amqptype.List, Count: 2, Data: []byte{0x40}})), codec.KindDetach, codec.DecodeError},
		"wrong mode":        {func(c *frames) { c.Transfer(0, true, false, valid) }, codec.KindDetach, codec.InvalidField},
		"no credit": {func(c *frames) {
			c.Send(&codec.Attach{Name: "slow", Handle: 1, Target: &codec.Terminus{Dynamic: true}})
			c.Transfer(1, false, false, valid)
			expectFrame(t, c, codec.KindAttach)
		}, codec.KindDetach, codec.TransferLimitExceeded},
		"too large": {func(c *frames) {
			for range 170 {
				c.Transfer(0, false, true, make([]byte, 100_000))
			}
		}, codec.KindDetach, codec.MessageSizeExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			connection := d.broker.frames(t, amqp10client.Options{})
			harness.Check(t, client.Failure(connection.Publisher(0, client.Address(queue), codec.Unsettled)))
			c.provoke(connection)
			expectEnding(t, connection, c.ending, c.condition)
		})
	}
	d.broker.open(t).ExpectContents(queue)
}

func (d departures) AMQP10AClosedWindowKeepsOneLargeMessageBack(t *testing.T) {
	s := d.broker
	stream := s.queueWith(t, table{"x-queue-type": "stream"})
	c := s.frames(t, amqp10client.Options{Window: 1})
	const links = 5
	for handle := range uint32(links) {
		harness.Check(t, c.Consumer(handle, client.Address(stream), codec.Unsettled))
		c.Grant(handle, 0, 1)
	}
	harness.Check(t, c.Flush())
	s.open(t).Send("", stream, client.Large(1, 1<<20)...)
	expectFrame(t, c, codec.KindTransfer)
	// A link that has been dealt the message answers an echo only after it. The others answer now.
	c.Window = 0
	for handle := range uint32(links) {
		c.Flow(codec.Flow{Handle: codec.Some(handle), DeliveryCount: codec.Some(0), Credit: codec.Some(1), Echo: true})
	}
	for range links - 1 {
		harness.Equal(t, "deliveries", expectFlow(t, c).DeliveryCount.N, 0)
	}
	c.Window = math.MaxInt32
	c.Flow(codec.Flow{})
	for whole := 0; whole < links; {
		var transfer codec.Transfer
		if _ = expectFrame(t, c, codec.KindTransfer).Transfer(&transfer); !transfer.More {
			whole++
		}
	}
}

func (d departures) AMQP10AttachesAreBounded(t *testing.T) {
	c := d.broker.frames(t, amqp10client.Options{})
	c.Send(&codec.Attach{Name: "link", Target: &codec.Terminus{Capabilities: make([]string, 33)}})
	expectEnding(t, c, codec.KindClose, codec.DecodeError)

	c = d.broker.frames(t, amqp10client.Options{})
	var err error
	for handle := uint32(0); err == nil; handle++ {
		_, err = c.Attach(&codec.Attach{Name: strings.Repeat("x", 100_000), Handle: handle, Target: &codec.Terminus{}})
	}
	harness.Match(t, "reason", err.Error(), "amqp:resource-limit-exceeded: the attach frames…")
}

func (d departures) AMQP10ManagementRequestsThatWaitAreBounded(t *testing.T) {
	c := d.broker.frames(t, amqp10client.Options{})
	node, paired := &codec.Terminus{Address: []byte("/management")}, amqptype.Begin(nil, amqptype.Map).Symbol("paired").Bool(true).Built()
	for handle := range uint32(4) {
		harness.Check(t, client.Failure(c.Attach(&codec.Attach{
			Name: fmt.Sprint(handle / 2), Handle: handle, Receives: handle%2 == 1, SettleMode: codec.Settled, Source: node, Target: node, Properties: paired,
		})))
	}
	for i := range uint32(9) {
		c.Transfer(i%2*2, true, false, amqp10client.Message(false, make([]byte, 120_000)))
	}
	expectEnding(t, c, codec.KindDetach, codec.ResourceLimitExceeded)
}

func (d departures) AMQP10ADynamicNodeGoesWithALinkThatDidNotWaitForIt(t *testing.T) {
	node := harness.StartNode(t)
	c := suite{url: node.URL()}.frames(t, amqp10client.Options{})
	c.Send(&codec.Attach{Name: "brief", Receives: true, Source: &codec.Terminus{Dynamic: true}})
	c.Send(codec.Detach{Closed: true})
	expectFrame(t, c, codec.KindAttach)
	expectFrame(t, c, codec.KindDetach)
	harness.Equal(t, "queues", len(node.Queues()), 0)
}
