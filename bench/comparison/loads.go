//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/base/field"
)

// A load is something that one client may ask for, and that costs far more than its bytes.
type load struct {
	name, summary string
	// prepare sets the stage, and returns the part that is measured.
	prepare func(*neighbour) (act func())
	// memoryLimit is empty for the default.
	memoryLimit string
	leastNodes  int
}

var loads = []load{
	{name: "cc", summary: "One message with 26,000 empty CC keys to a fanout of 3,000 queues", prepare: emptyCopies},
	{name: "bcc", summary: "One message with 14,000 BCC headers", prepare: blindHeaders},
	{name: "headers", summary: "3,000 messages to a headers exchange with 10,000 bindings", prepare: headerBindings},
	{name: "wildcards", summary: "3,000 messages with a key of 60 words to 2,000 bindings like #.w1.#.w2.#", prepare: wildcardBindings},
	{name: "chain", summary: "3,000 messages through a chain of 2,000 exchanges", prepare: exchangeChain},
	{name: "cc-chain", summary: "One message with 13,000 CC keys through 2,000 topic exchanges, which is refused", prepare: copiesThroughChain},
	{name: "large-fanout", summary: "One message of 8 MB to a fanout of 300 queues", prepare: largeFanout},
	{name: "wide-fanout", summary: "100 small messages to a fanout of 20,000 queues", prepare: wideFanout},
	{name: "commit", summary: "A transaction of 10 MB to a fanout of 100 queues, in 128 MiB", prepare: fannedCommit, memoryLimit: "128MiB"},
	{name: "held-commits", summary: "Ten transactions of 60 MB to a queue on a full disk, in 512 MiB", prepare: heldCommits, memoryLimit: "512MiB", leastNodes: 3},
	{name: "large-messages", summary: "20 connections that each send ten messages of 16 MB, in 128 MiB", prepare: largeMessages, memoryLimit: "128MiB"},
	{name: "dead-letters", summary: "A max-length policy that dead-letters 500,000 messages", prepare: deadBacklog},
	{name: "policies", summary: "An import of 200 policies over 20,000 queues", prepare: policyImport},
	{name: "policy", summary: "A policy for 20,000 queues, set and deleted", prepare: policyForAll},
	{name: "import", summary: "An import of 20,000 queues and their bindings", prepare: queueImport},
	{name: "arguments", summary: "200 queues, bindings and consumers, with 13,000 arguments", prepare: largeArguments},
	{name: "delete-vhost", summary: "Deleting a vhost with 20,000 queues", prepare: vhostDeletion},
	{name: "delete-exchange", summary: "Deleting an exchange with 100,000 bindings", prepare: exchangeDeletion},
	{name: "close-exclusive", summary: "Closing a connection with 20,000 exclusive queues", prepare: exclusiveQueues},
	{name: "close-consumers", summary: "Closing a connection with 1,900 channels and 19,000 consumers", prepare: manyConsumers},
	{name: "parts", summary: "A queue of 256 parts: 500 consumers come, take 5,000 messages and go, and it is deleted", prepare: manyParts(false)},
	{name: "active-parts", summary: "The same, with a single active consumer for each part", prepare: manyParts(true)},
	{name: "stream-fanout", summary: "1,000 consumers that read the same 1,000 messages of a stream", prepare: streamReaders(1000, 1000)},
	{name: "stream-seeks", summary: "300 consumers that each read 1,000 messages from another place in a stream of 500 MB", prepare: streamReaders(300, 500_000)},
	{name: "links", summary: "A connection of AMQP 1.0 with 20,000 links that each drain a queue, and its end", prepare: manyLinks},
	{name: "sql-filters", summary: "20 links whose SQL filter of 40 LIKEs passes none of a stream's 20,000 messages", prepare: costlyFilters},
	{name: "listings", summary: "The API's lists, with 19,000 queues and consumers and 42,000 channels", prepare: listings},
	{name: "permissions", summary: "A new user, beside 3,000 connections with 20 topic permissions", prepare: permissionChange},
	{name: "storm", summary: "3,000 connections to all nodes, 100 at a time, of which a limit must let in exactly 2,000", prepare: connectionStorm},
}

