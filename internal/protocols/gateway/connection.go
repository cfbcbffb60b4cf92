package gateway

import (
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// closeTimeout is how long a client has to answer connection.close or to hang up after close-ok,
// and how long the last frames of a vanished client may take to be carried out.
const closeTimeout = 2 * time.Second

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

type connection struct {
	gateway *Gateway
	conn    net.Conn
	writer  *socket.Writer
	id      catalog.Connection
	state   connectionState
	// deadline bounds the handshake and the close.
	deadline *loop.Timer

	// A paused handshake waits for a password's check or a place under a limit. It is ahead if more frames have come meanwhile.
	paused, ahead bool
	cancelLogin   func()

	user, vhost, mechanism string
	access
	// places are the quotas that the connection counts towards.
	places []catalog.Quota
	// direct connections come from the HTTP API.
	direct bool
	// home, unless 0, is the node that is to own the queues that a direct connection declares.
	home ident.Node
	// tls is nil without TLS.
	tls                                    *tls.ConnectionState
	properties                             field.Table
	capabilities                           []string
	frameMax, channelMax, heartbeatSeconds int
	// openedAt is in Unix milliseconds.
	openedAt          int64
	bytesIn, bytesOut meter.Counter

	channels map[uint16]*channel
	last     *channel
	// spare, during a turn of the reader, may be the next buffer for the last channel's message.
	spare []byte
	// liveChannels also counts the closed ones that are still letting go.
	liveChannels int
	hasExclusive bool
	awaitsOk     bool
	hungUp       bool

	flow
	holding
	pace
}

func (g *Gateway) open(conn net.Conn, security *tls.ConnectionState) *connection {
	if g.boot == 0 {
		return nil
	}
	g.lastNumber++
	c := &connection{
		gateway: g, conn: conn, id: catalog.Connection{Boot: g.boot, Number: g.lastNumber},
		tls: security, openedAt: g.loop.Now().UnixMilli(), frameMax: g.FrameMax, channels: map[uint16]*channel{},
	}
	c.writer, c.wake = socket.NewWriter(g.loop, conn, c.written), make(chan struct{}, 1)
	c.deadline = g.loop.After(g.HandshakeTimeout, c.timeOut)
	g.connections[c] = struct{}{}
	return c
}

// receive handles frames until they run out or a bound is reached. It returns
// the rest, and the size of the incomplete frame there.
func (c *connection) receive(data []byte) (rest []byte, need int) {
	c.silence = 0
	if c.state == awaitingHeader {
		if len(data) < len(codec.ProtocolHeader) {
			return data, len(codec.ProtocolHeader)
		}
		c.greet(string(data[:len(codec.ProtocolHeader)]))
		data = data[len(codec.ProtocolHeader):]
	}
	for midMessage := false; c.state < garbled; midMessage = c.last != nil && c.last.expecting != expectMethod {
		// What is read of a message takes the same room in its buffer, so the bounds are checked between messages.
		if c.ahead = c.paused && len(data) > 0; !midMessage && (c.gateway.overworked() || c.full()) {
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
	var id codec.MethodID
	if frame.Type == codec.FrameMethod {
		id = codec.PeekMethod(frame.Payload)
	}
	var err *codec.Error
	switch ch := c.channels[frame.Channel]; {
	case frame.Type == codec.FrameHeartbeat, c.state == finishing:
	case c.state == closing:
		switch id {
		case codec.ConnectionCloseID:
			c.part()
		case codec.ConnectionCloseOkID:
			c.close()
		default:
		}
	case ch != nil:
		c.last = ch
		ch.receive(frame, encoded)
	case frame.Channel == 0:
		err = c.handleOwn(frame)
	case c.state != running:
		err = codec.Errorf(codec.ChannelError, "channel %d was used before the connection was open", frame.Channel)
	case id == codec.ChannelOpenID:
		err = c.openChannel(frame.Channel)
	case id != codec.ChannelCloseOkID: // it may cross with our own close-ok
		err = codec.Errorf(codec.ChannelError, "expected 'channel.open'")
	}
	if err != nil {
		c.fail(err, id)
	}
}

func (c *connection) handleOwn(frame codec.Frame) *codec.Error {
	if frame.Type != codec.FrameMethod {
		return codec.Errorf(codec.UnexpectedFrame, "expected method frame, got non method frame instead")
	}
	method, err := codec.DecodeMethod(frame.Payload)
	if err != nil {
		return err
	}
	switch _, closes := method.(*codec.ConnectionClose); {
	case closes:
		c.awaitsOk = true
		c.finish()
		return nil
	case c.state != running:
		return c.shakeHands(method)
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
	c.commitReply(out, len(out)-before)
}

// fail closes the connection with an error, and logs it.
func (c *connection) fail(err *codec.Error, cause codec.MethodID) {
	if c.state < closing {
		c.warn(err.Error())
		c.refuse(err, cause)
	}
}

func (c *connection) refuse(err *codec.Error, cause codec.MethodID) {
	if c.state >= closing {
		return
	}
	if c.state == awaitingHeader {
		c.close()
		return
	}
	c.send(0, &codec.ConnectionClose{Code: err.Code, Text: err.ReplyText(), Cause: cause})
	c.setState(closing)
	c.deadline.Reset(closeTimeout)
	c.abandon()
}

func (c *connection) setState(state connectionState) {
	if c.state == running {
		c.churn(&c.gateway.churn.connectionsClosed)
	}
	if c.state = state; state > running {
		c.leavePlaces()
	}
}

func (c *connection) warn(reason string) {
	c.gateway.Log.Warn("closing a client connection", "client", c.conn.RemoteAddr().String(), "reason", reason)
}

func (c *connection) timeOut() {
	if c.state < running {
		c.fail(codec.Errorf(codec.NotAllowed, "the handshake was not completed within %v", c.gateway.HandshakeTimeout), 0)
	} else {
		c.close()
	}
}

func (c *connection) sortedChannels() []*channel {
	channels := make([]*channel, 0, len(c.channels))
	for _, number := range slices.Sorted(maps.Keys(c.channels)) {
		channels = append(channels, c.channels[number])
	}
	return channels
}

func (c *connection) openChannels() (count int) {
	for _, ch := range c.channels {
		if ch.counted {
			count++
		}
	}
	return count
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
	c.setState(finishing)
	c.last = nil
	c.liveChannels++
	for _, ch := range c.sortedChannels() {
		ch.resume.Schedule()
	}
	c.channelEnded()
}

func (c *connection) channelEnded() {
	if c.liveChannels--; c.liveChannels > 0 || c.state != finishing {
		return
	}
	c.deleteExclusive(func() {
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
	c.setState(parted)
	c.heartbeat.Stop()
	c.deadline.Reset(closeTimeout)
	c.abandon()
}

// abandon lets go of everything at once.
func (c *connection) abandon() {
	for _, ch := range c.sortedChannels() {
		ch.release()
		c.forget(ch)
	}
	c.deleteExclusive(func() {})
	c.unstall()
}

func (c *connection) close() {
	if c.state == closed {
		return
	}
	c.setState(closed)
	c.partial = 0
	if c.abandon(); c.cancelLogin != nil {
		c.cancelLogin()
	}
	c.deadline.Stop()
	c.heartbeat.Stop()
	c.blockCheck.Stop()
	c.writer.Close()
	c.recharge()
	c.countOutput()
	delete(c.gateway.connections, c)
}
