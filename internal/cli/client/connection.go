// Package client is a small AMQP 0-9-1 client for Warren's own tools. It writes
// and reads frames in batches and allocates nothing per message, so that a load
// test measures the broker and not the client.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const (
	// DefaultTimeout outlasts the 30 s in which Warren answers every publish,
	// so that the broker's verdict arrives before the client gives up.
	DefaultTimeout = 40 * time.Second

	defaultHeartbeat = 30 * time.Second
	dialTimeout      = 10 * time.Second
	closeTimeout     = 10 * time.Second
	// hurriedTimeout bounds a Close that follows an interruption.
	hurriedTimeout = 2 * time.Second

	onlyChannel = 1
)

// Options tune a connection. The zero value is ready to use.
type Options struct {
	// Name labels the connection in the broker's listings.
	Name string
	// Timeout bounds each write and each wait for an answer.
	Timeout time.Duration
	// CloseTimeout bounds all of Close. The default is short, for a user who waits for a command to end.
	CloseTimeout time.Duration
	// Heartbeat is the longest interval to agree to. It is rounded up to seconds.
	Heartbeat time.Duration
	// TLS is for an amqps:// URL. Without it, the system's authorities are trusted and no certificate is shown.
	TLS *tls.Config
}

// Connection is a connection with one channel. It is for one goroutine at a time.
type Connection struct {
	socket     net.Conn
	timeout    time.Duration
	closeLimit time.Duration
	heartbeat  time.Duration
	frameMax   int
	server     field.Table

	// caller is the context given to Dial. life ends with it, or with Close or
	// a Publisher's failure; woken is closed once that has cut short all waits.
	caller context.Context
	life   context.Context
	end    context.CancelCauseFunc
	woken  chan struct{}
	// closeBy is set during Close, and replaces life as the bound on waits.
	closeBy time.Time

	// broken means that a closing handshake would only wait in vain.
	broken  atomic.Bool
	blocked atomic.Pointer[string]

	// writing keeps heartbeats from landing inside another frame.
	writing sync.Mutex
	pulse   *time.Timer
	out     []byte

	input
	channel channelState
	// dismissed means that the broker closed the connection and awaits close-ok.
	dismissed bool
}

type channelState uint8

const (
	channelClosed channelState = iota
	channelOpen
	// channelRefused is closed by the broker, which awaits close-ok.
	channelRefused
)

