package amqp10

import (
	"strconv"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

// maxRequests is how many a pair of links may have waiting, and maxRequestSize bounds one.
const maxRequests, maxRequestSize = 8, broker.MaxQueued / 8

// A manager is a pair of links to the management node. It carries out their requests one after another.
type manager struct {
	session *session
	name    string
	// Either is nil while that half is not attached.
	requests *receiver
	replies  *sender
	queued   [][]byte
	busy     bool
}

// joinManager pairs the link with the one of the same name that goes the other way.
func (l *link) joinManager(request *codec.Attach) *codec.Error {
	s := l.session
	m := s.managers[request.Name]
	if paired, _ := request.Properties.Get("paired").Bool(); !paired {
		return codec.Errorf(codec.InvalidField, "Link property 'paired' is not set to boolean value 'true'")
	} else if m != nil && (m.requests != nil && l.receiver != nil || m.replies != nil && l.sender != nil) {
		return codec.Errorf(codec.PreconditionFailed, "the management link pair '%s' has that half already", request.Name)
	} else if m == nil {
		m = &manager{session: s, name: request.Name}
		s.managers[m.name] = m
	}
	if l.manager, l.reply.Properties = m, request.Properties; l.receiver != nil {
		m.requests, l.reply.MaxMessageSize = l.receiver, maxRequestSize
	} else {
		m.replies = l.sender
	}
	return nil
}

func (m *manager) leave(l *link) {
	if l.sender != nil {
		m.replies = nil
	} else {
		for m.requests, m.busy = nil, false; len(m.queued) > 0; {
			m.next()
		}
	}
	if m.requests == nil && m.replies == nil {
		delete(m.session.managers, m.name)
	}
}

func (m *manager) room() int { return maxRequests - len(m.queued) }

func (m *manager) take(request []byte) {
	if m.replies == nil {
		m.session.fail(codec.Errorf(codec.PreconditionFailed, "received transfer on half open management link pair"))
	} else if len(request) > maxRequestSize {
		m.requests.fail(codec.Errorf(codec.MessageSizeExceeded, "a management request may take %d bytes", maxRequestSize))
	} else if c := m.session.conn; c.requested+len(request) > broker.MaxQueued {
		// More would stop the input, and with it the credit that their replies wait for.
		m.requests.fail(codec.Errorf(codec.ResourceLimitExceeded, "a connection's management requests may take %d bytes while they wait", broker.MaxQueued))
	} else {
		m.queued, c.requested = append(m.queued, request), c.requested+len(request)
		c.Client.Input.Queue(len(request))
		m.proceed()
	}
}

func (m *manager) next() (request []byte) {
	in := &m.session.conn.Client.Input
	request, m.queued = m.queued[0], m.queued[1:]
	m.session.conn.requested -= len(request)
	in.Queue(-len(request))
	in.Review()
	return request
}

// proceed begins the next request once its reply could be sent.
func (m *manager) proceed() {
	if m.busy || len(m.queued) == 0 || m.replies == nil || m.replies.credit() == 0 || m.replies.waiting > 0 {
		return
	}
	var sections message.Sections
	if err := sections.Parse(m.next()); err != nil || sections.Validate() != nil {
		m.requests.fail(codec.Errorf(codec.DecodeError, "a management request is not valid AMQP 1.0"))
		return
	}
	properties := sections.PropertyFields()
	r := &request{manager: m, link: m.requests.link, id: properties[message.FieldMessageID]}
	if kind, content := sections.Content(); kind == message.SectionValue {
		r.body = content
	}
	m.busy = true
	m.requests.Resume()
	r.route(string(properties[message.FieldSubject].Data), string(properties[message.FieldTo].Data))
}

// A request is one of HTTP's, carried over AMQP.
type request struct {
	manager  *manager
	link     *link
	id, body amqptype.Value
}

func (r *request) reply(status int, body amqptype.Value) {
	m, c := r.manager, r.manager.session.conn
	out := amqptype.BeginDescribed(nil, message.SectionProperties, amqptype.List).Null().Null().Null().String(strconv.Itoa(status)).Null().Value(r.id).End()
	out = amqptype.BeginDescribed(out, message.SectionApplicationProperties, amqptype.Map).String("http:response").String("1.1").End()
	if m.busy = false; m.replies != nil {
		before := c.Writer.Backlog()
		m.replies.deliver(0, body.Append(amqptype.AppendDescriptor(out, message.SectionValue)), nil)
		c.Client.Output.Replied(c.Writer.Backlog() - before)
	}
	c.Loop.Later(m.proceed)
}

func (r *request) refuse(status int, reason string) {
	r.manager.session.conn.Client.Note("a management request is refused: " + reason)
	r.reply(status, amqptype.Text(amqptype.String, validText(reason)))
}

// statuses lacks the causes that are a 400.
var statuses = map[refusal.Cause]int{
	refusal.ReservedName: 403, refusal.NotFound: 404, refusal.Inequivalent: 409, refusal.NoMajority: 503, refusal.NoRoom: 503,
}

// do carries out a request of the broker's. As on RabbitMQ, a lack of permission ends the session.
func do[T any](r *request, call broker.Request[T], next func(T)) {
	broker.Do(r.link.broker, call, func(result T, err error) {
		switch refused := refusal.Of(err); {
		case err == nil:
			next(result)
		case refused.Cause == refusal.Forbidden:
			r.link.refuse(err)
		case statuses[refused.Cause] != 0:
			r.refuse(statuses[refused.Cause], refused.Reason)
		default:
			r.refuse(400, refused.Reason)
		}
	})
}
