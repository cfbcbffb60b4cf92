package amqp091

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/protocols/transport"
)

// A connectionState only moves down this list.
type connectionState uint8

const (
	awaitingStartOk connectionState = iota
	awaitingTuneOk
	awaitingOpen
	running
	// finishing: the client has closed or gone, and its channels complete what it sent before.
	finishing
	// closing: the broker has sent connection.close. If garbled, it cannot find the answer.
	closing
	garbled
	// parted: the broker has sent connection.close-ok, and the client has yet to hang up.
	parted
	closed
)

// A connection is a transport.Protocol.
type connection struct {
	*transport.Conn
	shard *shard
	state connectionState
	terms

	channels map[uint16]*channel
	last     *channel
	// awaitsOk is set once the client has sent connection.close.
	awaitsOk, hungUp bool
}

// Receive implements transport.Protocol.
func (c *connection) Receive(data []byte) (rest []byte, need int) {
	for midMessage := false; c.state < garbled; midMessage = c.last != nil && c.last.expecting != expectMethod {
		if c.Ahead = c.Waiting && len(data) > 0; !midMessage && (c.Client.Input.Full() || c.Ahead) {
			return data, 0
		}
		frame, size, err := codec.ParseFrame(data, c.frameMax)
		if err != nil {
			c.fail(err, 0)
			c.state = max(c.state, garbled)
			break
		}
		if size > len(data) {
			return data, size
		}
		c.handle(frame, data[:size])
		data = data[size:]
	}
	return nil, 0
}

func (c *connection) handle(frame codec.Frame, encoded []byte) {
	if ch := c.last; ch != nil && ch.number == frame.Channel && frame.Type != codec.FrameHeartbeat {
		ch.receive(frame, encoded)
		return
	}
	var err *codec.Error
	switch ch, id := c.channels[frame.Channel], methodOf(frame); {
	case frame.Type == codec.FrameHeartbeat, c.state == finishing:
	case c.state == closing && id == codec.ConnectionCloseID:
		c.part()
	case c.state == closing && id == codec.ConnectionCloseOkID:
		c.Close()
	case c.state == closing:
	case ch != nil:
		c.last = ch
		ch.receive(frame, encoded)
	case frame.Channel == 0:
		err = c.handleOwn(frame)
	case c.state != running:
		err = codec.Errorf(codec.ChannelError, "channel %d was used before the connection was open", frame.Channel)
	case id == codec.ChannelOpenID:
		err = openChannel(c, frame.Channel)
	case id != codec.ChannelCloseOkID: // it may cross with our own close-ok
		err = codec.Errorf(codec.ChannelError, "expected 'channel.open'")
	}
	if err != nil {
		c.fail(err, methodOf(frame))
	}
}

// methodOf returns 0 for a frame that is no method.
func methodOf(frame codec.Frame) codec.MethodID {
	if frame.Type != codec.FrameMethod {
		return 0
	}
	return codec.PeekMethod(frame.Payload)
}

func (c *connection) handleOwn(frame codec.Frame) *codec.Error {
	if frame.Type != codec.FrameMethod {
		return errNoMethod
	}
	method, err := codec.DecodeMethod(frame.Payload)
	switch {
	case err != nil:
		return err
	case method.ID() == codec.ConnectionCloseID:
		c.awaitsOk = true
		c.finish()
		return nil
	case c.state != running:
		return handshake{c}.receive(method)
	case method.ID() == codec.ConnectionUpdateSecretID:
		return codec.Errorf(codec.NotImplemented, "connection.update-secret: passwords do not expire")
	default:
		return codec.Errorf(codec.ChannelError, "unexpected method in connection state running")
	}
}

func (c *connection) send(channel uint16, method codec.Method) {
	out := c.Writer.Reserve(512)
	before := len(out)
	out = codec.AppendMethod(out, channel, method)
	c.Reply(out, len(out)-before)
}

// Describe implements transport.Protocol.
func (c *connection) Describe(peer *broker.Peer) {
	peer.Protocol, peer.Properties, peer.Heartbeat, peer.FrameMax, peer.SessionMax = broker.AMQP091, c.properties, c.heartbeat, c.frameMax, c.channelMax
}

// Blocked implements transport.Protocol.
func (c *connection) Blocked(reason string) {
	if c.takesBlocked && reason != "" {
		c.send(0, &codec.ConnectionBlocked{Reason: reason})
	} else if c.takesBlocked {
		c.send(0, &codec.ConnectionUnblocked{})
	}
}

// Disconnect implements transport.Protocol.
func (c *connection) Disconnect(why error, hangUp bool) {
	if c.refuse(translate(why), 0); hangUp {
		c.Close()
	}
}

// fail closes the connection with an error, and logs it.
func (c *connection) fail(err *codec.Error, cause codec.MethodID) {
	if c.state < closing {
		c.Client.Warn(err.Error())
		c.refuse(err, cause)
	}
}

func (c *connection) refuse(err *codec.Error, cause codec.MethodID) {
	if c.state < closing {
		c.send(0, &codec.ConnectionClose{Code: err.Code, Text: err.ReplyText(), Cause: cause})
		c.abandon(closing)
	}
}

// TimedOut implements transport.Protocol.
func (c *connection) TimedOut(reason string) { c.fail(codec.Errorf(codec.NotAllowed, "%s", reason), 0) }

// HungUp implements transport.Protocol.
func (c *connection) HungUp() {
	if c.hungUp = true; c.state == running || c.state == finishing {
		c.Linger()
		c.finish()
	} else {
		c.Close()
	}
}

// finish lets each channel complete what it was sent, and then let go of what it holds.
func (c *connection) finish() {
	if c.state == finishing {
		return
	}
	c.state, c.last = finishing, nil
	for _, number := range slices.Sorted(maps.Keys(c.channels)) {
		c.channels[number].Resume()
	}
	c.Client.Finish(func() {
		if c.awaitsOk && c.state == finishing {
			c.part()
		} else {
			c.Close()
		}
	})
}

// part answers the client's connection.close. Some clients take it for a broken connection if the broker hangs up first.
func (c *connection) part() {
	if c.send(0, &codec.ConnectionCloseOk{}); c.hungUp {
		c.Close()
		return
	}
	c.abandon(parted)
}

// abandon lets go of everything at once.
func (c *connection) abandon(state connectionState) {
	c.state = state
	for _, ch := range c.channels {
		ch.dropBacklog()
		ch.forget()
	}
	c.Abandon()
}

// Closed implements transport.Protocol.
func (c *connection) Closed() { c.abandon(closed) }
