package client

import (
	"context"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is reached only by a test that fails.
const patience = time.Minute

// fakeBroker is the far end of one connection, played by the test.
type fakeBroker struct {
	t      *testing.T
	socket net.Conn
}

// start runs a call that waits for the broker, and returns the wait for its result.
func start(call func() error) (wait func() error) {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return func() error { return <-result }
}

// accept dials a new fake broker, which has read the protocol header on return.
func accept(ctx context.Context, t *testing.T, address url.URL, options Options) (*fakeBroker, func() (*Connection, error)) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	address.Scheme, address.Host = "amqp", listener.Addr().String()
	var connection *Connection
	dialled := start(func() (err error) {
		connection, err = Dial(ctx, &address, options)
		return err
	})
	socket, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	b := &fakeBroker{t, socket}
	if header := b.read(len(codec.ProtocolHeader)); string(header) != codec.ProtocolHeader {
		t.Fatalf("the client opened with %q", header)
	}
	return b, func() (*Connection, error) {
		err := dialled()
		return connection, err
	}
}

func connect(ctx context.Context, t *testing.T, options Options) (*fakeBroker, *Connection) {
	t.Helper()
	b, dialled := accept(ctx, t, url.URL{}, options)
	b.write(methodFrames(0, &codec.ConnectionStart{Mechanisms: "PLAIN"}, &codec.ConnectionTune{FrameMax: codec.MinFrameMax}, &codec.ConnectionOpenOk{}))
	b.send(&codec.ChannelOpenOk{})
	b.expect(codec.ConnectionStartOkID, codec.ConnectionTuneOkID, codec.ConnectionOpenID, codec.ChannelOpenID)
	connection, err := dialled()
	must(t, err)
	t.Cleanup(connection.Abort)
	return b, connection
}

func methodFrames(channel uint16, methods ...codec.Method) (out []byte) {
	for _, method := range methods {
		out = codec.AppendMethod(out, channel, method)
	}
	return out
}

func withContent(method codec.Method, body string) []byte {
	return codec.AppendContent(methodFrames(onlyChannel, method), onlyChannel, []byte{0, 0}, []byte(body), codec.MinFrameMax)
}

func (b *fakeBroker) write(data []byte) {
	b.t.Helper()
	_, err := b.socket.Write(data)
	must(b.t, err)
}

func (b *fakeBroker) send(methods ...codec.Method) {
	b.t.Helper()
	b.write(methodFrames(onlyChannel, methods...))
}

func (b *fakeBroker) read(size int) []byte {
	b.t.Helper()
	data := make([]byte, size)
	_, err := io.ReadFull(b.socket, data)
	must(b.t, err)
	return data
}

func (b *fakeBroker) frame() codec.Frame {
	b.t.Helper()
	for data := []byte(nil); ; {
		frame, size, err := codec.ParseFrame(data, codec.MinFrameMax-codec.FrameOverhead)
		if err != nil {
			b.t.Fatal(err)
		}
		if size <= len(data) {
			return frame
		}
		data = append(data, b.read(size-len(data))...)
	}
}

// expect reads these methods, passing over other frames, and returns the last.
func (b *fakeBroker) expect(ids ...codec.MethodID) (method codec.Method) {
	b.t.Helper()
	for len(ids) > 0 {
		frame := b.frame()
		if frame.Type != codec.FrameMethod {
			continue
		}
		var err *codec.Error
		if method, err = codec.DecodeMethod(frame.Payload); err != nil || method.ID() != ids[0] {
			b.t.Fatalf("got %v (%v), want %v", codec.PeekMethod(frame.Payload), err, ids[0])
		}
		ids = ids[1:]
	}
	return method
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}
