package stream

import (
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
)

const (
	// closeTimeout is how long a client has to hang up once either side has sent Close, and its last frames to be carried out.
	closeTimeout = 2 * time.Second
	// maxSilence is in half intervals of the heartbeat.
	maxSilence = 5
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
	closed
)

// A connection carries out its frames one after another. It is a broker.Transport.
type connection struct {
	shard  *shard
	client *broker.Client
	// session is nil until the connection is open.
	session *broker.Session
	conn    net.Conn
	// tls is nil without TLS.
	tls    *tls.ConnectionState
	writer *socket.Writer
	state  connectionState
	// deadline bounds the handshake and the close.
	deadline *loop.Timer
	// A stopped reader waits for wake.
	stopped bool
	wake    chan struct{}
	// A waiting connection has a request under way. It is ahead if the next frame cannot be carried out yet.
	waiting, ahead bool

	mechanism  string
	properties field.Table
	// tunedFrameMax becomes frameMax once the connection is open.
	frameMax, tunedFrameMax int
	// deliverVersion is the highest of Deliver that both sides know.
	deliverVersion uint16

	heartbeat      time.Duration
	heartbeatTimer *loop.Timer
	// silence counts the half intervals since the last input, and sent says whether the present one has had output.
	silence int
	sent    bool

	publishers    publishers
	subscriptions subscriptions
	// farewell is the correlation id of the client's Close, if it has sent one.
	farewell *uint32
}

func (c *connection) open() {
	s := c.shard
	if c.client = s.broker.Connect(c); c.client != nil {
		c.writer, c.deadline = socket.NewWriter(s.loop, c.conn, c.written), s.loop.After(s.HandshakeTimeout, c.timeOut)
		c.deliverVersion, c.publishers.conn, c.subscriptions.conn, s.connections[c] = 1, c, c, struct{}{}
	}
}

// receive handles frames until they run out or a bound is reached. It returns the rest, and the size of the incomplete frame there.
// It stops at a Publish that has to be unpacked, and is given that back with its next call.
func (c *connection) receive(data []byte, unpacked *packedPublish) (rest []byte, need int, packed *packedPublish) {
	if c.silence = 0; unpacked != nil && c.state == running {
		c.publishers.publish(unpacked.publisher, unpacked.entries)
	}
	for c.ahead = false; c.state < finishing; {
		if c.ahead = len(data) > 0 && (c.waiting || len(c.publishers.deferred) > 0 || c.state == running && c.session.MustWait(false)); c.ahead || c.client.Input.Full() {
			return data, 0, nil
		}
		size := wire.FrameSize(data)
		if size-wire.SizeLength > c.frameMax {
			c.fail(wire.FrameTooLarge, "a frame of %d bytes is above the limit of %d", size-wire.SizeLength, c.frameMax)
			break
		} else if size > len(data) {
			return data, size, nil
		}
		frame := wire.Parse(data[:size])
		if data = data[size:]; frame.Key != wire.Publish || c.state != running {
			c.handle(&frame)
		} else if packed = c.publishers.receive(&frame); packed != nil {
			return data, 0, packed
		}
	}
	return nil, 0, nil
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

// wait holds the next frames back until the broker calls the function that it returns.
func (c *connection) wait(next func(error)) func(error) {
	c.waiting = true
	return func(err error) {
		c.waiting = false
		next(err)
		c.goOn()
	}
}

// ask has the connection wait for a request.
func ask[T any](c *connection, request broker.Request[T], next func(T, error)) {
	var result T
	done := c.wait(func(err error) { next(result, err) })
	broker.Do(c.session, request, func(answer T, err error) {
		result = answer
		done(err)
	})
}

func (c *connection) goOn() {
	c.ahead = false
	c.Resume()
}

func begin(key wire.Key) wire.Builder { return wire.Begin(nil, key, 1) }

// response begins the answer to a request.
func response(key wire.Key, correlation uint32, code wire.Code) wire.Builder {
	return begin(key | wire.Response).Long(correlation).Code(code)
}

func (c *connection) send(frame wire.Builder) {
	if encoded := frame.End(); c.state < closing {
		c.reply(append(c.writer.Reserve(len(encoded)), encoded...), len(encoded))
	}
}

// reply commits output of some size that is no delivery.
func (c *connection) reply(output []byte, size int) {
	c.writer.Commit(output)
	c.sent = true
	c.client.Output.Replied(size)
}

func (c *connection) written() {
	if c.client.Output.Written(); c.writer.Failed() && c.stopped {
		c.close() // its reader cannot notice
	}
}

func (c *connection) beat() {
	// A client that the broker does not read is not silent, unless that is its own doing.
	if !c.stopped || c.client.Output.Unread() {
		c.silence++
	}
	if c.silence > maxSilence {
		c.client.Warn("missed heartbeats from client, timeout: " + c.heartbeat.String())
		c.close()
		return
	}
	if !c.sent && c.writer.Backlog() == 0 {
		c.send(begin(wire.Heartbeat))
	}
	c.sent = false
	c.heartbeatTimer.Reset(c.heartbeat / 2)
}

// Peer implements broker.Transport.
func (c *connection) Peer() broker.Peer {
	return broker.Peer{
		Local: c.conn.LocalAddr().String(), Remote: c.conn.RemoteAddr().String(), TLS: c.tls, Protocol: broker.StreamProtocol, Mechanism: c.mechanism,
		Properties: c.properties, Heartbeat: int(c.heartbeat / time.Second), FrameMax: c.frameMax,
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

// Blocked implements broker.Transport. The protocol has no way to say so.
func (c *connection) Blocked(string) {}

// Disconnect implements broker.Transport. It always hangs up, since clients take only that as the sign to connect again.
func (c *connection) Disconnect(why error, _ bool) {
	c.refuse(wire.OK, why.Error())
	c.close()
}

// fail closes the connection with an error, and logs it.
func (c *connection) fail(code wire.Code, format string, values ...any) {
	if reason := fmt.Sprintf(format, values...); c.state < closing {
		c.client.Warn(reason)
		c.refuse(code, reason)
	}
}

func (c *connection) refuse(code wire.Code, reason string) {
	const correlation = 1 // the answer is not read
	c.send(begin(wire.Close).Long(correlation).Code(code).Text(reason))
	c.abandon()
}

func (c *connection) timeOut() {
	if c.state < running {
		c.fail(wire.PreconditionFailed, "the handshake was not completed within %v", c.shard.HandshakeTimeout)
	} else {
		c.close()
	}
}

// finish completes what the client has published, and then answers its Close. Without one, it has hung up.
func (c *connection) finish() {
	if c.state > running || c.session == nil && c.farewell == nil {
		c.close()
		return
	}
	c.state = finishing
	c.deadline.Reset(closeTimeout)
	if c.session != nil {
		c.session.Close()
	}
	c.client.Finish(func() {
		if c.farewell == nil {
			c.close()
			return
		}
		c.send(response(wire.Close, *c.farewell, wire.OK))
		c.abandon()
	})
}

// abandon lets go of everything at once, and gives the client a little time to end the connection.
func (c *connection) abandon() {
	if c.state < closing {
		c.state = closing
		c.deadline.Reset(closeTimeout)
		c.heartbeatTimer.Stop()
		c.subscriptions.timer.Stop()
		c.client.Close()
		c.Resume()
	}
}

func (c *connection) close() {
	if c.state == closed {
		return
	}
	c.abandon()
	c.state = closed
	c.deadline.Stop()
	c.writer.Close()
	c.client.Release()
	delete(c.shard.connections, c)
}
