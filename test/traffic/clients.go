package traffic

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
)

// Marker is in the body of every message, for finding them on a disk.
const Marker = "traffic-payload-"

// The pace keeps messages in flight without starving the nodes' heartbeats on
// a small machine.
const (
	burstSize      = 5
	burstInterval  = 5 * time.Millisecond
	maxUnconfirmed = 250
)

func parse(message amqp091.Delivery) delivery {
	digits, marked := strings.CutPrefix(string(message.Body), Marker)
	number, err := strconv.Atoi(digits)
	if !marked || err != nil {
		number = -1 // The audit refuses it.
	}
	return delivery{number, message.Redelivered}
}

func persistent(number int) amqp091.Publishing {
	return client.Persistent(Marker + strconv.Itoa(number))
}

// mixed makes every third message persistent, so that both kinds are among the held and the acked.
func mixed(number int) amqp091.Publishing {
	message := persistent(number)
	if number%3 != 0 {
		message.DeliveryMode = amqp091.Transient
	}
	return message
}

// publisher sends numbered messages until it is stopped or its channel ends.
type publisher struct {
	channel *client.Channel
	compose func(number int) amqp091.Publishing
	stop    func()
	// done is closed when every publish has its answer or can get none.
	done chan struct{}
}

type pendingPublish struct {
	number       int
	confirmation *amqp091.DeferredConfirmation
}

func startPublisher(channel *client.Channel, queue string, compose func(int) amqp091.Publishing, record *ledger) *publisher {
	stopped, pending := make(chan struct{}), make(chan pendingPublish, maxUnconfirmed)
	p := &publisher{channel: channel, compose: compose, stop: sync.OnceFunc(func() { close(stopped) }), done: make(chan struct{})}
	go p.publish(queue, record, stopped, pending)
	go p.collect(record, pending)
	return p
}

func (p *publisher) publish(queue string, record *ledger, stopped <-chan struct{}, pending chan<- pendingPublish) {
	defer close(pending)
	for pace := time.Tick(burstInterval); ; {
		for range burstSize {
			number := record.issue()
			confirmation, err := p.channel.PublishWithDeferredConfirm("", queue, false, false, p.compose(number))
			if err != nil {
				return
			}
			pending <- pendingPublish{number, confirmation}
		}
		select {
		case <-stopped:
			return
		case <-pace:
		}
	}
}

func (p *publisher) collect(record *ledger, pending <-chan pendingPublish) {
	defer close(p.done)
	for publish := range pending {
		// The library reports a closed channel as a nack.
		if publish.confirmation.Wait() {
			record.answer(publish.number, acked)
		} else if !p.channel.IsClosed() {
			record.answer(publish.number, nacked)
		}
	}
}

// consumer acks all but the held messages until it is cancelled or its channel ends.
type consumer struct {
	*client.Consumer
	done chan struct{}
}

func startConsumer(channel *client.Channel, queue string, record *ledger) *consumer {
	c := &consumer{channel.Subscribe(queue), make(chan struct{})}
	go func() {
		defer close(c.done)
		for message := range c.Deliveries {
			// The ack goes first, so that whoever sees the record may close the channel.
			received := parse(message)
			if !held(received.number) {
				_ = message.Ack(false) // If the channel has ended, the message comes again.
			}
			record.receive(received)
		}
	}()
	return c
}
