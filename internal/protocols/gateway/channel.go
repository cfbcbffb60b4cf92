package gateway

import (
	"errors"
	"math"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// A channel carries out its frames one after another. While a method waits for
// the catalog or a queue's owner, later frames wait in the backlog, and the
// connection's other channels go on.
type channel struct {
	conn    *connection
	gateway *Gateway
	number  uint16

	method  codec.Method // the one being carried out
	waiting bool
	// caughtUp is set once the method has waited for the catalog, and named if it was given a queue name.
	caughtUp, named bool
	backlog         []byte
	backlogAt       int
	resume          *loop.Task
	yielded         bool
	lastQueue       string
	// A channel is counted from its open-ok until it is released. Its traffic is nil until it has any.
	counted bool
	traffic *meter.Traffic

	publishing
	consuming
	ending
	// tx is nil unless the channel is transactional.
	tx *transaction
}

func (c *connection) openChannel(number uint16) *codec.Error {
	if len(c.channels) >= c.channelMax {
		return codec.Errorf(codec.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax)
	}
	ch := &channel{conn: c, gateway: c.gateway, number: number}
	l := c.gateway.loop
	ch.resume, ch.confirm, ch.replenish = l.NewTask(ch.proceed), l.NewTask(ch.sendConfirms), l.NewTask(ch.grantCredit)
	c.channels[number] = ch
	c.liveChannels++
	quota := userChannels(c.user)
	if ch.method = (&codec.ChannelOpen{}); c.direct || c.gateway.quotas.take(quota) {
		return ch.confirmOpen(nil)
	}
	c.gateway.quotas.await(quota, func() bool { return !ch.released }, then(ch, ch.confirmOpen))
	return nil
}

func (ch *channel) confirmOpen(refusal error) *codec.Error {
	c := ch.conn
	if limit := c.account.Limits[catalog.MaxChannels]; errors.Is(refusal, errReached) {
		return codec.Errorf(codec.NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", c.user, limit)
	} else if refusal != nil {
		return codec.Errorf(codec.NotAllowed, "the channel limit (%d) of user '%s' %v", limit, c.user, refusal)
	}
	ch.counted = true
	c.churn(&c.gateway.churn.channelsOpened)
	return ch.reply(false, &codec.ChannelOpenOk{})
}

func (c *connection) forget(ch *channel) {
	if c.channels[ch.number] == ch {
		delete(c.channels, ch.number)
		c.last = nil
	}
	ch.muted = true
}

func (ch *channel) send(method codec.Method) {
	if !ch.muted {
		ch.conn.send(ch.number, method)
	}
}

func (ch *channel) reply(noWait bool, method codec.Method) *codec.Error {
	if !noWait {
		ch.send(method)
	}
	return nil
}

func (ch *channel) receive(frame codec.Frame, encoded []byte) {
	if ch.waiting || ch.backlog != nil || ch.conn.unread() || len(ch.conn.fanouts) > 0 && ch.mustYield(publishes(frame)) {
		ch.backlog = buffer.Append(ch.backlog, encoded)
		ch.conn.backlogged += len(encoded)
		return
	}
	ch.handle(frame)
}

// proceed goes on once a wait is over.
func (ch *channel) proceed() {
	c := ch.conn
	for !ch.waiting && ch.backlog != nil && !c.unread() {
		rest := ch.backlog[ch.backlogAt:]
		frame, size, _ := codec.ParseFrame(rest, math.MaxInt32) // it has been parsed before
		if ch.mustYield(publishes(frame)) {
			break
		}
		ch.backlogAt += size
		c.backlogged -= size
		if c.channels[ch.number] == ch {
			ch.handle(frame)
		} else {
			c.handle(frame, rest[:size]) // for the next channel of this number
		}
		if ch.backlogAt >= len(ch.backlog) {
			ch.dropBacklog()
		}
	}
	if ch.backlogAt > maxBacklogged {
		ch.backlog, ch.backlogAt = ch.backlog[:copy(ch.backlog, ch.backlog[ch.backlogAt:])], 0
	}
	c.unstall()
	if c.state == finishing && !ch.waiting && ch.backlog == nil {
		ch.release()
	}
	ch.endIfDone()
}

func (ch *channel) dropBacklog() {
	ch.conn.backlogged -= len(ch.backlog) - ch.backlogAt
	ch.backlog, ch.backlogAt = nil, 0
}

func (ch *channel) handle(frame codec.Frame) {
	var id codec.MethodID
	if frame.Type == codec.FrameMethod {
		id = codec.PeekMethod(frame.Payload)
	}
	var err *codec.Error
	switch {
	case ch.released:
		ch.handleWhileFailed(id)
	case ch.expecting != expectMethod:
		id, err = codec.BasicPublishID, ch.receiveContent(frame)
	case frame.Type != codec.FrameMethod:
		err = codec.Errorf(codec.UnexpectedFrame, "expected method frame, got non method frame instead")
	case id == codec.BasicPublishID:
		err = ch.beginPublish(frame.Payload)
	case id == codec.BasicAckID:
		var ack codec.BasicAck
		if ack, err = codec.ParseAck(frame.Payload); err == nil {
			err = ch.settle(ack.DeliveryTag, ack.Multiple, acknowledge)
		}
	default:
		if ch.method, err = codec.DecodeMethod(frame.Payload); err == nil {
			ch.caughtUp, ch.named = false, false
			err = ch.carryOut()
		}
	}
	if err != nil {
		ch.fail(err, id)
	}
}

// carryOut begins the current method. It begins it again whenever the state it rested on has changed.
func (ch *channel) carryOut() *codec.Error {
	ch.gateway.Router.Charge(stepsPerArgumentByte * ch.argumentSize())
	switch m := ch.method.(type) {
	case *codec.ChannelOpen:
		return codec.Errorf(codec.ChannelError, "second 'channel.open' seen")
	case *codec.ChannelClose:
		ch.awaitsOk, ch.waiting = true, true
		ch.release()
		return nil
	case *codec.ChannelFlow:
		if !m.Active {
			return codec.Errorf(codec.NotImplemented, "active=false")
		}
		return ch.reply(false, &codec.ChannelFlowOk{Active: true})
	case *codec.AccessRequest:
		return ch.reply(false, &codec.AccessRequestOk{Ticket: 1})
	case *codec.ExchangeDeclare:
		return ch.declareExchange(m)
	case *codec.ExchangeDelete:
		return ch.deleteExchange(m)
	case *codec.ExchangeBind:
		return ch.bindExchange(m, true)
	case *codec.ExchangeUnbind:
		return ch.bindExchange((*codec.ExchangeBind)(m), false)
	case *codec.QueueDeclare:
		return ch.declareQueue(m)
	case *codec.QueueBind:
		return ch.bindQueue(m, true)
	case *codec.QueueUnbind:
		return ch.bindQueue(&codec.QueueBind{Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey, Arguments: m.Arguments}, false)
	case *codec.QueuePurge:
		return ch.purge(m)
	case *codec.QueueDelete:
		return ch.deleteQueue(m)
	case *codec.BasicQos:
		return ch.setPrefetch(m)
	case *codec.BasicConsume:
		return ch.consume(m)
	case *codec.BasicCancel:
		return ch.cancel(m)
	case *codec.BasicGet:
		return ch.get(m)
	case *codec.BasicReject:
		return ch.settle(m.DeliveryTag, false, refusal(m.Requeue))
	case *codec.BasicNack:
		return ch.settle(m.DeliveryTag, m.Multiple, refusal(m.Requeue))
	case *codec.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *codec.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	case *codec.ConfirmSelect:
		if ch.tx != nil {
			return codec.Errorf(codec.PreconditionFailed, "cannot switch from tx to confirm mode")
		}
		ch.confirms.enable()
		return ch.reply(m.NoWait, &codec.ConfirmSelectOk{})
	case *codec.TxSelect:
		return ch.selectTx()
	case *codec.TxCommit, *codec.TxRollback:
		return ch.endTx(m.ID() == codec.TxCommitID)
	case *codec.BasicCancelOk, *codec.ChannelFlowOk, *codec.ChannelCloseOk:
		return nil // answers that some clients give unasked
	default:
		return codec.Errorf(codec.CommandInvalid, "unexpected method %v on channel %d", m.ID(), ch.number)
	}
}

// then makes the channel wait, and returns the callback that goes on with next.
func then[T any](ch *channel, next func(T) *codec.Error) func(T) {
	ch.waiting = true
	return func(result T) {
		if ch.released {
			return
		}
		ch.waiting = false
		if err := next(result); err != nil {
			ch.fail(err, ch.method.ID())
		}
		ch.resume.Schedule()
	}
}
