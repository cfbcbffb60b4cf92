// Package streamclient speaks RabbitMQ's stream protocol frame by frame, for tests and benchmarks. It hides no retry and no reconnect.
package streamclient

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/protocols/stream/wire"
)

// A Connection may be written by one goroutine while another reads it. A call does both.
type Connection struct {
	net.Conn
	// Patience bounds each read and write.
	Patience time.Duration

	in          *bufio.Reader
	frame, out  []byte
	ids         []uint64
	correlation uint32
	// early frames came before the answer to a call.
	early [][]byte
}

// A Refusal is a code other than OK.
type Refusal wire.Code

func (r Refusal) Error() string { return fmt.Sprintf("refused with code %d", uint16(r)) }

// New has yet to log in.
func New(socket net.Conn) *Connection {
	return &Connection{Conn: socket, Patience: 30 * time.Second, in: bufio.NewReaderSize(socket, 64<<10)}
}

// Dial logs in as the default user.
func Dial(address string) (*Connection, error) {
	socket, err := net.DialTimeout("tcp", address, 3*time.Second)
	if err != nil {
		return nil, err
	}
	c := New(socket)
	if err := c.LogIn("guest", "guest", "/"); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// LogIn asks for no heartbeats.
func (c *Connection) LogIn(user, password, vhost string) error {
	if _, err := c.Call(c.Request(wire.PeerProperties).Map("product", "streamclient")); err != nil {
		return err
	} else if _, err := c.Call(c.Request(wire.SaslHandshake)); err != nil {
		return err
	} else if _, err := c.Call(c.Request(wire.SaslAuthenticate).Text("PLAIN").Bytes([]byte("\x00" + user + "\x00" + password))); err != nil {
		return err
	}
	tune, err := c.read()
	if err != nil {
		return err
	} else if err := c.Send(wire.Begin(nil, wire.Tune, 1).Long(tune.Long()).Long(0)); err != nil {
		return err
	}
	_, err = c.Call(c.Request(wire.Open).Text(vhost))
	return err
}

// Request begins a frame for Call.
func (c *Connection) Request(key wire.Key) wire.Builder {
	c.correlation++
	return wire.Begin(nil, key, 1).Long(c.correlation)
}

// Send writes a frame.
func (c *Connection) Send(frame wire.Builder) error {
	_ = c.SetWriteDeadline(time.Now().Add(c.Patience)) // the write fails too
	_, err := c.Write(frame.End())
	return err
}

// Call sends a request, and returns what follows the code of its response.
func (c *Connection) Call(request wire.Builder) (wire.Frame, error) {
	key := wire.Parse(request.Data).Key
	if err := c.Send(request); err != nil {
		return wire.Frame{}, err
	}
	for {
		f, err := c.read()
		if err != nil {
			return f, err
		} else if f.Key != key|wire.Response {
			c.early = append(c.early, slices.Clone(c.frame))
		} else if f.Long(); key == wire.Metadata { // it has a code for each stream
			return f, nil
		} else if code := wire.Code(f.Short()); code != wire.OK {
			return f, Refusal(code)
		} else {
			return f, nil
		}
	}
}

func (c *Connection) read() (wire.Frame, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.Patience)) // the read fails too
	head, err := c.in.Peek(wire.SizeLength)
	if err != nil {
		return wire.Frame{}, err
	}
	size := wire.FrameSize(head)
	c.frame = slices.Grow(c.frame[:0], size)[:size]
	if _, err := io.ReadFull(c.in, c.frame); err != nil {
		return wire.Frame{}, err
	}
	return wire.Parse(c.frame), nil
}

// An Event is a frame that answers no call. Each key uses some of the fields, which last until the next read.
type Event struct {
	Key wire.Key
	// Number is that of the publisher or the subscription.
	Number uint8
	IDs    []uint64
	Code   wire.Code
	// Text is a MetadataUpdate's stream, or a Close's reason.
	Text string
	wire.Chunk
	Entries     []byte
	Correlation uint32
	Active      bool
}

// Next waits for an Event.
func (c *Connection) Next() (e Event, err error) {
	var f wire.Frame
	if len(c.early) > 0 {
		f, c.early = wire.Parse(c.early[0]), c.early[1:]
	} else if f, err = c.read(); err != nil {
		return e, err
	}
	switch e.Key = f.Key; f.Key {
	case wire.PublishConfirm, wire.PublishError:
		e.Number, c.ids = f.Octet(), c.ids[:0]
		for range f.Count() {
			if c.ids = append(c.ids, f.LongLong()); f.Key == wire.PublishError {
				e.Code = wire.Code(f.Short())
			}
		}
		e.IDs = c.ids
	case wire.Deliver:
		e.Number = f.Octet()
		e.Chunk, e.Entries = f.ReadChunk()
	case wire.ConsumerUpdate:
		e.Correlation, e.Number, e.Active = f.Long(), f.Octet(), f.Octet() == 1
	case wire.Close:
		e.Correlation, e.Code, e.Text = f.Long(), wire.Code(f.Short()), f.Text()
	case wire.MetadataUpdate:
		e.Code, e.Text = wire.Code(f.Short()), f.Text()
	case wire.Credit | wire.Response:
		e.Code, e.Number = wire.Code(f.Short()), f.Octet()
	}
	return e, f.Err
}
