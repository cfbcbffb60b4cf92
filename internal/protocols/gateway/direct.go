package gateway

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// ErrNotServing means that the node has no boot, or is stopping.
var ErrNotServing = errors.New("the node is starting, joining a cluster or stopping")

const (
	directChannel  = 1
	directFrameMax = 1 << 20
)

// Direct is a channel from within the process, for a user who has logged in elsewhere.
// Through it the HTTP API gets exactly the checks and the effects of AMQP.
// It belongs to one goroutine, outside the loop. The broker's refusals are *codec.Error.
type Direct struct {
	ctx context.Context
	// far is the broker's end, and belongs to the loop.
	far    *connection
	conn   net.Conn
	reader *bufio.Reader
	stop   func() bool
}

// Content is a message's encoded properties and its body.
type Content struct{ Properties, Body []byte }

// Direct opens a channel that lasts no longer than a context. A trusted one needs no permissions.
func (g *Gateway) Direct(ctx context.Context, access catalog.Access, trusted bool) (*Direct, error) {
	near, far := net.Pipe()
	var c *connection
	g.loop.Do(func() {
		user := g.Catalog.User(access.User)
		if user == nil {
			return
		}
		if c = g.open(far, nil); c == nil {
			return
		}
		c.direct, c.trusted, c.user, c.account = true, trusted, user.Name, user
		c.state, c.frameMax, c.channelMax = awaitingOpen, directFrameMax, directChannel
		if err := c.checkVhost(access.Vhost); err != nil {
			c.refuse(err, 0)
		} else {
			c.enter(access.Vhost)
		}
	})
	if c == nil {
		return nil, ErrNotServing
	}
	go g.read(c)
	d := &Direct{ctx: ctx, far: c, conn: near, reader: bufio.NewReader(near), stop: context.AfterFunc(ctx, func() { _ = near.Close() })}
	_, err := d.Receive()
	if err == nil {
		_, err = d.Call(&codec.ChannelOpen{})
	}
	if err != nil {
		_ = d.Close() // the first error is the one to tell
		return nil, err
	}
	return d, nil
}

// Close returns once all that was settled is committed, and all else requeued.
func (d *Direct) Close() error {
	defer func() {
		d.stop()
		_ = d.conn.Close() // a pipe's never fails
	}()
	err := d.write(codec.AppendMethod(nil, 0, &codec.ConnectionClose{Code: codec.Success}))
	for method := codec.Method(nil); err == nil && (method == nil || method.ID() != codec.ConnectionCloseOkID); {
		method, err = d.Receive()
	}
	return err
}

// PlaceOn names the owner of the queues that are declared from now on. With 0 they are placed as usual.
func (d *Direct) PlaceOn(node ident.Node) { d.far.gateway.loop.Do(func() { d.far.home = node }) }

// Send sends a method that has no answer.
func (d *Direct) Send(method codec.Method) error {
	return d.write(codec.AppendMethod(nil, directChannel, method))
}

// Call sends a method and returns the next one from the broker.
func (d *Direct) Call(method codec.Method) (codec.Method, error) {
	if err := d.Send(method); err != nil {
		return nil, err
	}
	return d.Receive()
}

// Publish sends a mandatory message on a channel in confirm mode, and reports whether it had a route and whether it was taken.
func (d *Direct) Publish(exchange, key string, content Content) (routed, acked bool, err error) {
	frames := codec.AppendMethod(nil, directChannel, &codec.BasicPublish{Exchange: exchange, RoutingKey: key, Mandatory: true})
	if err := d.write(codec.AppendContent(frames, directChannel, content.Properties, content.Body, directFrameMax)); err != nil {
		return false, false, err
	}
	for routed = true; ; routed = false {
		answer, err := d.Receive()
		if err != nil || answer.ID() != codec.BasicReturnID {
			return routed, err == nil && answer.ID() == codec.BasicAckID, err
		}
	}
}

// Receive returns the next method. It skips any content that was left unread.
func (d *Direct) Receive() (codec.Method, error) {
	frame, err := d.frame()
	for err == nil && frame.Type != codec.FrameMethod {
		frame, err = d.frame()
	}
	if err != nil {
		return nil, err
	}
	method, malformed := codec.DecodeMethod(frame.Payload)
	if malformed != nil {
		return nil, malformed
	}
	switch m := method.(type) {
	case *codec.ChannelClose:
		return nil, codec.ParseError(m.Code, m.Text)
	case *codec.ConnectionClose:
		return nil, codec.ParseError(m.Code, m.Text)
	case *codec.ConnectionBlocked:
		return nil, errors.New("publishers are blocked, and the message may yet be stored: " + m.Reason)
	}
	return method, nil
}

// Content reads the message that follows a method.
func (d *Direct) Content() (content Content, err error) {
	frame, err := d.frame()
	if err != nil {
		return content, err
	}
	size, properties, malformed := codec.ParseHeader(frame.Payload)
	if malformed != nil {
		return content, malformed
	}
	for content.Properties = properties; err == nil && uint64(len(content.Body)) < size; {
		frame, err = d.frame()
		content.Body = append(content.Body, frame.Payload...)
	}
	return content, err
}

func (d *Direct) write(frames []byte) error {
	_, err := d.conn.Write(frames)
	return d.cause(err)
}

func (d *Direct) frame() (codec.Frame, error) {
	const headSize = codec.FrameOverhead - 1
	head, err := d.reader.Peek(headSize)
	if err != nil {
		return codec.Frame{}, d.cause(err)
	}
	data := make([]byte, codec.FrameOverhead+int(binary.BigEndian.Uint32(head[headSize-4:])))
	if _, err := io.ReadFull(d.reader, data); err != nil {
		return codec.Frame{}, d.cause(err)
	}
	frame, _, _ := codec.ParseFrame(data, math.MaxInt32) // this gateway wrote it
	return frame, nil
}

func (d *Direct) cause(err error) error {
	switch {
	case err == nil:
		return nil
	case d.ctx.Err() != nil:
		return context.Cause(d.ctx)
	default:
		return ErrNotServing
	}
}
