// Package wire speaks AMQP frame by frame, for tests of exact replies and of
// input that no client library would send.
package wire

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
)

// maxPayload is larger than any frame that a broker may send, so that tests
// judge sizes themselves.
const maxPayload = 1 << 20

// Connection is a socket to a broker that ends with the test.
type Connection struct {
	t        testing.TB
	uri      amqp091.URI
	socket   net.Conn
	unread   []byte
	frameMax int
}

// Dial opens a socket and sends nothing.
func Dial(t testing.TB, url string) *Connection {
	t.Helper()
	uri, err := amqp091.ParseURI(url)
	harness.Check(t, err)
	socket, err := net.DialTimeout("tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)), harness.Patience)
	harness.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &Connection{t: t, uri: uri, socket: socket}
}

// Write sends bytes as they are, in one write.
func (c *Connection) Write(pieces ...[]byte) {
	c.t.Helper()
	harness.Check(c.t, c.socket.SetWriteDeadline(time.Now().Add(harness.Patience)))
	_, err := c.socket.Write(slices.Concat(pieces...))
	harness.Check(c.t, err)
}

// Pour writes in the background, however slowly the broker reads. Heartbeats follow, unless their interval is 0.
func (c *Connection) Pour(heartbeat time.Duration, data []byte) {
	c.PourAndRepeat(heartbeat, data, codec.AppendHeartbeat(nil))
}

// PourAndRepeat is Pour with other frames in place of the heartbeats.
func (c *Connection) PourAndRepeat(interval time.Duration, data, repeated []byte) {
	harness.Check(c.t, c.socket.SetWriteDeadline(time.Time{}))
	go func() {
		for _, err := c.socket.Write(data); err == nil && interval > 0; _, err = c.socket.Write(repeated) {
			time.Sleep(interval)
		}
	}()
}

// Send sends methods on a channel, in one write.
func (c *Connection) Send(channel uint16, methods ...codec.Method) {
	c.t.Helper()
	var frames []byte
	for _, method := range methods {
		frames = codec.AppendMethod(frames, channel, method)
	}
	c.Write(frames)
}

// Publish sends a method and its content.
func (c *Connection) Publish(channel uint16, method *codec.BasicPublish, properties message.Properties, body string) {
	c.t.Helper()
	c.Write(codec.AppendContent(Method(channel, method), channel, properties.Append(nil), []byte(body), c.frameMax))
}

// Frame waits for the next frame of any type. It returns false if the broker
// closes the socket instead.
func (c *Connection) Frame() (codec.Frame, bool) {
	c.t.Helper()
	harness.Check(c.t, c.socket.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		frame, size, malformed := codec.ParseFrame(c.unread, maxPayload)
		if malformed != nil {
			c.t.Fatalf("the broker sent a malformed frame: %v", malformed)
		}
		if size <= len(c.unread) {
			c.unread = c.unread[size:]
			return frame, true
		}
		more := make([]byte, size-len(c.unread))
		if _, err := io.ReadFull(c.socket, more); errors.Is(err, os.ErrDeadlineExceeded) {
			c.t.Fatalf("waited %v for a frame", harness.Patience)
		} else if err != nil {
			return codec.Frame{}, false
		}
		c.unread = append(c.unread, more...)
	}
}

// ExpectFrame waits for the next frame other than a heartbeat.
func (c *Connection) ExpectFrame(kind codec.FrameType, channel uint16) []byte {
	c.t.Helper()
	frame, open := c.Frame()
	for open && frame.Type == codec.FrameHeartbeat {
		frame, open = c.Frame()
	}
	if !open {
		c.t.Fatalf("the broker closed the socket, want a frame of type %d on channel %d", kind, channel)
	}
	if frame.Type != kind || frame.Channel != channel {
		c.t.Fatalf("got %s, want a frame of type %d on channel %d", describe(frame), kind, channel)
	}
	return frame.Payload
}

func describe(frame codec.Frame) string {
	if method, err := codec.DecodeMethod(frame.Payload); frame.Type == codec.FrameMethod && err == nil {
		return fmt.Sprintf("%v %+v on channel %d", method.ID(), method, frame.Channel)
	}
	return fmt.Sprintf("a frame of type %d with %d bytes on channel %d", frame.Type, len(frame.Payload), frame.Channel)
}

// Next waits for the next method, which must be on that channel.
func (c *Connection) Next(channel uint16) codec.Method {
	c.t.Helper()
	method, err := codec.DecodeMethod(c.ExpectFrame(codec.FrameMethod, channel))
	if err != nil {
		c.t.Fatalf("the broker sent a malformed method: %v", err)
	}
	return method
}

// Expect waits for the next method, which must be an M on that channel.
func Expect[M codec.Method](c *Connection, channel uint16) M {
	c.t.Helper()
	next := c.Next(channel)
	method, ok := next.(M)
	if !ok {
		c.t.Fatalf("got %v %+v, want %T", next.ID(), next, method)
	}
	return method
}

// Call sends a request and waits for its reply.
func Call[M codec.Method](c *Connection, channel uint16, request codec.Method) M {
	c.t.Helper()
	c.Send(channel, request)
	return Expect[M](c, channel)
}

// Content is a message as it was framed.
type Content struct {
	Properties   []byte
	Body         string
	LargestFrame int
}

// ExpectContent waits for the content that follows a method.
func (c *Connection) ExpectContent(channel uint16) Content {
	c.t.Helper()
	size, properties, err := codec.ParseHeader(c.ExpectFrame(codec.FrameHeader, channel))
	if err != nil {
		c.t.Fatalf("the broker sent a malformed header: %v", err)
	}
	content := Content{Properties: properties}
	for uint64(len(content.Body)) < size {
		piece := c.ExpectFrame(codec.FrameBody, channel)
		content.Body += string(piece)
		content.LargestFrame = max(content.LargestFrame, len(piece)+codec.FrameOverhead)
	}
	return content
}

// ExpectChannelClose waits for channel.close, answers it and returns the method
// that it blames. The text follows the code's name and is a pattern for harness.Match.
func (c *Connection) ExpectChannelClose(channel uint16, code codec.Code, text string) codec.MethodID {
	c.t.Helper()
	refusal := Expect[*codec.ChannelClose](c, channel)
	c.expectReply(refusal.Code, refusal.Text, code, text)
	c.Send(channel, &codec.ChannelCloseOk{})
	return refusal.Cause
}

// ExpectClose is ExpectChannelClose for connection.close.
func (c *Connection) ExpectClose(code codec.Code, text string) codec.MethodID {
	c.t.Helper()
	refusal := Expect[*codec.ConnectionClose](c, 0)
	c.expectReply(refusal.Code, refusal.Text, code, text)
	// A broker need not wait for the answer, so the write may fail.
	_, _ = c.socket.Write(Method(0, &codec.ConnectionCloseOk{}))
	return refusal.Cause
}

// ExpectCloseSaying waits for connection.close with any error code. The text
// is a pattern for harness.Match.
func (c *Connection) ExpectCloseSaying(text string) {
	c.t.Helper()
	refusal := Expect[*codec.ConnectionClose](c, 0)
	if refusal.Code == codec.Success {
		c.t.Fatalf("connection.close reports success: %s", refusal.Text)
	}
	c.expectReply(refusal.Code, refusal.Text, refusal.Code, text)
	_, _ = c.socket.Write(Method(0, &codec.ConnectionCloseOk{}))
}

func (c *Connection) expectReply(gotCode codec.Code, gotText string, code codec.Code, text string) {
	c.t.Helper()
	harness.Match(c.t, "refusal", fmt.Sprintf("%d %s", gotCode, gotText), fmt.Sprintf("%d %v - %s", code, code, text))
}

// Remainder waits until the broker closes the socket and returns what it sent first.
func (c *Connection) Remainder() string {
	c.t.Helper()
	harness.Check(c.t, c.socket.SetReadDeadline(time.Now().Add(harness.Patience)))
	rest, err := io.ReadAll(c.socket)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the socket was still open after %v", harness.Patience)
	}
	return string(c.unread) + string(rest)
}

// ExpectEnd waits until the broker closes the socket, with nothing more to say.
func (c *Connection) ExpectEnd() {
	c.t.Helper()
	if rest := c.Remainder(); rest != "" {
		c.t.Fatalf("the broker sent %q before it closed the socket", rest)
	}
}

// Drop closes the socket without a word.
func (c *Connection) Drop() { _ = c.socket.Close() }
