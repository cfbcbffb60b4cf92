package client

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const (
	// BatchSize is the number of buffered bytes at which Publish flushes.
	BatchSize = 128 << 10
	// MaxWindow is the most publishes that may be unconfirmed.
	MaxWindow = 1 << 18
)

var emptyHeaderSize = codec.ContentSize(nil, nil, codec.MinFrameMax)

// Route is an encoded basic.publish frame, made once for many messages.
type Route struct{ frame []byte }

// NewRoute encodes where messages go.
func NewRoute(publish codec.BasicPublish) (Route, error) {
	if err := cmp.Or(CheckName("exchange name", publish.Exchange), CheckName("routing key", publish.RoutingKey)); err != nil {
		return Route{}, err
	}
	return Route{codec.AppendMethod(nil, onlyChannel, &publish)}, nil
}

// Publisher publishes in batches while a goroutine of its own reads the
// broker's answers. The first nack, return or close fails it for good.
// Confirmed, Failed and Err are for any goroutine; the rest is for one.
type Publisher struct {
	connection *Connection
	published  uint64
	// sent is published as of the last flush: no confirm may name more.
	sent      atomic.Uint64
	limit     atomic.Uint64
	confirmed atomic.Uint64
	progress  chan struct{}
	stopped   chan struct{}
	patience  *time.Timer
}

// NewPublisher takes over a connection, and closes it on failure. At most
// window messages are unconfirmed at a time; a window of 0 turns confirms off.
func NewPublisher(connection *Connection, window int) (*Publisher, error) {
	if window < 0 || window > MaxWindow {
		connection.Abort()
		return nil, fmt.Errorf("the number of unconfirmed messages must be between 0 and %d", MaxWindow)
	}
	p := &Publisher{
		connection: connection, progress: make(chan struct{}, 1), stopped: make(chan struct{}),
		patience: time.NewTimer(connection.timeout),
	}
	p.limit.Store(math.MaxUint64)
	var tracked *confirms
	if window > 0 {
		if _, err := expect[*codec.ConfirmSelectOk](connection.Call(&codec.ConfirmSelect{})); err != nil {
			connection.Abort()
			return nil, err
		}
		tracked = newConfirms(window)
		p.limit.Store(tracked.limit())
	}
	go func() {
		defer close(p.stopped)
		connection.end(p.listen(tracked))
	}()
	return p, nil
}

func (p *Publisher) listen(tracked *confirms) error {
	for {
		event, err := p.connection.Receive(time.Time{})
		for ; event != nil; event, err = p.connection.Buffered() {
			if err = p.take(event, tracked); err != nil {
				break
			}
		}
		if tracked != nil {
			p.confirmed.Store(tracked.count)
			p.limit.Store(tracked.limit())
		}
		if err != nil {
			return err
		}
		select {
		case p.progress <- struct{}{}:
		default:
		}
	}
}

func (p *Publisher) take(event *Event, tracked *confirms) error {
	if returned, ok := event.Method.(*codec.BasicReturn); ok && event.Kind == Return {
		return (*ReturnError)(returned)
	}
	switch {
	case event.Kind == Nack:
		return fmt.Errorf("the broker nacked message %d: a queue that it matched is down or full", event.Tag)
	case event.Kind != Ack || tracked == nil:
		return p.connection.malformed("it sent a publisher something that was not asked for")
	case event.Tag > p.sent.Load():
		return p.connection.malformed("it confirmed message %d, which was never sent", event.Tag)
	}
	tracked.add(event.Tag, event.Multiple)
	return nil
}

// Room waits until the window is open and returns how many messages fit.
func (p *Publisher) Room() (uint64, error) {
	if err := p.await(&p.limit, p.published+1); err != nil {
		return 0, err
	}
	return p.limit.Load() - p.published, nil
}

// Publish buffers a message, first waiting for room in the window.
func (p *Publisher) Publish(route Route, properties, body []byte) error {
	c := p.connection
	if room := c.frameMax - emptyHeaderSize; len(properties) > room {
		return fmt.Errorf("the message's properties take %d bytes; the broker's frames hold %d", len(properties), room)
	}
	if p.published >= p.limit.Load() {
		if _, err := p.Room(); err != nil {
			return err
		}
	}
	c.out = codec.AppendHeader(append(c.out, route.frame...), onlyChannel, properties, len(body))
	p.published++
	// A large message leaves frame by frame, so that the buffer stays small.
	for part := range slices.Chunk(body, c.frameMax-codec.FrameOverhead) {
		if err := p.flushIfFull(); err != nil {
			return err
		}
		c.out = codec.AppendFrame(c.out, codec.FrameBody, onlyChannel, part)
	}
	return p.flushIfFull()
}

func (p *Publisher) flushIfFull() error {
	if len(p.connection.out) < BatchSize {
		return nil
	}
	return p.Flush()
}

// Flush writes the buffered messages.
func (p *Publisher) Flush() error {
	p.sent.Store(p.published)
	err := p.connection.Flush()
	if err == nil {
		return nil
	}
	// A broker that hangs up says why first, and its reason is the better error.
	select {
	case <-p.Failed():
	case <-time.After(min(p.connection.timeout, time.Second)):
		p.connection.end(err)
	}
	return p.Err()
}

// Settle writes the buffered messages and waits for every confirm, if there are confirms.
func (p *Publisher) Settle() error {
	if p.limit.Load() == math.MaxUint64 {
		return p.Flush()
	}
	return p.await(&p.confirmed, p.published)
}

// await flushes and waits for a counter that confirms advance.
func (p *Publisher) await(counter *atomic.Uint64, goal uint64) error {
	if counter.Load() >= goal {
		return nil
	}
	if err := p.Flush(); err != nil {
		return err
	}
	p.patience.Reset(p.connection.timeout)
	defer p.patience.Stop()
	for counter.Load() < goal {
		select {
		case <-p.progress:
			p.patience.Reset(p.connection.timeout)
		case <-p.Failed():
			// The last confirms may have come just ahead of the failure.
			if counter.Load() < goal {
				return p.Err()
			}
		case <-p.patience.C:
			p.connection.end(p.connection.giveUp("confirm a message"))
		}
	}
	return nil
}

// Confirmed is the number of messages that the broker has confirmed.
func (p *Publisher) Confirmed() uint64 { return p.confirmed.Load() }

// Failed is closed once the publisher can go no further.
func (p *Publisher) Failed() <-chan struct{} { return p.connection.life.Done() }

// Err is why Failed was closed, or nil.
func (p *Publisher) Err() error { return context.Cause(p.connection.life) }

// Close closes the connection. It does not wait for confirms; Settle does.
func (p *Publisher) Close() error {
	p.connection.end(errClosed)
	<-p.stopped
	return p.connection.Close()
}
