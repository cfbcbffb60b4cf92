package httpapi

import (
	"cmp"
	"context"
	"errors"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A session is a request's way to the broker, as the user in the vhost of its path. Its handler waits for each step,
// off the loop. What the broker tells it on the loop is in its methods, as a broker.Transport and a broker.Endpoint.
type session struct {
	*broker.Session
	ctx    context.Context
	loop   *loop.Real
	client *broker.Client
	// ended has the first reason to stop waiting.
	ended chan error
	// outcomes has that of the one publish. The others say that more of it may follow, and that a message has come.
	outcomes           chan broker.Outcome
	resumed, delivered chan broker.None
}

// inSession lends a session. A trusted one needs no permissions. It returns once all that was settled is committed, and all else requeued.
func (c *call) inSession(trusted bool, use func(*session) error) error {
	shard := c.Broker.NextShard()
	s := &session{ctx: c.ctx, loop: c.Loop.Shards[shard], ended: make(chan error, 1), outcomes: make(chan broker.Outcome, 1)}
	s.resumed, s.delivered = make(chan broker.None, 1), make(chan broker.None, 1)
	err := broker.ErrNotServing
	s.loop.Do(func() {
		if s.client, err = c.Broker.Shards[shard].ConnectInternally(s, catalog.Access{User: c.user.Name, Vhost: c.vhost()}, trusted); err == nil {
			s.Session = s.client.NewSession(1, s)
			s.Open(func(error) {}) // no limit holds for it
		}
	})
	if refusal.Of(err).Cause == refusal.NotAllowed {
		return accessRefused(noPermissions(c.user.Name, c.vhost()))
	} else if err != nil {
		return err
	}
	defer s.loop.Do(s.client.Release)
	err = use(s)
	finished := make(chan broker.None)
	closeErr := s.do(func() error {
		s.client.Finish(func() { close(finished) })
		s.Close()
		return nil
	})
	if closeErr == nil {
		_, closeErr = wait(s, finished)
	}
	return cmp.Or(err, closeErr)
}

// do takes a step on the loop.
func (s *session) do(step func() error) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx) // so that a get whose client has gone removes nothing
	}
	err := broker.ErrNotServing
	s.loop.Do(func() {
		if s.client.IsOpen() {
			err = step()
		}
	})
	return err
}

// wait returns the next result, or why none will come.
func wait[T any](s *session, results <-chan T) (result T, err error) {
	select {
	case result = <-results:
		return result, nil
	case err = <-s.ended:
		return result, err
	case <-s.ctx.Done():
		return result, context.Cause(s.ctx)
	}
}

// request waits for the broker to carry one out. Keep, unless nil, copies what the result borrows.
func request[T any](s *session, r broker.Request[T], keep func(*T)) (result T, err error) {
	results := make(chan T, 1)
	err = s.do(func() error {
		broker.Do(s.Session, r, func(result T, err error) {
			if err != nil {
				s.Fail(err)
				return
			} else if keep != nil {
				keep(&result)
			}
			results <- result
		})
		return nil
	})
	if err != nil {
		return result, err
	}
	return wait(s, results)
}

// perform is request in a session of its own.
func perform[T any](c *call, r broker.Request[T]) error {
	return c.inSession(false, func(s *session) error {
		_, err := request(s, r, nil)
		return err
	})
}

// publish waits for the outcome of a mandatory message. The body goes in as a connection's would, so that the same bounds hold for it.
func (s *session) publish(header *broker.Header, body []byte) (broker.Outcome, error) {
	const firstPart, laterParts = 8 << 10, 128 << 10
	header.Mandatory, header.Size, header.Encoded = true, uint64(len(body)), header.Properties.Append(nil)
	err := s.feed(len(header.Encoded), func() error { return cmp.Or(s.Publisher.EnableConfirms(), s.Publisher.Begin(header)) })
	for size := firstPart; err == nil && len(body) > 0; size = laterParts {
		part := body[:min(len(body), size)]
		body = body[len(part):]
		err = s.feed(len(part), func() error { return s.Publisher.Append(part) })
	}
	if err != nil {
		return 0, err
	}
	return wait(s, s.outcomes)
}

// feed hands over some bytes of a message, and waits until the broker takes more, if there are any.
func (s *session) feed(size int, hand func() error) error {
	stopped := false
	err := s.do(func() error {
		s.client.Input.Begin(size, nil)
		err := hand()
		stopped = s.client.Input.End(0, false) && s.Publisher.Remaining() > 0
		return err
	})
	if err == nil && stopped {
		_, err = wait(s, s.resumed)
	}
	return err
}

// echo passes a message through a queue of its own. That is a reply queue, which no limit or policy touches.
func (s *session) echo() error {
	replies, err := request(s, &broker.Subscribe{Queue: broker.ReplyPrefix, NoAck: true}, nil)
	if err != nil {
		return err
	}
	if outcome, err := s.publish(&broker.Header{Key: []byte(replies.Queue)}, nil); err != nil || outcome != broker.Stored {
		return cmp.Or(err, errors.New("a message did not come back from its queue"))
	}
	_, err = wait(s, s.delivered)
	return err
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (s *session) Confirm(_ uint64, _ int, outcome broker.Outcome) { offer(s.outcomes, outcome) }
func (s *session) Resume()                                         { offer(s.resumed, broker.None{}) }
func (s *session) Fail(err error)                                  { offer(s.ended, err) }
func (s *session) Disconnect(why error, _ bool)                    { s.Fail(why) }

func (s *session) Deliver(string, broker.Run) int {
	offer(s.delivered, broker.None{})
	return 0
}

// It has no connection, and sends one thing at a time, so the rest has nothing to do.

func (*session) Peer() broker.Peer      { return broker.Peer{Remote: "the HTTP API"} }
func (*session) Backlog() int           { return 0 }
func (*session) Progress() uint64       { return 0 }
func (*session) Blocked(string)         {}
func (*session) Return(message.Message) {}
func (*session) Cancel(string) bool     { return false }
func (*session) Closed()                {}
