package amqp10

import (
	"fmt"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
)

// A link is what both directions have: the attach and the detach. With its receiver or its sender, it is a broker.Endpoint.
type link struct {
	deaf
	session *session
	handle  uint32
	broker  *broker.Session
	// reply answers the client's attach. It is filled in until the link is answered.
	reply    *codec.Attach
	answered bool
	// While it is asking, the link does not close. So it counts for as long as its request takes memory, and can undo what that makes.
	asking bool
	// size is that of the client's attach, which the reply keeps in memory.
	size int
	// One of these is nil. They are named for the broker's role.
	receiver *receiver
	sender   *sender
	// manager is nil unless the link goes to the management node, or comes from there.
	manager *manager

	state endState
	// why is nil unless the broker has ended the link. ClientEnded says that the client has, and onlyDetached that it did not say closed.
	why                       *codec.Error
	clientEnded, onlyDetached bool
	// overtaken says that the client has used the handle again, before the broker had let go.
	overtaken bool
}

// attach returns an error that ends the connection.
func (s *session) attach(f *codec.Frame, size int) *codec.Error {
	request, err := f.Attach()
	if err != nil {
		return err
	}
	switch old := s.links[request.Handle]; {
	case request.Handle > s.handleMax:
		return codec.Errorf(codec.FramingError, "link handle value (%d) exceeds maximum link handle value (%d)", request.Handle, s.handleMax)
	case old != nil && !old.clientEnded:
		s.fail(codec.Errorf(codec.HandleInUse, "handle %d is in use by link '%s'", request.Handle, old.shortName()))
		return nil
	case old != nil:
		old.overtaken = true
		s.conn.overtaken++
		old.sendDetach()
	}
	s.conn.attached += size
	if err := s.conn.checkRoom(); err != nil {
		return err
	}
	l := &link{session: s, size: size, handle: request.Handle, reply: &codec.Attach{
		Name: request.Name, Handle: request.Handle, Receives: !request.Receives, SettleMode: request.SettleMode, SettlesSecond: request.SettlesSecond,
		Source: request.Source, Target: request.Target,
	}}
	var begin func(*codec.Attach) *codec.Error
	if s.links[l.handle], s.unclosed = l, s.unclosed+1; request.Receives {
		l.sender = &sender{link: l}
		l.broker, begin = s.channel.NewLink(l.sender), l.sender.begin
	} else {
		l.receiver = &receiver{link: l, deliveryCount: request.DeliveryCount}
		l.broker, begin = s.channel.NewLink(l.receiver), l.receiver.begin
	}
	switch {
	case request.Target != nil && request.Target.Coordinator:
		l.fail(codec.Errorf(codec.NotImplemented, "Transactions not supported"))
	case request.Resumes:
		l.fail(codec.Errorf(codec.NotImplemented, "Link recovery not supported"))
	default:
		if err := begin(request); err != nil {
			l.fail(err)
		}
	}
	return nil
}

func (l *link) shortName() string { return fmt.Sprintf("%.200s", l.reply.Name) }

// ask has the link's attach wait for a request. The session's other links go on meanwhile.
func ask[T any](l *link, request broker.Request[T], next func(T)) {
	l.asking = true
	broker.Do(l.broker, request, func(result T, err error) {
		if l.asking = false; l.state != live {
			l.broker.Close()
		} else if err != nil {
			l.refuse(err)
		} else {
			next(result)
		}
	})
}

func (l *link) answer() {
	l.answered = true
	l.session.send(l.reply)
}

// refuse takes one of the broker's errors. As on RabbitMQ, a lack of permission ends the whole session.
func (l *link) refuse(err error) {
	if refusal.Of(err).Cause == refusal.Forbidden {
		l.session.fail(translate(err))
	} else {
		l.fail(translate(err))
	}
}

// fail ends the link with an error, and logs it.
func (l *link) fail(why *codec.Error) {
	if l.state == live {
		l.session.conn.Client.Note("its link '" + l.shortName() + "' is ended: " + why.Error())
		l.end(why)
	}
}

// Fail implements broker.Endpoint.
func (l *link) Fail(err error) {
	why := translate(err)
	if why.Condition == codec.NotFound {
		why.Condition = codec.ResourceDeleted
	}
	l.fail(why)
}

// detach follows the client's.
func (l *link) detach(closed bool) {
	if l.clientEnded, l.onlyDetached = true, !closed && l.why == nil; l.state == ended {
		l.forget()
	}
	l.end(nil)
}

// end has the broker let go. The outcomes of what the client has sent go before the detach.
func (l *link) end(why *codec.Error) {
	if l.state != live {
		return
	}
	if l.state, l.why = ending, why; l.sender != nil {
		l.session.output.drop(l.sender)
	}
	if l.manager != nil {
		l.manager.leave(l)
	}
	if !l.asking {
		l.broker.Close()
	}
}

// Closed implements broker.Endpoint.
func (l *link) Closed() {
	l.sendDetach()
	c := l.session.conn
	if c.attached, l.reply = c.attached-l.size, (&codec.Attach{Name: l.shortName()}); l.overtaken {
		c.overtaken--
	}
	l.session.Closed()
}

// sendDetach refuses a link that has not been answered, by an attach without termini. Some clients notice only if both are missing.
func (l *link) sendDetach() {
	if l.state == ended {
		return
	}
	if l.clientEnded || l.why != nil {
		if !l.answered {
			l.reply.Source, l.reply.Target = nil, nil
			l.answer()
		}
		l.session.send(codec.Detach{Handle: l.handle, Closed: !l.onlyDetached, Error: l.why})
	}
	if l.state = ended; l.clientEnded {
		l.forget()
	}
}

func (l *link) forget() {
	l.session.last = nil
	delete(l.session.links, l.handle)
}
