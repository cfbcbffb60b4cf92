package amqp10

import (
	"maps"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
)

// incomingWindow limits nothing: the links' credit and the broker's back pressure do that.
const incomingWindow = 1 << 30

// An endState says how far a session or a link has got with its end. It only moves down this list.
type endState uint8

const (
	live endState = iota
	// ending: one side has ended it, and the broker has yet to let go.
	ending
	// ended: the broker has sent its end or detach. Frames that come before the client's are dropped.
	ended
)

// A session is the broker.Endpoint of its channel. Both ends use the same number for it, and the same handle for each link.
type session struct {
	deaf
	conn    *connection
	number  uint16
	channel *broker.Session

	state endState
	// why is nil unless the broker has ended it. ClientEnded says that the client has.
	why         *codec.Error
	clientEnded bool
	// unclosed counts the broker's sessions that have yet to let go: the channel, and the links.
	unclosed int
	// overtaken says that the client has used its number again before that.
	overtaken bool

	handleMax uint32
	links     map[uint32]*link
	last      *link
	// managers are by the name of their links.
	managers map[string]*manager

	// The client may send transfers until nextIncoming has reached windowEnd.
	nextIncoming, windowEnd, remoteOutgoing uint32
	output                                  output
}

func beginSession(c *connection, f *codec.Frame) *codec.Error {
	begin, err := f.Begin()
	if old := c.last; err != nil {
		return err
	} else if old != nil && !old.clientEnded || begin.Remote.Set {
		return codec.Errorf(codec.IllegalState, "channel %d cannot begin a session: it has one, or answers one that was not begun", f.Channel)
	} else if old != nil {
		if old.overtaken = old.state < ended; old.overtaken {
			c.overtaken += old.unclosed
		}
		old.sendEnd()
	}
	if err := c.checkRoom(); err != nil {
		return err
	}
	s := &session{
		conn: c, number: f.Channel, unclosed: 1, handleMax: min(begin.HandleMax, uint32(c.shard.LinkMax-1)), links: map[uint32]*link{}, managers: map[string]*manager{},
		nextIncoming: begin.NextOutgoingID, windowEnd: begin.NextOutgoingID + incomingWindow, remoteOutgoing: begin.OutgoingWindow,
	}
	s.output = output{session: s, window: begin.IncomingWindow}
	s.channel, c.sessions[s.number] = c.Client.NewSession(int(s.number), s), s
	s.channel.Open(c.Wait(func(err error) {
		s.send(codec.Begin{Remote: codec.Some(uint32(s.number)), IncomingWindow: incomingWindow, OutgoingWindow: math.MaxUint32, HandleMax: s.handleMax})
		if err != nil {
			s.fail(&codec.Error{Condition: codec.ResourceLimitExceeded, Description: translate(err).Description})
		}
	}))
	return nil
}

// receive returns an error that ends the connection.
func (s *session) receive(f *codec.Frame, encoded []byte) (err *codec.Error) {
	switch shard := s.conn.shard; {
	case f.Kind == codec.KindEnd:
		if s.clientEnded = true; s.state == ended {
			s.forget()
		}
		s.end(nil)
	case s.state != live:
	case f.Kind == codec.KindTransfer:
		if err = f.Transfer(&shard.transfer); err == nil {
			s.transfer(&shard.transfer, f.Payload)
		}
	case f.Kind == codec.KindDisposition:
		if err = f.Disposition(&shard.disposition); err == nil && shard.disposition.Receives {
			s.output.dispose(&shard.disposition)
		}
	case f.Kind == codec.KindFlow:
		var flow codec.Flow
		if flow, err = f.Flow(); err == nil {
			s.flow(&flow)
		}
	case f.Kind == codec.KindAttach:
		var kept codec.Frame
		_, _ = kept.Parse(slices.Clone(encoded), len(encoded)) // it has been parsed before
		return s.attach(&kept, len(encoded))
	default:
		var detach codec.Detach
		if detach, err = f.Detach(); err == nil && s.find(detach.Handle) != nil {
			s.last.detach(detach.Closed)
		}
	}
	return err
}

