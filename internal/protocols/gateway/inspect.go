package gateway

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// onLine does with a queue what AMQP has no method for. The user must be allowed to read it.
// The work begins in a turn, and calls done in one.
func (d *Direct) onLine(name string, work func(*channel, *courier.Line, func(rpc.Outcome)) *codec.Error) error {
	g, ended := d.far.gateway, make(chan error, 1)
	if !g.loop.Do(func() {
		ch := d.far.channels[directChannel]
		if ch == nil || ch.vhost() == nil {
			ended <- ErrNotServing
			return
		}
		if err := ch.onQueue(read, name); err != nil {
			ended <- err
			return
		}
		ch.caughtUp = true // there is no method to begin again
		err := ch.withLine(name, func(record *catalog.Queue, line *courier.Line) *codec.Error {
			down := ch.down(record)
			return work(ch, line, func(outcome rpc.Outcome) {
				if outcome != rpc.OK {
					ended <- down
				}
				close(ended)
			})
		})
		if err != nil {
			ended <- err
		}
	}) {
		return ErrNotServing
	}
	select {
	case err := <-ended:
		return err
	case <-d.ctx.Done():
		return context.Cause(d.ctx)
	}
}

// Glimpse is a message whose body may be cut short of its Size.
type Glimpse struct {
	message.Message
	Size        int
	Redelivered bool
}

// Peek returns a queue's first ready messages, and leaves no trace on them.
func (d *Direct) Peek(name string, count int) ([]Glimpse, error) {
	var seen []Glimpse
	if err := d.onLine(name, func(_ *channel, line *courier.Line, done func(rpc.Outcome)) *codec.Error {
		var next func(courier.Answer)
		next = func(answer courier.Answer) {
			if len(answer.Message) > 0 {
				seen = append(seen, Glimpse{slices.Clone(answer.Message), answer.Count, answer.Redelivered})
			}
			if len(answer.Message) == 0 || len(seen) >= count {
				done(answer.Outcome)
			} else {
				line.Peek(answer.ID+1, next)
			}
		}
		line.Peek(0, next)
		return nil
	}); err != nil {
		return nil, err
	}
	return seen, nil
}
