package amqp091

import (
	"math"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

type channelState uint8

const (
	channelReady channelState = iota
	// channelWaiting: the broker has yet to answer a method.
	channelWaiting
	// channelClosing: the client has closed it or gone, and the broker has yet to let go.
	channelClosing
	// channelFailed: the broker has sent channel.close, and drops all that comes before the answer.
	channelFailed
	// channelGone: the number is free, and frames that are still in the backlog belong to its next channel.
	channelGone
)

// A channel carries out its frames one after another. While a method waits, later
// frames wait in the backlog, and the connection's other channels go on. It is a broker.Endpoint.
type channel struct {
	conn    *connection
	session *broker.Session
	number  uint16
	state   channelState
	// awaitsOk is set once the client has sent channel.close.
	awaitsOk bool

	backlog   []byte
	backlogAt int
	resume    *loop.Task

	// lastQueue is what the empty name of a queue stands for.
	lastQueue string
	content
}

func openChannel(c *connection, number uint16) *codec.Error {
	if len(c.channels) >= c.channelMax {
		return codec.Errorf(codec.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax)
	}
	ch := &channel{conn: c, number: number, state: channelWaiting}
	ch.session, ch.resume, c.channels[number] = c.Client.NewSession(int(number), ch), c.Loop.NewTask(ch.proceed), ch
	ch.session.Open(func(err error) { ch.answer(codec.ChannelOpenID, false, &codec.ChannelOpenOk{}, err) })
	return nil
}

func (ch *channel) receive(frame codec.Frame, encoded []byte) {
	if ch.holdsFrames() || ch.backlog != nil || ch.state == channelReady && ch.session.MustWait(publishes(frame)) {
		ch.backlog = buffer.Append(ch.backlog, encoded)
		ch.conn.Client.Input.Queue(len(encoded))
		return
	}
	ch.handle(frame)
}

func (ch *channel) holdsFrames() bool {
	return ch.state == channelWaiting || ch.state == channelClosing
}

// publishes reports whether a frame is part of a publish.
func publishes(frame codec.Frame) bool {
	return frame.Type != codec.FrameMethod || codec.PeekMethod(frame.Payload) == codec.BasicPublishID
}

// Resume implements broker.Endpoint.
func (ch *channel) Resume() { ch.resume.Schedule() }

// proceed goes on once a wait is over.
func (ch *channel) proceed() {
	c := ch.conn
	for !ch.holdsFrames() && ch.backlog != nil {
		rest := ch.backlog[ch.backlogAt:]
		frame, size, _ := codec.ParseFrame(rest, math.MaxInt32) // it has been parsed before
		if ch.session.MustYield(publishes(frame)) {
			break
		}
		ch.backlogAt += size
		if c.Client.Input.Queue(-size); ch.state == channelGone {
			c.handle(frame, rest[:size])
		} else {
			ch.handle(frame)
		}
		if ch.backlogAt >= len(ch.backlog) {
			ch.dropBacklog()
		}
	}
	if ch.backlogAt > broker.MaxQueued {
		ch.backlog, ch.backlogAt = ch.backlog[:copy(ch.backlog, ch.backlog[ch.backlogAt:])], 0
	}
	if c.Client.Input.Review(); c.state == finishing && ch.state == channelReady && ch.backlog == nil {
		ch.state = channelClosing
		ch.session.Close()
	}
}

func (ch *channel) dropBacklog() {
	ch.conn.Client.Input.Queue(ch.backlogAt - len(ch.backlog))
	ch.backlog, ch.backlogAt = nil, 0
}

var errNoMethod = codec.Errorf(codec.UnexpectedFrame, "expected method frame, got non method frame instead")

func (ch *channel) handle(frame codec.Frame) {
	var err *codec.Error
	id := methodOf(frame)
	switch {
	case ch.state == channelFailed:
		if id == codec.ChannelCloseID {
			ch.conn.send(ch.number, &codec.ChannelCloseOk{})
		}
		if id == codec.ChannelCloseID || id == codec.ChannelCloseOkID {
			ch.forget()
		}
	case ch.expecting != expectMethod:
		id, err = codec.BasicPublishID, ch.receiveContent(frame)
	case frame.Type != codec.FrameMethod:
		err = errNoMethod
	case id == codec.BasicPublishID:
		err = ch.beginPublish(frame.Payload)
	case id == codec.BasicAckID:
		var ack codec.BasicAck
		if ack, err = codec.ParseAck(frame.Payload); err == nil {
			err = translate(ch.session.Deliveries.Settle(ack.DeliveryTag, ack.Multiple, broker.Accept))
		}
	default:
		var method codec.Method
		if method, err = codec.DecodeMethod(frame.Payload); err == nil {
			err = carryOut(ch, method)
		}
	}
	if err != nil {
		ch.fail(err, id)
	}
}

// speaks reports whether the client still listens on the channel.
func (ch *channel) speaks() bool { return ch.state < channelFailed }

func (ch *channel) send(method codec.Method) {
	if ch.speaks() {
		ch.conn.send(ch.number, method)
	}
}

// answer ends the wait for a method. The reply may be nil.
func (ch *channel) answer(cause codec.MethodID, noWait bool, reply codec.Method, err error) {
	if ch.state = channelReady; err != nil {
		ch.fail(translate(err), cause)
	} else if !noWait && reply != nil {
		ch.send(reply)
	}
	ch.Resume()
}

// Fail implements broker.Endpoint.
func (ch *channel) Fail(err error) { ch.fail(translate(err), 0) }

// fail closes the channel, or its connection, with an error.
func (ch *channel) fail(err *codec.Error, cause codec.MethodID) {
	if err.Code.ClosesConnection() {
		ch.conn.fail(err, cause)
	} else if ch.speaks() {
		ch.session.Publisher.Flush()
		ch.send(&codec.ChannelClose{Code: err.Code, Text: err.ReplyText(), Cause: cause})
		ch.state, ch.expecting = channelFailed, expectMethod
		ch.session.Close()
		ch.Resume()
	}
}

// Closed implements broker.Endpoint.
func (ch *channel) Closed() {
	if ch.state != channelClosing {
		return
	}
	if ch.awaitsOk {
		ch.send(&codec.ChannelCloseOk{})
	}
	ch.forget()
	ch.Resume()
}

func (ch *channel) forget() {
	ch.state, ch.conn.last = channelGone, nil
	delete(ch.conn.channels, ch.number)
}
