//go:build chaos

package chaos_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/client"
)

// untilDropped is for the library's calls. They end with the socket, as those of the other library do.
var untilDropped = context.Background()

func begin(socket net.Conn) (*amqp10.Session, error) {
	connection, err := amqp10.NewConn(untilDropped, socket, &amqp10.ConnOptions{SASLType: amqp10.SASLTypePlain("guest", "guest"), IdleTimeout: 2 * heartbeat})
	if err != nil {
		return nil, err
	}
	return connection.NewSession(untilDropped, nil)
}

func (p publisher) workOnLink(ctx context.Context, s session) {
	address := client.Address(p.key)
	if p.exchange != "" {
		address = "/exchanges/" + p.exchange
	}
	sender, err := s.links.NewSender(untilDropped, address, nil)
	if err != nil {
		return
	}
	stream, id := p.newStream(s)
	pending := make(chan amqp10.SendReceipt, maxUnconfirmed)
	var publishing sync.WaitGroup
	publishing.Go(func() { p.transfer(ctx, sender, id, stream, pending) })
	number := 0
	for receipt := range pending {
		var state amqp10.DeliveryState
		if state, err = receipt.Wait(untilDropped); err == nil {
			outcome, now := chaos.Nacked, p.record.now()
			if _, accepted := state.(*amqp10.StateAccepted); accepted {
				outcome = chaos.Confirmed
			}
			p.record.with(func(*chaos.History) {
				stream.Publishes[number].Outcome, stream.Publishes[number].Answered = outcome, now
			})
		}
		number++
	}
	publishing.Wait()
	p.record.with(func(*chaos.History) {
		stream.Ended = p.record.now()
		if given, _ := errors.AsType[*amqp10.Error](err); given != nil && given.Condition != amqp10.ErrCondConnectionForced {
			stream.Refusal = given.Error()
		}
	})
}

func (p publisher) transfer(ctx context.Context, sender *amqp10.Sender, id int32, stream *chaos.Stream, pending chan<- amqp10.SendReceipt) {
	defer close(pending)
	for number, pace := int32(0), time.Tick(p.interval); ctx.Err() == nil; <-pace {
		for range burstSize {
			m := client.Durable(string(body(chaos.Message{Stream: id, Number: number})))
			number++
			m.Header.Durable, m.ApplicationProperties = !p.mixed || number%3 != 0, map[string]any{keyHeader: id}
			began := p.record.now()
			p.record.with(func(*chaos.History) { stream.Publishes = append(stream.Publishes, chaos.Publish{Sent: began}) })
			receipt, err := sender.SendWithReceipt(untilDropped, m, nil)
			if err != nil {
				return
			} else if waited := (chaos.Span{From: began, To: p.record.now()}); waited.To-waited.From > 1000 { // for credit
				p.record.with(func(*chaos.History) { stream.Blocked = append(stream.Blocked, waited) })
			}
			pending <- receipt
		}
	}
}

func (c consumer) workOnLink(ctx context.Context, s session) {
	subscription := c.subscribing(s.node)
	receiver, err := s.links.NewReceiver(ctx, client.Address(c.queue.name), &amqp10.ReceiverOptions{Credit: prefetch})
	if err != nil {
		return
	}
	deliveries := make(chan amqp091.Delivery)
	go func() {
		defer close(deliveries)
		for m, err := receiver.Receive(ctx, nil); err == nil; m, err = receiver.Receive(ctx, nil) {
			deliveries <- amqp091.Delivery{Acknowledger: settler{receiver: receiver, message: m}, Body: m.GetData(), Redelivered: !m.Header.FirstAcquirer}
		}
	}()
	c.consume(subscription, deliveries)
}

// A settler gives one message its outcome, in the words of AMQP 0-9-1. It has no Nack.
type settler struct {
	amqp091.Acknowledger
	receiver *amqp10.Receiver
	message  *amqp10.Message
}

func (s settler) Ack(uint64, bool) error { return s.receiver.AcceptMessage(untilDropped, s.message) }
func (s settler) Reject(uint64, bool) error {
	return s.receiver.ReleaseMessage(untilDropped, s.message)
}
