package stream

import (
	"fmt"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/internal/protocols/transport"
)

// A connectionState only moves down this list.
type connectionState uint8

const (
	awaitingProperties connectionState = iota
	awaitingLogin
	awaitingTune
	awaitingOpen
	running
	// finishing: the client has closed or gone, and what it has published is completed.
	finishing
	// closing: either side has sent Close, and nothing more is read.
	closing
)

// A connection carries out its frames one after another. It is a transport.Protocol.
type connection struct {
	*transport.Conn
	shard *shard
	state connectionState
	// session is nil until the connection is open.
	session *broker.Session
	// packed is nil unless a Publish is being unpacked off the loop.
	packed *packedPublish

	properties field.Table
	// tunedFrameMax becomes frameMax once the connection is open.
	frameMax, tunedFrameMax int
	// deliverVersion is the highest of Deliver that both sides know.
	deliverVersion uint16
	// heartbeat is in seconds.
	heartbeat int

	publishers    publishers
	subscriptions subscriptions
	// farewell is the correlation id of the client's Close, if it has sent one.
	farewell *uint32
}

// Receive implements transport.Protocol.
func (c *connection) Receive(data []byte) (rest []byte, need int) {
	if c.packed != nil && c.state == running {
		c.publishers.publish(c.packed.publisher, c.packed.entries)
	}
	for c.packed, c.Ahead = nil, false; c.state < finishing; {
		if c.Ahead = len(data) > 0 && (c.Waiting || len(c.publishers.deferred) > 0 || c.state == running && c.session.MustWait(false)); c.Ahead || c.Client.Input.Full() {
			return data, 0
		}
		size := wire.FrameSize(data)
		if size-wire.SizeLength > c.frameMax {
			c.fail(wire.FrameTooLarge, "a frame of %d bytes is above the limit of %d", size-wire.SizeLength, c.frameMax)
			break
		} else if size > len(data) {
			return data, size
		}
		frame := wire.Parse(data[:size])
		if data = data[size:]; frame.Key != wire.Publish || c.state != running {
			c.handle(&frame)
		} else if c.packed = c.publishers.receive(&frame); c.packed != nil {
			c.Aside = c.unpack
			return data, 0
		}
	}
	return nil, 0
}

// unpack runs off the loop.
func (c *connection) unpack() (done func()) {
	c.shard.unpacking <- struct{}{}
	c.packed.unpack(c.Broker.MaxMessageSize)
	return func() { <-c.shard.unpacking }
}

func (c *connection) handle(f *wire.Frame) {
	switch {
	case f.Version != 1:
		c.fail(wire.UnknownFrame, "version %d of command %d is unknown", f.Version, f.Key)
	case f.Key == wire.Heartbeat:
	case f.Key == wire.Close:
		c.farewell = new(f.Long())
		c.finish()
	case c.state < running:
		handshake{c}.receive(f)
	case commands[f.Key] != nil:
		commands[f.Key](c, f)
	default:
		c.fail(wire.UnknownFrame, "command %d is unknown, or comes out of turn", f.Key)
	}
}

// whole reports whether all that has been read of a frame was there, and otherwise closes the connection.
func (c *connection) whole(f *wire.Frame) bool {
	if f.Err != nil {
		c.fail(wire.UnknownFrame, "command %d is cut short", f.Key)
	}
	return f.Err == nil
}

// ask has the connection wait for a request.
func ask[T any](c *connection, request broker.Request[T], next func(T, error)) {
	var result T
	done := c.Wait(func(err error) { next(result, err) })
	broker.Do(c.session, request, func(answer T, err error) {
		result = answer
		done(err)
	})
}

func begin(key wire.Key) wire.Builder { return wire.Begin(nil, key, 1) }

// response begins the answer to a request.
func response(key wire.Key, correlation uint32, code wire.Code) wire.Builder {
	return begin(key | wire.Response).Long(correlation).Code(code)
}

func (c *connection) send(frame wire.Builder) {
	if encoded := frame.End(); c.state < closing {
		c.Send(encoded)
	}
}

// Describe implements transport.Protocol.
func (c *connection) Describe(peer *broker.Peer) {
	peer.Protocol, peer.Properties, peer.Heartbeat, peer.FrameMax = broker.StreamProtocol, c.properties, c.heartbeat, c.frameMax
}

// Blocked implements transport.Protocol. The protocol has no way to say so.
func (c *connection) Blocked(string) {}

// Disconnect implements transport.Protocol. It always hangs up, since clients take only that as the sign to connect again.
func (c *connection) Disconnect(why error, _ bool) {
	c.refuse(wire.OK, why.Error())
	c.Close()
}

// fail closes the connection with an error, and logs it.
func (c *connection) fail(code wire.Code, format string, values ...any) {
	if reason := fmt.Sprintf(format, values...); c.state < closing {
		c.Client.Warn(reason)
		c.refuse(code, reason)
	}
}

func (c *connection) refuse(code wire.Code, reason string) {
	const correlation = 1 // the answer is not read
	c.send(begin(wire.Close).Long(correlation).Code(code).Text(reason))
	c.abandon()
}

// TimedOut implements transport.Protocol.
func (c *connection) TimedOut(reason string) { c.fail(wire.PreconditionFailed, "%s", reason) }

// HungUp implements transport.Protocol.
func (c *connection) HungUp() { c.finish() }

// finish completes what the client has published, and then answers its Close. Without one, it has hung up.
func (c *connection) finish() {
	if c.state > running || c.session == nil && c.farewell == nil {
		c.Close()
		return
	}
	c.state = finishing
	c.Linger()
	if c.session != nil {
		c.session.Close()
	}
	c.Client.Finish(func() {
		if c.farewell == nil {
			c.Close()
			return
		}
		c.send(response(wire.Close, *c.farewell, wire.OK))
		c.abandon()
	})
}

// abandon lets go of everything at once.
func (c *connection) abandon() {
	if c.state < closing {
		c.state = closing
		c.subscriptions.timer.Stop()
		c.Abandon()
	}
}

// Closed implements transport.Protocol.
func (c *connection) Closed() { c.abandon() }