// copies is a CC header.
func copies(count int, key func(number int) string) field.Table {
	keys := make([]field.Value, count)
	for number := range keys {
		keys[number] = field.String(key(number))
	}
	return field.Table{}.With("CC", field.Array(keys...))
}

func emptyCopies(n *neighbour) func() {
	n.queues(n.scaled(3000))
	return n.publishing(burst{exchange: "amq.fanout", headers: copies(26_000, func(int) string { return "" }), count: 1})
}

func blindHeaders(n *neighbour) func() {
	n.queues(1)
	return n.publishing(burst{key: "q0", headers: slices.Repeat(field.Table{}.With("BCC", field.Array()), min(n.scaled(14_000), 14_000)), count: 1})
}

func headerBindings(n *neighbour) func() {
	n.bindings("amq.headers", n.scaled(10_000), func(number int) (string, amqp091.Table) {
		return "", amqp091.Table{"x-match": "all", "kind": "order", "customer": number}
	})
	headers := field.Table{}.With("kind", field.String("order")).With("customer", field.Int(0))
	return n.publishing(burst{exchange: "amq.headers", headers: headers, count: n.scaled(3000), size: 100})
}

// wordCount is the length of a key whose words have at most three letters.
const wordCount = 60

func longKey() string {
	words := make([]string, wordCount)
	for number := range words {
		words[number] = numbered("w", number)
	}
	return strings.Join(words, ".")
}

func wildcardBindings(n *neighbour) func() {
	n.bindings("amq.topic", n.scaled(2000), func(number int) (string, amqp091.Table) {
		return fmt.Sprintf("#.w%d.#.w%d.#", number/wordCount, number%wordCount), nil
	})
	return n.publishing(burst{exchange: "amq.topic", key: longKey(), count: n.scaled(3000), size: 100})
}

// chain binds x0 to x1 and so on, and the last to q0.
func (n *neighbour) chain(kind, key string, length int) {
	n.queues(1)
	n.repeat(length, func(channel *amqp091.Channel, number int) error {
		return channel.ExchangeDeclare(numbered("x", number), kind, true, false, false, false, nil)
	})
	n.repeat(length, func(channel *amqp091.Channel, number int) error {
		if number == length-1 {
			return channel.QueueBind("q0", key, numbered("x", number), false, nil)
		}
		return channel.ExchangeBind(numbered("x", number+1), key, numbered("x", number), false, nil)
	})
}

func exchangeChain(n *neighbour) func() {
	n.chain("fanout", "", n.scaled(2000))
	return n.publishing(burst{exchange: "x0", count: n.scaled(3000), size: 100})
}

func copiesThroughChain(n *neighbour) func() {
	n.chain("topic", "#", n.scaled(2000))
	return n.publishing(burst{exchange: "x0", headers: copies(13_000, strconv.Itoa), count: 1})
}

func largeFanout(n *neighbour) func() {
	n.queues(n.scaled(300))
	return n.publishing(burst{exchange: "amq.fanout", count: 1, size: 8e6})
}

func wideFanout(n *neighbour) func() {
	n.queues(n.scaled(20_000))
	return n.publishing(burst{exchange: "amq.fanout", count: 100, size: 100})
}

func fannedCommit(n *neighbour) func() {
	n.queues(100)
	return func() {
		if channel := n.transact(burst{exchange: "amq.fanout", count: n.scaled(10_000), size: 1000}); n.err == nil {
			n.check(channel.TxCommit())
		}
	}
}

