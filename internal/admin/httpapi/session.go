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
	// outcomes has that of the one publish, and delivered says that a message has come.
	outcomes  chan broker.Outcome
	delivered chan broker.None
}

// inSession lends a session. A trusted one needs no permissions. It returns once all that was settled is committed, and all else requeued.
func (c *call) inSession(trusted bool, use func(*session) error) error {
	s := &session{ctx: c.ctx, loop: c.Loop, ended: make(chan error, 1), outcomes: make(chan broker.Outcome, 1), delivered: make(chan broker.None, 1)}
	err := broker.ErrNotServing
	c.Loop.Do(func() {
		if s.client, err = c.Broker.ConnectInternally(s, catalog.Access{User: c.user.Name, Vhost: c.vhost()}, trusted); err == nil {
			s.Session = s.client.NewSession(1, s)
			s.Open(func(error) {}) // no limit holds for it
		}
	})
	if refusal.Of(err).Cause == refusal.NotAllowed {
		return accessRefused(noPermissions(c.user.Name, c.vhost()))
	} else if err != nil {
		return err
	}
	defer c.Loop.Do(s.client.Release)
	err = use(s)
	finished := make(chan broker.None)
	_, closeErr := await(s, finished, func() error {
		s.client.Finish(func() { close(finished) })
		s.Close()
		return nil
	})
	return cmp.Or(err, closeErr)
}

// do takes a step on the loop.
func (s *session) do(step func() error) error {
	err := broker.ErrNotServing
	s.loop.Do(func() {
		if s.client.IsOpen() {
			err = step()
		}
	})
	return err
}

// await is do for a step whose result comes later.
func await[T any](s *session, results <-chan T, step func() error) (result T, err error) {
	if err := s.do(step); err != nil {
		return result, err
	}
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
func request[T any](s *session, r broker.Request[T], keep func(*T)) (T, error) {
	results := make(chan T, 1)
	return await(s, results, func() error {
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
}

// perform is request in a session of its own.
func perform[T any](c *call, r broker.Request[T]) error {
	return c.inSession(false, func(s *session) error {
		_, err := request(s, r, nil)
		return err
	})
}

// publish waits for the outcome of a mandatory message.
func (s *session) publish(header *broker.Header, body []byte) (broker.Outcome, error) {
	header.Mandatory, header.Size, header.Encoded = true, uint64(len(body)), header.Properties.Append(nil)
	return await(s, s.outcomes, func() error {
		err := cmp.Or(s.Publisher.EnableConfirms(), s.Publisher.Begin(header))
		if err == nil && len(body) > 0 {
			err = s.Publisher.Append(body)
		}
		return err
	})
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
	_, err = await(s, s.delivered, func() error { return nil })
	return err
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (s *session) Confirm(_ uint64, _ int, outcome broker.Outcome) { offer(s.outcomes, outcome) }
func (s *session) Fail(err error)                                  { offer(s.ended, err) }
func (s *session) Disconnect(why error, _ bool)                    { s.Fail(why) }

func (s *session) Blocked(reason string) {
	if reason != "" {
		s.Fail(errors.New("publishers are blocked, and the message may yet be stored: " + reason))
	}
}

func (s *session) Deliver(string, broker.Run) int {
	offer(s.delivered, broker.None{})
	return 0
}

// It has no connection, and sends one thing at a time, so the rest has nothing to do.

func (*session) Peer() broker.Peer      { return broker.Peer{Remote: "the HTTP API"} }
func (*session) Backlog() int           { return 0 }
func (*session) Progress() uint64       { return 0 }
func (*session) Resume()                {}
func (*session) Return(message.Message) {}
func (*session) Cancel(string) bool     { return false }
func (*session) Closed()                {}
