//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/streamclient"
)

const (
	streamName     = "stream"
	streamBodySize = 100
	// A frame has as many messages as RabbitMQ's clients put into one by default, and a reader as much credit.
	messagesPerFrame, readerCredit = 100, 10
	streamWindow                   = 10_000
	replayedMessages               = 20_000_000
)

// dial connects to the first node, for as long as the context lasts.
func (l *protocolLoad) dial(ctx context.Context) (c *streamclient.Connection, err error) {
	if err := l.cluster.AwaitPort(ctx, l.cluster.Nodes[0].Stream); err != nil {
		return nil, err
	} else if c, err = streamclient.Dial(rig.Loopback(l.cluster.Nodes[0].Stream)); err == nil {
		context.AfterFunc(ctx, func() { _ = c.Close() })
	}
	return c, err
}

// create makes the stream, with the first node as its owner, and waits for its copies.
func (l *protocolLoad) create() error {
	c, err := l.dial(l.ctx)
	if err != nil {
		return err
	}
	copies := len(l.cluster.Nodes)
	if err := errors.Join(c.Create(streamName, "queue-leader-locator", "client-local", "initial-cluster-size", strconv.Itoa(copies)), c.Close()); err != nil {
		return err
	}
	return l.cluster.Await(l.ctx, rig.StartTimeout, func() error {
		var q struct{ Online []string }
		if err := l.cluster.Nodes[0].Get(l.ctx, "/api/queues/%2F/"+streamName, &q); err != nil || len(q.Online) == copies {
			return err
		}
		return fmt.Errorf("only %v have a copy", q.Online)
	})
}

func (l *protocolLoad) publishing() (protocolResult, error) {
	var confirmed atomic.Uint64
	if err := l.create(); err != nil {
		return protocolResult{}, err
	}
	return l.timed(&confirmed, func(ctx context.Context) error { return l.publish(ctx, math.MaxUint64, &confirmed) })
}

// publish keeps its window full until at least some messages are confirmed.
func (l *protocolLoad) publish(ctx context.Context, count uint64, confirmed *atomic.Uint64) error {
	c, err := l.dial(ctx)
	if err != nil {
		return err
	}
	bodies := make([][]byte, messagesPerFrame)
	for i := range bodies {
		bodies[i] = make([]byte, streamBodySize)
	}
	err = c.Declare(0, "", streamName)
	for sent := uint64(0); err == nil && confirmed.Load() < count; {
		if sent < count && sent+messagesPerFrame-confirmed.Load() <= streamWindow {
			for i, body := range bodies {
				binary.BigEndian.PutUint64(body, sent+uint64(i))
			}
			err, sent = c.Publish(0, sent, bodies...), sent+messagesPerFrame
			continue
		}
		event, err := c.Next()
		if err != nil || event.Key != wire.PublishConfirm {
			return errors.Join(err, fmt.Errorf("a confirm was due, and came as command %d with code %d", event.Key, event.Code))
		}
		confirmed.Add(uint64(len(event.IDs)))
	}
	return errors.Join(err, c.Close())
}

func (l *protocolLoad) replaying(readers int) (protocolResult, error) {
	var confirmed, read atomic.Uint64
	if err := l.create(); err != nil {
		return protocolResult{}, err
	} else if err := l.publish(l.ctx, uint64(l.scaled(replayedMessages)), &confirmed); err != nil {
		return protocolResult{}, err
	}
	time.Sleep(heldSettle) // for the last writes, which are not the readers' doing
	return l.measure(read.Load, func() error {
		var reading sync.WaitGroup
		failures := make([]error, readers)
		for i := range failures {
			reading.Go(func() { failures[i] = l.replay(confirmed.Load(), &read) })
		}
		reading.Wait()
		return errors.Join(failures...)
	})
}

func (l *protocolLoad) replay(count uint64, read *atomic.Uint64) error {
	c, err := l.dial(l.ctx)
	if err != nil {
		return err
	}
	err = c.Subscribe(0, streamName, streamclient.First, readerCredit)
	for next := uint64(0); err == nil && next < count; err = c.Credit(0, 1) {
		event, err := c.Next()
		if err != nil {
			return err
		}
		for offset, body := range event.Messages {
			if offset != next || binary.BigEndian.Uint64(body) != next {
				return fmt.Errorf("offset %d came with message %d, where %d was due", offset, binary.BigEndian.Uint64(body), next)
			}
			next++
		}
		read.Add(uint64(event.Count))
	}
	return errors.Join(err, c.Close())
}

// overAMQP counts a message once it is both confirmed and read, as the other rows over AMQP do.
func (l *protocolLoad) overAMQP() (protocolResult, error) {
	var read atomic.Uint64
	if err := l.create(); err != nil {
		return protocolResult{}, err
	}
	return l.timed(&read, func(ctx context.Context) error { return l.publishOverAMQP(ctx, &read) }, func(ctx context.Context) error { return l.readOverAMQP(ctx, &read) })
}

func (l *protocolLoad) publishOverAMQP(ctx context.Context, read *atomic.Uint64) error {
	route, _ := client.NewRoute(codec.BasicPublish{RoutingKey: streamName}) // the name is short
	connection, err := client.Dial(ctx, l.cluster.Nodes[0].URL(), client.Options{})
	if err != nil {
		return err
	}
	defer connection.Abort()
	publisher, err := client.NewPublisher(connection, streamWindow)
	properties, body := (&message.Properties{DeliveryMode: message.Persistent}).Append(nil), make([]byte, streamBodySize)
	for sent := uint64(0); err == nil && ctx.Err() == nil; {
		if sent-read.Load() >= 2*streamWindow {
			err = publisher.Flush()
			time.Sleep(time.Millisecond)
			continue
		}
		binary.BigEndian.PutUint64(body, sent)
		err, sent = publisher.Publish(route, properties, body), sent+1
	}
	return err
}

func (l *protocolLoad) readOverAMQP(ctx context.Context, read *atomic.Uint64) error {
	connection, err := client.Dial(ctx, l.cluster.Nodes[0].URL(), client.Options{})
	if err != nil {
		return err
	}
	defer connection.Abort()
	if _, err = connection.Call(&codec.BasicQos{PrefetchCount: streamWindow}); err == nil {
		_, err = connection.Call(&codec.BasicConsume{Queue: streamName, Arguments: field.Table{}.With(message.OffsetHeader, field.String("first"))})
	}
	for next := uint64(0); err == nil; {
		var event *client.Event
		if event, err = connection.Receive(time.Now().Add(rig.StartTimeout)); err != nil {
			break
		} else if event.Kind != client.Delivery || binary.BigEndian.Uint64(event.Body) != next {
			return fmt.Errorf("message %d was due, and something else came", next)
		}
		if next++; next%(streamWindow/10) == 0 {
			read.Store(next)
			connection.Ack(event.Tag)
			err = connection.Flush()
		}
	}
	return err
}
