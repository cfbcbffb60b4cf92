package client

import (
	"context"
	"errors"
	"net/url"
	"testing"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/warrenmq/warren/test/harness"
)

// A Session is one of AMQP 1.0, on a connection of its own. Both end with the test, and a surprise ends the test.
type Session struct {
	*amqp10.Session
	Connection *amqp10.Conn
	// Context bounds all of the session's waits together.
	Context context.Context
	t       testing.TB
}

// Begin connects over AMQP 1.0.
func Begin(t testing.TB, url string) *Session {
	t.Helper()
	s, err := TryBegin(t, url, nil)
	harness.Check(t, err)
	return s
}

// TryBegin takes options, which may be nil.
func TryBegin(t testing.TB, url string, options *amqp10.ConnOptions) (s *Session, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*harness.Patience)
	t.Cleanup(cancel)
	s = &Session{Context: ctx, t: t}
	if s.Connection, err = amqp10.Dial(ctx, url, options); err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = s.Connection.Close() })
	s.Session, err = s.Connection.NewSession(ctx, nil)
	return s, err
}

// Address is a queue's.
func Address(queue string) string { return "/queues/" + url.PathEscape(queue) }

// A Sender is a link that publishes.
type Sender struct {
	*amqp10.Sender
	session *Session
}

// Sender attaches one. The empty address is the anonymous terminus.
func (s *Session) Sender(address string, options *amqp10.SenderOptions) *Sender {
	s.t.Helper()
	sender, err := s.NewSender(s.Context, address, options)
	harness.Check(s.t, err)
	return &Sender{sender, s}
}

// Durable makes a message of one data section.
func Durable(body string) *amqp10.Message {
	return &amqp10.Message{Header: &amqp10.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{[]byte(body)}}
}

// Outcome sends a message, and waits for what becomes of it.
func (s *Sender) Outcome(m *amqp10.Message) (amqp10.DeliveryState, error) {
	receipt, err := s.SendWithReceipt(s.session.Context, m, nil)
	if err != nil {
		return nil, err
	}
	return receipt.Wait(s.session.Context)
}

// Store requires that each message is accepted.
func (s *Sender) Store(messages ...*amqp10.Message) {
	s.session.t.Helper()
	for _, m := range messages {
		state, err := s.Outcome(m)
		harness.Check(s.session.t, err)
		if _, accepted := state.(*amqp10.StateAccepted); !accepted {
			s.session.t.Fatalf("the outcome is %#v", state)
		}
	}
}

// StoreBodies is Store for durable messages.
func (s *Sender) StoreBodies(bodies ...string) {
	s.session.t.Helper()
	for _, body := range bodies {
		s.Store(Durable(body))
	}
}

// A Receiver is a link that consumes.
type Receiver struct {
	*amqp10.Receiver
	session *Session
}

// Receiver attaches one. Without options it has much credit.
func (s *Session) Receiver(address string, options *amqp10.ReceiverOptions) *Receiver {
	s.t.Helper()
	if options == nil {
		options = &amqp10.ReceiverOptions{Credit: 1000}
	}
	receiver, err := s.NewReceiver(s.Context, address, options)
	harness.Check(s.t, err)
	return &Receiver{receiver, s}
}

// Next waits for a message.
func (r *Receiver) Next() *amqp10.Message {
	r.session.t.Helper()
	ctx, cancel := context.WithTimeout(r.session.Context, harness.Patience)
	defer cancel()
	m, err := r.Receive(ctx, nil)
	harness.Check(r.session.t, err)
	return m
}

// Expect requires just these bodies next, and settles nothing.
func (r *Receiver) Expect(bodies ...string) (messages []*amqp10.Message) {
	r.session.t.Helper()
	for _, body := range bodies {
		m := r.Next()
		harness.Equal(r.session.t, "body", string(m.GetData()), body)
		messages = append(messages, m)
	}
	return messages
}

// Take is Expect, and accepts them.
func (r *Receiver) Take(bodies ...string) []*amqp10.Message {
	r.session.t.Helper()
	messages := r.Expect(bodies...)
	for _, m := range messages {
		harness.Check(r.session.t, r.AcceptMessage(r.session.Context, m))
	}
	return messages
}

// ExpectCondition requires an error that the broker has given.
func ExpectCondition(t testing.TB, err error, condition amqp10.ErrCond, description string) {
	t.Helper()
	given, fromBroker := errors.AsType[*amqp10.Error](err)
	if !fromBroker || given == nil || given.Condition != condition {
		t.Fatalf("got %v, want %s", err, condition)
	}
	harness.Match(t, "description", given.Description, description)
}