// Dial connects to an amqp:// or amqps:// URL and opens a channel. When ctx
// ends, every operation but Close fails with its cause.
func Dial(ctx context.Context, address *url.URL, options Options) (*Connection, error) {
	target, err := parseTarget(address)
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(options.Timeout, DefaultTimeout)
	dialer := &net.Dialer{Timeout: min(timeout, dialTimeout)}
	dial := dialer.DialContext
	if target.secure {
		dial = (&tls.Dialer{NetDialer: dialer, Config: options.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", target.address)
	if deadline, set := ctx.Deadline(); err != nil && set && !time.Now().Before(deadline) {
		<-ctx.Done() // the socket has its own timer for the deadline, which may fire first
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", target.address, withoutAddresses(err))
	}
	c := &Connection{
		socket: socket, timeout: dialer.Timeout, frameMax: largestFrame,
		caller: ctx, woken: make(chan struct{}),
	}
	c.life, c.end = context.WithCancelCause(ctx)
	context.AfterFunc(c.life, func() {
		_ = socket.SetDeadline(time.Unix(1, 0)) // fails only once the socket is closed
		close(c.woken)
	})
	if err := c.handshake(target, options); err != nil {
		c.Abort()
		return nil, fmt.Errorf("cannot connect to %s: %w", target.address, err)
	}
	c.timeout, c.closeLimit = timeout, cmp.Or(options.CloseTimeout, closeTimeout)
	c.startHeartbeats()
	return c, nil
}

// Server returns the properties that the broker announced.
func (c *Connection) Server() field.Table { return c.server }

// Call sends a method and returns the broker's answer. Nothing else may be on
// its way from the broker. A channel that the broker closed is opened anew.
func (c *Connection) Call(request codec.Method) (codec.Method, error) {
	if err := c.openChannel(); err != nil {
		return nil, err
	}
	return c.exchange(onlyChannel, request)
}

// Declare declares a queue, or looks it up if the request is passive.
func (c *Connection) Declare(request codec.QueueDeclare) (*codec.QueueDeclareOk, error) {
	if err := CheckName("queue name", request.Queue); err != nil {
		return nil, err
	}
	return expect[*codec.QueueDeclareOk](c.Call(&request))
}

func (c *Connection) openChannel() error {
	if c.channel == channelOpen {
		return nil
	}
	if c.channel == channelRefused {
		c.Send(&codec.ChannelCloseOk{})
	}
	c.channel = channelOpen
	_, err := expect[*codec.ChannelOpenOk](c.exchange(onlyChannel, &codec.ChannelOpen{}))
	return err
}

func (c *Connection) exchange(channel uint16, request codec.Method) (codec.Method, error) {
	c.out = codec.AppendMethod(c.out, channel, request)
	return c.answer(request.ID().String())
}

func (c *Connection) answer(question string) (codec.Method, error) {
	if err := c.Flush(); err != nil {
		return nil, err
	}
	event, err := c.Receive(time.Now().Add(c.timeout))
	switch {
	case errors.Is(err, ErrIdle):
		return nil, c.giveUp("answer " + question)
	case err != nil:
		return nil, err
	case event.Kind != Answer:
		return nil, fmt.Errorf("the broker sent a message or confirm instead of answering %s", question)
	}
	return event.Method, nil
}

func expect[M codec.Method](answer codec.Method, err error) (M, error) {
	wanted, ok := answer.(M)
	if err == nil && !ok {
		err = fmt.Errorf("the broker sent an unexpected %v", answer.ID())
	}
	return wanted, err
}

// Close sends what is buffered and closes the connection in good order, also
// after Dial's context has ended. A nil result means that the broker has
// handled everything that was sent.
func (c *Connection) Close() error {
	defer c.Abort()
	c.end(errClosed)
	<-c.woken
	if c.broken.Load() {
		return errClosed
	}
	c.timeout = min(c.timeout, c.closeLimit)
	if c.caller.Err() != nil {
		c.timeout = min(c.timeout, hurriedTimeout)
	}
	c.closeBy = time.Now().Add(c.timeout)

	var err error
	if c.channel == channelOpen && !c.dismissed {
		err = c.closeAndDrain(onlyChannel, &codec.ChannelClose{Code: codec.Success}, codec.ChannelCloseOkID)
	}
	switch {
	case c.broken.Load():
		return err
	case c.dismissed:
		c.out = codec.AppendMethod(c.out, 0, &codec.ConnectionCloseOk{})
		return cmp.Or(err, c.Flush(), errClosed)
	default:
		return cmp.Or(err, c.closeAndDrain(0, &codec.ConnectionClose{Code: codec.Success}, codec.ConnectionCloseOkID))
	}
}

// closeAndDrain discards whatever was in flight ahead of the answer.
func (c *Connection) closeAndDrain(channel uint16, request codec.Method, answer codec.MethodID) error {
	c.out = codec.AppendMethod(c.out, channel, request)
	if err := c.Flush(); err != nil {
		return err
	}
	for {
		event, err := c.Receive(c.closeBy)
		switch {
		case errors.Is(err, ErrCancelled):
		case errors.Is(err, ErrIdle):
			return c.giveUp("answer " + request.ID().String())
		case err != nil:
			return err
		case event.Kind == Answer && event.Method.ID() == answer:
			return nil
		}
	}
}

// Abort drops the connection without a word to the broker.
func (c *Connection) Abort() {
	c.end(errClosed)
	c.broken.Store(true)
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // the Close of TLS may wait on the peer
	}
	_ = socket.Close() // nothing more is owed to the broker
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.pulse != nil {
		c.pulse.Stop()
	}
}

// interruption is why waits must stop, or nil.
func (c *Connection) interruption() error {
	if !c.closeBy.IsZero() || c.life.Err() == nil {
		return nil
	}
	return context.Cause(c.life)
}
