//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

// callers is enough channels for declares and binds to share their syncs.
const callers = 100

// A neighbour is the client that makes a load. After its first error it does nothing, so loads need not check.
// Its connections end with its context.
type neighbour struct {
	ctx     context.Context
	cluster *rig.Cluster
	scaled  func(count int) int
	err     error
}

func (n *neighbour) check(err error) { n.err = cmp.Or(n.err, err) }

// refused reports whether the error is the broker's answer to something that passes a limit.
func (n *neighbour) refused() bool {
	closed, _ := errors.AsType[*amqp091.Error](n.err)
	return client.HasCode(n.err, codec.PreconditionFailed) || closed != nil && closed.Code == amqp091.PreconditionFailed
}

// node is the one that the neighbour shares with the bystander.
func (n *neighbour) node() *rig.Node { return n.cluster.Nodes[0] }

func (n *neighbour) dial(node *rig.Node) *amqp091.Connection {
	if n.err != nil {
		return nil
	}
	// Without heartbeats, a node that stands still shows as a gap and not as a failure.
	connection, err := amqp091.DialConfig(node.URL().String()+"/?heartbeat=0", amqp091.Config{Dial: func(network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{}).DialContext(n.ctx, network, address)
		if err == nil {
			context.AfterFunc(n.ctx, func() { _ = socket.Close() })
		}
		return socket, err
	}})
	n.check(err)
	return connection
}

func (n *neighbour) open(connection *amqp091.Connection) *amqp091.Channel {
	if n.err != nil {
		return nil
	}
	channel, err := connection.Channel()
	n.check(err)
	return channel
}

// each calls with every number below count, on several channels of a connection at once.
func (n *neighbour) each(connection *amqp091.Connection, count int, call func(channel *amqp091.Channel, number int) error) {
	failures := make([]error, min(count, callers))
	var calling sync.WaitGroup
	for first := range failures {
		if channel := n.open(connection); channel != nil {
			calling.Go(func() {
				for number := first; number < count && failures[first] == nil; number += callers {
					failures[first] = call(channel, number)
				}
			})
		}
	}
	calling.Wait()
	n.check(cmp.Or(failures...))
}

// repeat is each on a new connection.
func (n *neighbour) repeat(count int, call func(channel *amqp091.Channel, number int) error) {
	n.each(n.dial(n.node()), count, call)
}

func numbered(prefix string, number int) string { return prefix + strconv.Itoa(number) }

// local adds the argument that has a queue owned by the node that declares it.
func local(arguments amqp091.Table) amqp091.Table {
	all := amqp091.Table{"x-queue-leader-locator": "client-local"}
	maps.Copy(all, arguments)
	return all
}

func declare(channel *amqp091.Channel, name string, arguments amqp091.Table) error {
	_, err := channel.QueueDeclare(name, true, false, false, false, local(arguments))
	return err
}

// queues declares q0 and onwards, and binds them to amq.fanout.
func (n *neighbour) queues(count int) {
	n.repeat(count, func(channel *amqp091.Channel, number int) error {
		return cmp.Or(declare(channel, numbered("q", number), nil), channel.QueueBind(numbered("q", number), "", "amq.fanout", false, nil))
	})
}

// bindings binds q0 to an exchange many times.
func (n *neighbour) bindings(exchange string, count int, binding func(number int) (key string, arguments amqp091.Table)) {
	n.queues(1)
	n.repeat(count, func(channel *amqp091.Channel, number int) error {
		key, arguments := binding(number)
		return channel.QueueBind("q0", key, exchange, false, arguments)
	})
}

// A burst is equal persistent messages, sent without waiting for their confirms.
type burst struct {
	exchange, key string
	headers       field.Table
	count, size   int
}

// publish waits for the last confirm.
func (n *neighbour) publish(b burst) {
	route, err := client.NewRoute(codec.BasicPublish{Exchange: b.exchange, RoutingKey: b.key})
	if n.check(err); n.err != nil {
		return
	}
	connection, err := client.Dial(n.ctx, n.node().URL(), client.Options{Timeout: loadTimeout})
	if n.check(err); n.err != nil {
		return
	}
	publisher, err := client.NewPublisher(connection, min(b.count, client.MaxWindow))
	if n.check(err); n.err != nil {
		return
	}
	defer func() { _ = publisher.Close() }() // the confirms have told all there is to know
	properties, body := (&message.Properties{DeliveryMode: message.Persistent, Headers: b.headers}).Append(nil), make([]byte, b.size)
	for sent := 0; sent < b.count && n.err == nil; sent++ {
		n.check(publisher.Publish(route, properties, body))
	}
	n.check(publisher.Settle())
}

// publishing is publish as a load.
func (n *neighbour) publishing(b burst) func() { return func() { n.publish(b) } }

// transact sends a burst in a transaction, which it leaves to the caller to commit.
func (n *neighbour) transact(b burst) *amqp091.Channel {
	channel := n.open(n.dial(n.node()))
	if n.err == nil {
		n.check(channel.Tx())
	}
	message := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: make([]byte, b.size)}
	for sent := 0; sent < b.count && n.err == nil; sent++ {
		n.check(channel.Publish(b.exchange, b.key, false, false, message))
	}
	return channel
}

// An object is a JSON object.
type object = map[string]any

// request calls the HTTP API, with a document unless that is nil.
func (n *neighbour) request(method, path string, document object) {
	var body []byte
	if document != nil {
		var err error
		body, err = json.Marshal(document)
		n.check(err)
	}
	if n.err == nil {
		n.check(n.node().Send(n.ctx, method, path, string(body)))
	}
}

func (n *neighbour) get(paths ...string) {
	for _, path := range paths {
		n.request(http.MethodGet, path, nil)
	}
}
