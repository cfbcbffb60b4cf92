//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/cli/perf"
	codec091 "github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/test/amqp10client"
)

const (
	pairQueue, pairAddress = "pair", "/queues/pair"
	flushSize              = 64 << 10
	// A consumer without a prefetch renews its credit, and reports its count, once in so many messages.
	renewalInterval = 1000
)

// An amqp10Pair is a publisher and a consumer with the sizes and windows of a workload of AMQP 0-9-1.
type amqp10Pair struct {
	like string
	// With crossed, the consumer speaks AMQP 0-9-1.
	crossed bool

	perf.Workload
	url      *url.URL
	consumed *atomic.Uint64
}

func (p amqp10Pair) run(l *protocolLoad) (result protocolResult, err error) {
	if p.Workload, err = perf.Find(p.like); err != nil {
		return result, err
	}
	p.url, p.consumed = l.cluster.Nodes[0].URL(), new(atomic.Uint64)
	connection, err := client.Dial(l.ctx, p.url, client.Options{})
	if err != nil {
		return result, err
	}
	defer connection.Abort()
	kind := classic
	if p.confirms() {
		kind = perf.Quorum
	}
	if _, err := connection.Call(&codec091.QueueDeclare{Queue: pairQueue, Durable: true, Arguments: field.Table{}.With("x-queue-type", field.String(kind))}); err != nil {
		return result, err
	} else if p.crossed {
		return l.timed(p.consumed, p.publish, func(ctx context.Context) error { return p.consumeCrossed(ctx, connection) })
	}
	return l.timed(p.consumed, p.publish, p.consume)
}

func (p amqp10Pair) confirms() bool { return p.Unconfirmed > 0 }

func (p amqp10Pair) mode() codec.SettleMode {
	if p.confirms() {
		return codec.Unsettled
	}
	return codec.Settled
}

func (p amqp10Pair) dial(ctx context.Context) (*amqp10client.Connection, error) {
	c, err := amqp10client.Dial(p.url.String(), amqp10client.Options{})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = c.Close() })
	}
	return c, err
}

// publish keeps within its link's credit and its session's window. Each message is one frame.
func (p amqp10Pair) publish(ctx context.Context) error {
	c, err := p.dial(ctx)
	if err != nil {
		return err
	}
	encoded := amqp10client.Message(p.confirms(), make([]byte, p.BodySize))
	body := encoded[len(encoded)-p.BodySize:]
	creditEnd, err := c.Publisher(0, pairAddress, p.mode())
	for sent, confirmed := uint32(0), uint32(0); err == nil; {
		switch {
		case sent == creditEnd || !c.HasWindow() || p.confirms() && int(sent-confirmed) >= p.Unconfirmed:
			err = awaitAnswer(c, &creditEnd, &confirmed)
		case uint64(sent)-p.consumed.Load() >= uint64(p.InFlight):
			err = c.Flush()
			time.Sleep(100 * time.Microsecond)
		case c.Unsent() >= flushSize:
			err = c.Flush()
		default:
			binary.BigEndian.PutUint64(body, uint64(sent))
			c.Transfer(0, !p.confirms(), false, encoded)
			sent++
		}
	}
	return err
}

func awaitAnswer(c *amqp10client.Connection, creditEnd, confirmed *uint32) error {
	f, err := c.Next()
	var d codec.Disposition
	switch {
	case err != nil:
		return err
	case f.Kind == codec.KindFlow:
		if flow, _ := f.Flow(); flow.Handle.Set {
			*creditEnd = flow.DeliveryCount.N + flow.Credit.N
		}
	case f.Kind == codec.KindDisposition && f.Disposition(&d) == nil && d.State.Kind == codec.Accepted:
		*confirmed += d.Last - d.First + 1
	default:
		return amqp10client.Unexpected(f)
	}
	return nil
}

func (p amqp10Pair) consume(ctx context.Context) error {
	c, err := p.dial(ctx)
	if err != nil {
		return err
	}
	credit, interval := uint32(p.InFlight), uint32(renewalInterval)
	if p.confirms() {
		credit, interval = uint32(p.Prefetch), uint32(p.AckEvery)
	}
	err = c.Consumer(0, pairAddress, p.mode())
	c.Grant(0, 0, credit)
	for had := uint32(0); err == nil; {
		var f *codec.Frame
		if f, err = c.Expect(codec.KindTransfer); err != nil {
			break
		} else if binary.BigEndian.Uint64(f.Payload[len(f.Payload)-p.BodySize:]) != uint64(had) {
			return fmt.Errorf("message %d was due, and another came", had)
		}
		if had++; had%interval == 0 {
			if p.consumed.Store(uint64(had)); p.confirms() {
				c.Settle(had-interval, had-1, codec.Accepted)
			}
			c.Grant(0, had, credit)
		}
	}
	return err
}

func (p amqp10Pair) consumeCrossed(ctx context.Context, connection *client.Connection) error {
	defer context.AfterFunc(ctx, connection.Abort)()
	_, err := connection.Call(&codec091.BasicConsume{Queue: pairQueue, NoAck: true})
	for had := uint64(0); err == nil; {
		event, err := connection.Receive(time.Now().Add(rig.StartTimeout))
		if err != nil || event.Kind != client.Delivery || binary.BigEndian.Uint64(event.Body) != had {
			return errors.Join(err, fmt.Errorf("message %d was due", had))
		}
		if had++; had%renewalInterval == 0 {
			p.consumed.Store(had)
		}
	}
	return err
}
