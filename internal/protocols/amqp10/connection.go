package amqp10

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/protocols/transport"
)

// A connectionState only moves down this list.
type connectionState uint8

const (
	awaitingInit connectionState = iota
	awaitingResponse
	awaitingHeader
	awaitingOpen
	running
	// finishing: the client has closed or gone, and its links complete what it sent before.
	finishing
	// closing: the broker has sent its close, and waits for the client's.
	closing
	// closed: nothing more is read.
	closed
)

// A connection is a transport.Protocol.
type connection struct {
	*transport.Conn
	shard *shard
	state connectionState

	mechanism, container string
	properties           field.Table
	// frameMax is the client's.
	frameMax, channelMax int

	sessions map[uint16]*session
	last     *session
	// attached is the size of its links, and requested that of the management requests that wait.
	attached, requested int
	// overtaken counts the links and sessions that have yet to close, and whose numbers are in use again.
	overtaken int
	// awaitsClose is set once the client has sent its own.
	awaitsClose, hungUp bool
}

// Receive implements transport.Protocol.
func (c *connection) Receive(data []byte) (rest []byte, need int) {
	for f := &c.shard.frame; c.state < closed; {
		if c.Ahead = c.Waiting && len(data) > 0 && c.state <= running; c.Ahead || c.Client.Input.Full() {
			return data, 0
		} else if c.state == awaitingHeader {
			if len(data) < len(codec.ProtocolHeader) {
				return data, len(codec.ProtocolHeader)
			}
			handshake{c}.checkHeader(string(data[:len(codec.ProtocolHeader)]))
			data = data[len(codec.ProtocolHeader):]
			continue
		}
		size, err := f.Parse(data, c.shard.FrameMax)
		if err != nil {
			c.fail(err)
			c.state = closed // the next frame cannot be found
			break
		} else if size > len(data) {
			return data, size
		}
		if c.last == nil || c.last.number != f.Channel {
			c.last = c.sessions[f.Channel]
		}
		if c.Ahead = c.last != nil && c.state == running && c.last.channel.MustWait(true); c.Ahead {
			return data, 0
		} else if err := c.handle(f, data[:size]); err != nil {
			c.fail(err)
		}
		data = data[size:]
	}
	return nil, 0
}

func (c *connection) handle(f *codec.Frame, encoded []byte) *codec.Error {
	switch s := c.last; {
	case f.Kind == 0:
	case c.state < running:
		return handshake{c}.receive(f)
	case f.Kind == codec.KindClose && c.state == running:
		c.awaitsClose = true
		c.finish()
	case f.Kind == codec.KindClose && c.state == closing:
		c.Close()
	case c.state > running:
	case f.Kind == codec.KindOpen || f.Kind > codec.KindClose:
		return codec.Errorf(codec.IllegalState, "'%v' is not expected on an open connection", f.Kind)
	case int(f.Channel) > c.channelMax:
		return codec.Errorf(codec.FramingError, "channel number (%d) exceeds maximum channel number (%d)", f.Channel, c.channelMax)
	case f.Kind == codec.KindBegin:
		return beginSession(c, f)
	case s == nil:
		return codec.Errorf(codec.IllegalState, "'%v' is on channel %d, which has no session", f.Kind, f.Channel)
	default:
		return s.receive(f, encoded)
	}
	return nil
}

// checkRoom bounds what the limits on numbers do not.
func (c *connection) checkRoom() *codec.Error {
	const maxAttached, maxOvertaken = 16 << 20, 4096
	if c.attached > maxAttached {
		return codec.Errorf(codec.ResourceLimitExceeded, "the attach frames of a connection's links may take %d bytes", maxAttached)
	} else if c.overtaken > maxOvertaken {
		return codec.Errorf(codec.ResourceLimitExceeded, "more than %d links and sessions are still closing; wait for the answer before you use a number again", maxOvertaken)
	}
	return nil
}

func (c *connection) send(channel uint16, p codec.Performative) {
	if c.state < closing {
		out := c.Writer.Reserve(codec.MinFrameMax)
		before := len(out)
		out = codec.Append(out, channel, p)
		c.Reply(out, len(out)-before)
	}
}

// Describe implements transport.Protocol.
func (c *connection) Describe(peer *broker.Peer) {
	peer.Protocol, peer.Container, peer.Properties = broker.AMQP10, c.container, c.properties
	peer.Heartbeat, peer.FrameMax, peer.SessionMax = c.shard.Heartbeat, c.shard.FrameMax, c.channelMax
}

// Blocked implements transport.Protocol. The client notices only that its links get no credit.
func (*connection) Blocked(string) {}

// Disconnect implements transport.Protocol.
func (c *connection) Disconnect(why error, hangUp bool) {
	err := translate(why)
	if err.Condition == codec.ConnectionForced {
		err.Description = "Connection forced: " + err.Description
	}
	if c.refuse(err); hangUp {
		c.Close()
	}
}

// TimedOut implements transport.Protocol.
func (c *connection) TimedOut(reason string) { c.fail(codec.Errorf(codec.NotAllowed, "%s", reason)) }

// fail closes the connection with an error, and logs it.
func (c *connection) fail(err *codec.Error) {
	if c.state < closing {
		c.Client.Warn(err.Error())
		c.refuse(err)
	}
}

// refuse cannot give a reason before the login has ended. After that, a close must follow an open.
func (c *connection) refuse(err *codec.Error) {
	if c.state < awaitingOpen {
		c.Close()
		return
	} else if c.state == awaitingOpen {
		handshake{c}.sendOpen()
	}
	if c.state < closing {
		c.send(0, codec.Close{Error: err})
		c.abandon(closing)
	}
}

// HungUp implements transport.Protocol.
func (c *connection) HungUp() {
	if c.hungUp = true; c.state == running || c.state == finishing {
		c.Linger()
		c.finish()
	} else {
		c.Close()
	}
}

// finish lets each link complete what it was sent, and then let go of what it holds.
func (c *connection) finish() {
	if c.state == finishing {
		return
	}
	c.state = finishing
	for _, number := range slices.Sorted(maps.Keys(c.sessions)) {
		c.sessions[number].end(nil)
	}
	c.Client.Finish(func() {
		if c.awaitsClose {
			c.send(0, codec.Close{})
		}
		// Some clients take it for a broken connection if the broker hangs up first.
		if c.hungUp || !c.awaitsClose {
			c.Close()
		} else if c.state == finishing {
			c.abandon(closed)
		}
	})
}

// abandon lets go of everything at once.
func (c *connection) abandon(state connectionState) {
	c.state = state
	for _, s := range c.sessions {
		s.end(nil)
	}
	c.Abandon()
}

// Closed implements transport.Protocol.
func (c *connection) Closed() { c.abandon(closed) }
