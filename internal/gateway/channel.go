package gateway

import (
	"errors"
	"math"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/buffer"
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/loop"
	"github.com/warrenmq/warren/internal/meter"
)

// A channel carries out its frames one after another. While a method waits for
// the catalog or a queue's owner, later frames wait in the backlog, and the
// connection's other channels go on.
type channel struct {
	conn    *connection
	gateway *Gateway
	number  uint16

	method  amqp.Method // the one being carried out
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

func (c *connection) openChannel(number uint16) *amqp.Error {
	if len(c.channels) >= c.channelMax {
		return amqp.Errorf(amqp.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax)
	}
	ch := &channel{conn: c, gateway: c.gateway, number: number}
	l := c.gateway.loop
	ch.resume, ch.confirm, ch.replenish = l.NewTask(ch.proceed), l.NewTask(ch.sendConfirms), l.NewTask(ch.grantCredit)
	c.channels[number] = ch
	c.liveChannels++
	quota := userChannels(c.user)
	if ch.method = (&amqp.ChannelOpen{}); c.direct || c.gateway.quotas.take(quota) {
		return ch.confirmOpen(nil)
	}
	c.gateway.quotas.await(quota, func() bool { return !ch.released }, then(ch, ch.confirmOpen))
	return nil
}

func (ch *channel) confirmOpen(refusal error) *amqp.Error {
	c := ch.conn
	if limit := c.account.Limits[catalog.MaxChannels]; errors.Is(refusal, errReached) {
		return amqp.Errorf(amqp.NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", c.user, limit)
	} else if refusal != nil {
		return amqp.Errorf(amqp.NotAllowed, "the channel limit (%d) of user '%s' %v", limit, c.user, refusal)
	}
	ch.counted = true
	c.churn(&c.gateway.churn.channelsOpened)
	return ch.reply(false, &amqp.ChannelOpenOk{})
}

func (c *connection) forget(ch *channel) {
	if c.channels[ch.number] == ch {
		delete(c.channels, ch.number)
		c.last = nil
	}
	ch.muted = true
}

func (ch *channel) send(method amqp.Method) {
	if !ch.muted {
		ch.conn.send(ch.number, method)
	}
}

func (ch *channel) reply(noWait bool, method amqp.Method) *amqp.Error {
	if !noWait {
		ch.send(method)
	}
	return nil
}

func (ch *channel) receive(frame amqp.Frame, encoded []byte) {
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
		frame, size, _ := amqp.ParseFrame(rest, math.MaxInt32) // it has been parsed before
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

func (ch *channel) handle(frame amqp.Frame) {
	var id amqp.MethodID
	if frame.Type == amqp.FrameMethod {
		id = amqp.PeekMethod(frame.Payload)
	}
	var err *amqp.Error
	switch {
	case ch.released:
		ch.handleWhileFailed(id)
	case ch.expecting != expectMethod:
		id, err = amqp.BasicPublishID, ch.receiveContent(frame)
	case frame.Type != amqp.FrameMethod:
		err = amqp.Errorf(amqp.UnexpectedFrame, "expected method frame, got non method frame instead")
	case id == amqp.BasicPublishID:
		err = ch.beginPublish(frame.Payload)
	case id == amqp.BasicAckID:
		var ack amqp.BasicAck
		if ack, err = amqp.ParseAck(frame.Payload); err == nil {
			err = ch.settle(ack.DeliveryTag, ack.Multiple, acknowledge)
		}
	default:
		if ch.method, err = amqp.DecodeMethod(frame.Payload); err == nil {
			ch.caughtUp, ch.named = false, false
			err = ch.carryOut()
		}
	}
	if err != nil {
		ch.fail(err, id)
	}
}

// carryOut begins the current method. It begins it again whenever the state it rested on has changed.
func (ch *channel) carryOut() *amqp.Error {
	ch.gateway.Router.Charge(stepsPerArgumentByte * ch.argumentSize())
	switch m := ch.method.(type) {
	case *amqp.ChannelOpen:
		return amqp.Errorf(amqp.ChannelError, "second 'channel.open' seen")
	case *amqp.ChannelClose:
		ch.awaitsOk, ch.waiting = true, true
		ch.release()
		return nil
	case *amqp.ChannelFlow:
		if !m.Active {
			return amqp.Errorf(amqp.NotImplemented, "active=false")
		}
		return ch.reply(false, &amqp.ChannelFlowOk{Active: true})
	case *amqp.AccessRequest:
		return ch.reply(false, &amqp.AccessRequestOk{Ticket: 1})
	case *amqp.ExchangeDeclare:
		return ch.declareExchange(m)
	case *amqp.ExchangeDelete:
		return ch.deleteExchange(m)
	case *amqp.ExchangeBind:
		return ch.bindExchange(m, true)
	case *amqp.ExchangeUnbind:
		return ch.bindExchange((*amqp.ExchangeBind)(m), false)
	case *amqp.QueueDeclare:
		return ch.declareQueue(m)
	case *amqp.QueueBind:
		return ch.bindQueue(m, true)
	case *amqp.QueueUnbind:
		return ch.bindQueue(&amqp.QueueBind{Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey, Arguments: m.Arguments}, false)
	case *amqp.QueuePurge:
		return ch.purge(m)
	case *amqp.QueueDelete:
		return ch.deleteQueue(m)
	case *amqp.BasicQos:
		return ch.setPrefetch(m)
	case *amqp.BasicConsume:
		return ch.consume(m)
	case *amqp.BasicCancel:
		return ch.cancel(m)
	case *amqp.BasicGet:
		return ch.get(m)
	case *amqp.BasicReject:
		return ch.settle(m.DeliveryTag, false, refusal(m.Requeue))
	case *amqp.BasicNack:
		return ch.settle(m.DeliveryTag, m.Multiple, refusal(m.Requeue))
	case *amqp.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *amqp.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	case *amqp.ConfirmSelect:
		if ch.tx != nil {
			return amqp.Errorf(amqp.PreconditionFailed, "cannot switch from tx to confirm mode")
		}
		ch.confirms.enable()
		return ch.reply(m.NoWait, &amqp.ConfirmSelectOk{})
	case *amqp.TxSelect:
		return ch.selectTx()
	case *amqp.TxCommit, *amqp.TxRollback:
		return ch.endTx(m.ID() == amqp.TxCommitID)
	case *amqp.BasicCancelOk, *amqp.ChannelFlowOk, *amqp.ChannelCloseOk:
		return nil // answers that some clients give unasked
	default:
		return amqp.Errorf(amqp.CommandInvalid, "unexpected method %v on channel %d", m.ID(), ch.number)
	}
}

// then makes the channel wait, and returns the callback that goes on with next.
func then[T any](ch *channel, next func(T) *amqp.Error) func(T) {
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