// find ends the session if it returns nil.
func (s *session) find(handle uint32) *link {
	if s.last == nil || s.last.handle != handle {
		s.last = s.links[handle]
	}
	if s.last == nil || s.last.clientEnded {
		s.fail(codec.Errorf(codec.UnattachedHandle, "Unattached link handle: %d", handle))
		return nil
	}
	return s.last
}

func (s *session) transfer(t *codec.Transfer, payload []byte) {
	if s.nextIncoming, s.remoteOutgoing = s.nextIncoming+1, max(s.remoteOutgoing, 1)-1; s.windowEnd-s.nextIncoming < incomingWindow/2 {
		s.sendFlow(&codec.Flow{})
	}
	switch l := s.find(t.Handle); {
	case l == nil || l.state != live:
	case l.receiver == nil:
		l.fail(codec.Errorf(codec.IllegalState, "a transfer has come on a link on which the client receives"))
	default:
		l.receiver.transfer(t, payload)
	}
}

func (s *session) flow(flow *codec.Flow) {
	if s.remoteOutgoing = flow.OutgoingWindow; !s.output.follow(flow) {
		s.fail(codec.Errorf(codec.WindowViolation, "next-incoming-id from FLOW (%d) leads next-outgoing-id (%d)", flow.NextIncomingID.N, s.output.nextTransfer))
		return
	} else if !flow.Handle.Set {
		if flow.Echo {
			s.sendFlow(&codec.Flow{})
		}
		return
	}
	switch l := s.find(flow.Handle.N); {
	case l == nil || l.state != live:
	case l.sender != nil:
		l.sender.flow(flow)
	case flow.Echo && l.answered:
		l.receiver.sendFlow()
	}
}

// sendFlow adds the session's state to that of a link, if any.
func (s *session) sendFlow(flow *codec.Flow) {
	flow.NextIncomingID, flow.IncomingWindow, s.windowEnd = codec.Some(s.nextIncoming), incomingWindow, s.nextIncoming+incomingWindow
	flow.NextOutgoingID, flow.OutgoingWindow = s.output.nextTransfer, math.MaxUint32
	s.send(flow)
}

func (s *session) send(p codec.Performative) {
	if s.state < ended {
		s.conn.send(s.number, p)
	}
}

// fail ends the session with an error, and logs it.
func (s *session) fail(why *codec.Error) {
	if s.state == live {
		s.conn.Client.Note("its session is ended: " + why.Error())
		s.end(why)
	}
}

// end has the broker let go. The outcomes of what the client has sent go before the frame that ends the session.
func (s *session) end(why *codec.Error) {
	if s.state != live {
		return
	}
	s.state, s.why, s.output.waiting, s.output.unsettled = ending, why, nil, nil
	for _, l := range s.sortedLinks() {
		if l.state == live && l.sender != nil && l.sender.quorum {
			l.broker.Deliveries.CountFailures()
		}
		l.end(nil)
	}
	s.channel.Close()
}

func (s *session) sortedLinks() []*link {
	links := make([]*link, 0, len(s.links))
	for _, handle := range slices.Sorted(maps.Keys(s.links)) {
		links = append(links, s.links[handle])
	}
	return links
}

// Closed implements broker.Endpoint. Each link calls it too.
func (s *session) Closed() {
	if s.overtaken {
		s.conn.overtaken--
	}
	if s.unclosed--; s.unclosed == 0 {
		s.sendEnd()
	}
}

func (s *session) sendEnd() {
	if s.state == ended {
		return
	} else if s.clientEnded || s.why != nil {
		s.send(codec.End{Error: s.why})
	}
	if s.state = ended; s.clientEnded {
		s.forget()
	}
}

func (s *session) forget() {
	s.conn.last = nil
	delete(s.conn.sessions, s.number)
}

// Resume implements broker.Endpoint.
func (s *session) Resume() { s.conn.GoOn() }

// Fail implements broker.Endpoint.
func (s *session) Fail(err error) { s.fail(translate(err)) }
