package amqp091

import (
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// closeTimeout is how long a client has to answer connection.close or to hang up after close-ok,
// and how long the last frames of a vanished client may take to be carried out.
const closeTimeout = 2 * time.Second

// A connectionState only moves down this list.
type connectionState uint8

const (
	awaitingHeader connectionState = iota
	awaitingStartOk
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

// A connection is a broker.Transport.
type connection struct {
	shard  *shard
	client *broker.Client
	conn   net.Conn
	// tls is nil without TLS.
	tls    *tls.ConnectionState
	writer *socket.Writer
	state  connectionState
	// deadline bounds the handshake and the close.
	deadline *loop.Timer
	// A stopped reader waits for wake.
	stopped bool
	wake    chan struct{}
	// A paused handshake waits for the broker. It is ahead if more frames have come meanwhile.
	paused, ahead bool

	terms
	heartbeats heartbeats

	channels map[uint16]*channel
	last     *channel
	// awaitsOk is set once the client has sent connection.close.
	awaitsOk, hungUp bool
}

func (c *connection) open() {
	s := c.shard
	if c.client = s.broker.Connect(c); c.client != nil {
		c.writer, c.deadline = socket.NewWriter(s.loop, c.conn, c.written), s.loop.After(s.HandshakeTimeout, c.timeOut)
		s.connections[c] = struct{}{}
	}
}

// receive handles frames until they run out or a bound is reached. It returns
// the rest, and the size of the incomplete frame there.
func (c *connection) receive(data []byte) (rest []byte, need int) {
	c.heartbeats.silence = 0
	if c.state == awaitingHeader {
		if len(data) < len(codec.ProtocolHeader) {
			return data, len(codec.ProtocolHeader)
		}
		handshake{c}.greet(string(data[:len(codec.ProtocolHeader)]))
		data = data[len(codec.ProtocolHeader):]
	}
	for midMessage := false; c.state < garbled; midMessage = c.last != nil && c.last.expecting != expectMethod {
		if c.ahead = c.paused && len(data) > 0; !midMessage && (c.client.Input.Full() || c.ahead && c.state <= running) {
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
		c.close()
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
	out := c.writer.Reserve(512)
	before := len(out)
	out = codec.AppendMethod(out, channel, method)
	c.reply(out, len(out)-before)
}

// reply commits output of some size that is no delivery.
func (c *connection) reply(output []byte, size int) {
	c.writer.Commit(output)
	c.heartbeats.sent = true
	c.client.Output.Replied(size)
}

func (c *connection) written() {
	if c.client.Output.Written(); c.writer.Failed() && c.stopped {
		c.close() // its reader cannot notice
	}
}

// Peer implements broker.Transport.
func (c *connection) Peer() broker.Peer {
	return broker.Peer{
		Local: c.conn.LocalAddr().String(), Remote: c.conn.RemoteAddr().String(), TLS: c.tls, Protocol: "AMQP 0-9-1", Mechanism: c.mechanism,
		Properties: c.properties, Heartbeat: int(c.heartbeats.interval / time.Second), FrameMax: c.frameMax, SessionMax: c.channelMax,
	}
}

// Backlog implements broker.Transport.
func (c *connection) Backlog() int { return c.writer.Backlog() }

// Progress implements broker.Transport.
func (c *connection) Progress() uint64 { return c.writer.Progress() }

// Resume implements broker.Transport.
func (c *connection) Resume() {
	if c.stopped && !c.client.Input.Stopped() && (!c.ahead || c.state > running) {
		c.stopped = false
		c.wake <- struct{}{}
	}
}

// Blocked implements broker.Transport.
func (c *connection) Blocked(reason string) {
	if c.takesBlocked && reason != "" {
		c.send(0, &codec.ConnectionBlocked{Reason: reason})
	} else if c.takesBlocked {
		c.send(0, &codec.ConnectionUnblocked{})
	}
}

// Disconnect implements broker.Transport.
func (c *connection) Disconnect(why error, hangUp bool) {
	if c.refuse(translate(why), 0); hangUp {
		c.close()
	}
}

// fail closes the connection with an error, and logs it.
func (c *connection) fail(err *codec.Error, cause codec.MethodID) {
	if c.state < closing {
		c.client.Warn(err.Error())
		c.refuse(err, cause)
	}
}

func (c *connection) refuse(err *codec.Error, cause codec.MethodID) {
	if c.state == awaitingHeader {
		c.close()
	} else if c.state < closing {
		c.send(0, &codec.ConnectionClose{Code: err.Code, Text: err.ReplyText(), Cause: cause})
		c.abandon(closing)
	}
}

func (c *connection) timeOut() {
	if c.state < running {
		c.fail(codec.Errorf(codec.NotAllowed, "the handshake was not completed within %v", c.shard.HandshakeTimeout), 0)
	} else {
		c.close()
	}
}

func (c *connection) disconnected() {
	if c.hungUp = true; c.state == running || c.state == finishing {
		c.deadline.Reset(closeTimeout)
		c.finish()
	} else {
		c.close()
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
	c.client.Finish(func() {
		if c.awaitsOk && c.state == finishing {
			c.part()
		} else {
			c.close()
		}
	})
}

// part answers the client's connection.close. Some clients take it for a broken connection if the broker hangs up first.
func (c *connection) part() {
	if c.send(0, &codec.ConnectionCloseOk{}); c.hungUp {
		c.close()
		return
	}
	c.heartbeats.timer.Stop()
	c.abandon(parted)
}

// abandon lets go of everything at once, and gives the client a little time to end the connection.
func (c *connection) abandon(state connectionState) {
	c.state = state
	c.deadline.Reset(closeTimeout)
	for _, ch := range c.channels {
		ch.dropBacklog()
		ch.forget()
	}
	c.client.Close()
	c.Resume()
}

func (c *connection) close() {
	if c.state == closed {
		return
	}
	c.abandon(closed)
	c.deadline.Stop()
	c.heartbeats.timer.Stop()
	c.writer.Close()
	c.client.Release()
	delete(c.shard.connections, c)
}
