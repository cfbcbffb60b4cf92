// Package amqp10client speaks AMQP 1.0 frame by frame, on one session. It is for tests of input that no library
// would send, and for loads that a library would be too slow for.
package amqp10client

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/url"
	"time"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/protocols/transport"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	patience = 30 * time.Second
	// bufferSize bounds a frame too.
	bufferSize = 256 << 10
)

// Options have defaults for their zeros, except for the IdleTimeout.
type Options struct{ FrameMax, Window, IdleTimeout uint32 }

// A Connection is for one goroutine. What it is given to send goes at the next Flush, or before it waits for a frame.
type Connection struct {
	net.Conn
	// Opened is the broker's.
	Opened codec.Open
	// Window is what the next flow says.
	Window uint32
	// Heartbeats counts those that have come.
	Heartbeats int

	in    *bufio.Reader
	out   []byte
	frame codec.Frame
	// These count transfers, and then deliveries.
	received, sent, nextID uint32
	// windowEnd is the first transfer that the broker has no room for.
	windowEnd uint32
}

// Dial logs in with a URL's user or as guest, and begins a session on channel 0.
func Dial(address string, options Options) (*Connection, error) {
	c, err := LogIn(address)
	if err != nil {
		return nil, err
	}
	c.Window = cmp.Or(options.Window, math.MaxInt32)
	c.Send(codec.Open{Container: "test", FrameMax: cmp.Or(options.FrameMax, bufferSize), ChannelMax: math.MaxUint16, IdleTimeout: options.IdleTimeout})
	c.Send(codec.Begin{IncomingWindow: c.Window, OutgoingWindow: math.MaxInt32, HandleMax: math.MaxUint32})
	f, err := c.Expect(codec.KindOpen)
	if err == nil {
		c.Opened, _ = f.Open() // a test that needs it would notice
		f, err = c.Expect(codec.KindBegin)
	}
	if err == nil {
		begun, _ := f.Begin()
		c.windowEnd = begun.IncomingWindow
	}
	return c, err
}

// LogIn goes as far as the second protocol header.
func LogIn(address string) (*Connection, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	socket, err := net.DialTimeout("tcp", parsed.Host, patience)
	if err != nil {
		return nil, err
	}
	c := &Connection{Conn: socket, in: bufio.NewReaderSize(socket, bufferSize)}
	if parsed.User == nil {
		parsed.User = url.UserPassword("guest", "guest")
	}
	password, _ := parsed.User.Password()
	c.out = codec.Append([]byte(transport.HeaderSASL), 0, codec.Init{Mechanism: "PLAIN", Response: []byte("\x00" + parsed.User.Username() + "\x00" + password)})
	if err := c.expectHeader(transport.HeaderSASL); err != nil {
		return nil, err
	} else if _, err := c.Expect(codec.KindMechanisms); err != nil {
		return nil, err
	} else if f, err := c.Expect(codec.KindOutcome); err != nil {
		return nil, err
	} else if outcome, _ := f.Outcome(); outcome.Refused {
		return nil, errors.Join(errors.New("the login is refused"), c.Close())
	}
	c.Raw([]byte(codec.ProtocolHeader))
	return c, c.expectHeader(codec.ProtocolHeader)
}

func (c *Connection) expectHeader(want string) error {
	got := make([]byte, len(want))
	if err := c.Flush(); err != nil {
		return err
	} else if _, err := io.ReadFull(c.in, got); err != nil || string(got) == want {
		return err
	}
	return fmt.Errorf("the broker's header is %q", got)
}

// Raw adds bytes as they are.
func (c *Connection) Raw(data []byte) { c.out = append(c.out, data...) }

// Send adds a frame.
func (c *Connection) Send(p codec.Performative) { c.out = codec.Append(c.out, 0, p) }

// Unsent is the bytes that wait for a Flush.
func (c *Connection) Unsent() int { return len(c.out) }

// HasWindow reports whether the broker's session has room for another transfer.
func (c *Connection) HasWindow() bool { return c.sent != c.windowEnd }

// Flush sends what has been added.
func (c *Connection) Flush() error {
	err := c.SetDeadline(time.Now().Add(patience))
	if len(c.out) > 0 && err == nil {
		_, err = c.Write(c.out)
	}
	c.out = c.out[:0]
	return err
}

// Next passes over heartbeats. The frame is valid until the next call.
func (c *Connection) Next() (*codec.Frame, error) {
	for need := codec.HeaderSize; ; {
		if c.in.Buffered() < need {
			if err := c.Flush(); err != nil {
				return nil, err
			}
		}
		data, err := c.in.Peek(max(need, c.in.Buffered()))
		if err != nil {
			return nil, err
		}
		size, malformed := c.frame.Parse(data, bufferSize)
		if malformed != nil {
			return nil, malformed
		} else if need = size; size > len(data) {
			continue
		}
		_, _ = c.in.Discard(size) // they are buffered
		switch need = codec.HeaderSize; c.frame.Kind {
		case 0:
			c.Heartbeats++
			continue
		case codec.KindTransfer:
			c.received++
		case codec.KindFlow:
			flow, _ := c.frame.Flow()
			c.windowEnd = flow.NextIncomingID.N + flow.IncomingWindow
		}
		return &c.frame, nil
	}
}