func largeMessages(n *neighbour) func() {
	n.queues(1)
	return func() {
		failures := make([]error, 20)
		var publishing sync.WaitGroup
		for i := range failures {
			own := *n
			publishing.Go(func() {
				own.publish(burst{key: "q0", count: n.scaled(10), size: 16e6})
				failures[i] = own.err
			})
		}
		publishing.Wait()
		n.check(cmp.Or(failures...))
	}
}

// heldCommits gives each connection a second. No commit can be answered, and a node that is full stops reading.
func heldCommits(n *neighbour) func() {
	owner := n.cluster.Nodes[2]
	n.each(n.dial(owner), 1, func(channel *amqp091.Channel, _ int) error { return declare(channel, "held", nil) })
	n.check(owner.Strike(syscall.SIGKILL))
	owner.Stop()
	n.check(n.cluster.Restart(owner, "--disk-free-limit", "1000000GiB"))
	n.check(n.cluster.AwaitMembers(n.ctx))
	return func() {
		answers := make(chan error, 10)
		for range cap(answers) {
			go func(own neighbour) {
				if channel := own.transact(burst{key: "held", count: n.scaled(58_000), size: 1 << 10}); own.err == nil {
					own.check(channel.TxCommit())
				}
				answers <- own.err
			}(*n)
			select {
			case err := <-answers:
				n.check(cmp.Or(err, errors.New("a commit to a full disk succeeded")))
			case <-time.After(time.Second):
			}
		}
	}
}

func deadBacklog(n *neighbour) func() {
	count := n.scaled(500_000)
	n.queues(2)
	n.publish(burst{key: "q0", count: count, size: 100})
	channel := n.open(n.dial(n.node()))
	return func() {
		definition := object{"max-length": 0, "dead-letter-exchange": "", "dead-letter-routing-key": "q1"}
		if n.request(http.MethodPut, "/api/policies/%2F/short", object{"pattern": "^q0$", "definition": definition}); n.err != nil {
			return
		}
		n.check(n.cluster.Await(n.ctx, loadTimeout, func() error {
			dead, err := channel.QueueDeclarePassive("q1", true, false, false, false, nil)
			if err == nil && dead.Messages < count {
				err = fmt.Errorf("%d of %d messages have arrived", dead.Messages, count)
			}
			return err
		}))
	}
}

// streamReaders has each reader take 1,000 messages, from offsets that are spread evenly over a stream.
func streamReaders(readers, messages int) func(*neighbour) func() {
	const each = 1000
	return func(n *neighbour) func() {
		readers, messages := n.scaled(readers), max(n.scaled(messages), each)
		n.repeat(1, func(channel *amqp091.Channel, _ int) error {
			return declare(channel, "q0", amqp091.Table{"x-queue-type": "stream"})
		})
		n.publish(burst{key: "q0", count: messages, size: 1000})
		return func() {
			connection, done := n.dial(n.node()), make(chan error, readers)
			n.each(connection, readers, func(_ *amqp091.Channel, number int) error {
				go func() { done <- readStream(connection, "q0", (messages-each)*number/readers, each) }()
				return nil
			})
			for left, deadline := readers, time.After(loadTimeout); left > 0 && n.err == nil; left-- {
				select {
				case err := <-done:
					n.check(err)
				case <-deadline:
					n.check(fmt.Errorf("%d readers did not finish", left))
				}
			}
		}
	}
}

func readStream(connection *amqp091.Connection, stream string, first, count int) error {
	const prefetch = 50
	channel, err := connection.Channel()
	if err != nil {
		return err
	} else if err := channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(stream, "", false, false, false, false, amqp091.Table{"x-stream-offset": first})
	for i := 0; i < count && err == nil; i++ {
		if delivery := <-deliveries; delivery.Headers["x-stream-offset"] != int64(first+i) {
			return fmt.Errorf("offset %d was due, and %v came", first+i, delivery.Headers["x-stream-offset"])
		} else if (i+1)%prefetch == 0 {
			err = delivery.Ack(true)
		}
	}
	return errors.Join(err, channel.Close())
}