// Expect passes over flows. If the broker ends something in place of that frame, the error is the *codec.Error that it gives.
func (c *Connection) Expect(kind codec.Kind) (*codec.Frame, error) {
	for {
		switch f, err := c.Next(); {
		case err != nil || f.Kind == kind:
			return f, err
		case f.Kind != codec.KindFlow:
			return f, Unexpected(f)
		}
	}
}

// Unexpected returns a frame's own error, or else one that names its kind.
func Unexpected(f *codec.Frame) error {
	var why *codec.Error
	switch f.Kind {
	case codec.KindDetach:
		detach, _ := f.Detach()
		why = detach.Error
	case codec.KindEnd, codec.KindClose:
		end, _ := f.End()
		why = end.Error
	}
	if why == nil {
		return fmt.Errorf("'%v' was not expected", f.Kind)
	}
	return why
}

// Flow adds the session's state to a link's, if any, and sends that.
func (c *Connection) Flow(flow codec.Flow) {
	flow.NextIncomingID, flow.IncomingWindow, flow.NextOutgoingID, flow.OutgoingWindow = codec.Some(c.received), c.Window, c.sent, math.MaxInt32
	c.Send(&flow)
}

// Grant lets a link have some more deliveries than those that it has had.
func (c *Connection) Grant(handle, had, credit uint32) {
	c.Flow(codec.Flow{Handle: codec.Some(handle), DeliveryCount: codec.Some(had), Credit: codec.Some(credit)})
}

// Attach returns the broker's answer, or why it refuses.
func (c *Connection) Attach(attach *codec.Attach) (*codec.Attach, error) {
	attach.Name = cmp.Or(attach.Name, fmt.Sprint("link-", attach.Handle))
	c.Send(attach)
	f, err := c.Expect(codec.KindAttach)
	if err != nil {
		return nil, err
	}
	answer, malformed := f.Attach()
	if malformed != nil {
		return nil, malformed
	} else if attach.Receives && answer.Source == nil || !attach.Receives && answer.Target == nil {
		_, err = c.Expect(codec.KindAttach)
	}
	return answer, err
}

// Publisher attaches a link, and returns its first credit.
func (c *Connection) Publisher(handle uint32, address string, mode codec.SettleMode) (credit uint32, err error) {
	if _, err := c.Attach(&codec.Attach{Handle: handle, SettleMode: mode, Source: &codec.Terminus{}, Target: &codec.Terminus{Address: []byte(address)}}); err != nil {
		return 0, err
	}
	f, err := c.Expect(codec.KindFlow)
	if err != nil {
		return 0, err
	}
	flow, _ := f.Flow() // a malformed one has no credit
	return flow.Credit.N, nil
}

// Consumer attaches a link without credit.
func (c *Connection) Consumer(handle uint32, address string, mode codec.SettleMode) error {
	_, err := c.Attach(&codec.Attach{Handle: handle, Receives: true, SettleMode: mode, Source: &codec.Terminus{Address: []byte(address)}, Target: &codec.Terminus{}})
	return err
}

// Transfer adds one frame of a delivery, and returns its id.
func (c *Connection) Transfer(handle uint32, settled, more bool, payload []byte) (id uint32) {
	id, c.sent = c.nextID, c.sent+1
	if c.out = append(codec.AppendTransfer(c.out, 0, handle, id, settled, more, len(payload)), payload...); !more {
		c.nextID++
	}
	return id
}

// Settle gives some deliveries an outcome.
func (c *Connection) Settle(first, last uint32, outcome codec.Kind) {
	c.Send(&codec.Disposition{Receives: true, First: first, Last: last, Settled: true, State: codec.State{Kind: outcome}})
}

// Message encodes one whose last bytes are the body.
func Message(durable bool, body []byte) []byte {
	out := amqptype.BeginDescribed(nil, message.SectionHeader, amqptype.List).Bool(durable).End()
	return amqptype.AppendSized(amqptype.AppendDescriptor(out, message.SectionData), amqptype.Binary, body)
}

// Drain gives a link that has had some deliveries more credit, and has that used up. It accepts what comes, and returns the bodies.
func (c *Connection) Drain(handle, had, credit uint32) (bodies []string, err error) {
	c.Flow(codec.Flow{Handle: codec.Some(handle), DeliveryCount: codec.Some(had), Credit: codec.Some(credit), Drain: true})
	var payload []byte
	var first codec.Transfer
	for {
		f, err := c.Next()
		if err != nil {
			return nil, err
		}
		switch f.Kind {
		case codec.KindFlow:
			if flow, _ := f.Flow(); flow.Handle == codec.Some(handle) && flow.DeliveryCount.N == had+credit {
				return bodies, nil
			}
		case codec.KindTransfer:
			var transfer codec.Transfer
			if _ = f.Transfer(&transfer); len(payload) == 0 {
				first = transfer
			}
			if payload = append(payload, f.Payload...); transfer.More {
				continue
			}
			c.Settle(first.ID.N, first.ID.N, codec.Accepted)
			if bodies, payload = append(bodies, string(Body(payload))), nil; len(bodies) == int(credit) {
				return bodies, nil
			}
		default:
			return nil, Unexpected(f)
		}
	}
}

// Body returns a message's data, or nil.
func Body(encoded []byte) []byte {
	var s message.Sections
	_ = s.Parse(encoded) // a malformed one has no data
	data, _ := s.Data()
	return data
}
