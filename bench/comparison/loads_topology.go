//go:build linux

package main

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// These loads change or list much at once, and send no messages.

func policyImport(n *neighbour) func() {
	n.queues(n.scaled(20_000))
	policies := make([]object, 200)
	for number := range policies {
		pattern := fmt.Sprintf([]string{`^team%d\.`, `(?i)\.retry%d$`, `^(eu|us)-.*-%d`, `^(?!amq\.).*\.tmp%d`}[number%4], number)
		policies[number] = object{"vhost": "/", "name": numbered("p", number), "pattern": pattern, "definition": object{"max-length": 1000}}
	}
	return func() { n.request(http.MethodPost, "/api/definitions", object{"policies": policies}) }
}

func policyForAll(n *neighbour) func() {
	n.queues(n.scaled(20_000))
	return func() {
		n.request(http.MethodPut, "/api/policies/%2F/all", object{"pattern": "^q", "definition": object{"max-length": 1000}})
		n.request(http.MethodDelete, "/api/policies/%2F/all", nil)
	}
}

// definitions has durable queues in a vhost, each bound to amq.topic.
func definitions(vhost string, count int) object {
	queues, bindings := make([]object, count), make([]object, count)
	for number := range count {
		name := numbered("q", number)
		queues[number] = object{"vhost": vhost, "name": name, "durable": true}
		bindings[number] = object{"vhost": vhost, "source": "amq.topic", "destination": name, "destination_type": "queue", "routing_key": name + ".#"}
	}
	return object{"vhosts": []object{{"name": vhost}}, "queues": queues, "bindings": bindings}
}

func queueImport(n *neighbour) func() {
	file := definitions("large", n.scaled(20_000))
	return func() { n.request(http.MethodPost, "/api/definitions", file) }
}

func vhostDeletion(n *neighbour) func() {
	queueImport(n)()
	return func() { n.request(http.MethodDelete, "/api/vhosts/large", nil) }
}

func exchangeDeletion(n *neighbour) func() {
	n.request(http.MethodPut, "/api/exchanges/%2F/x", object{"type": "topic"})
	n.bindings("x", n.scaled(100_000), func(number int) (string, amqp091.Table) { return fmt.Sprintf("order.%d.*", number), nil })
	return func() { n.request(http.MethodDelete, "/api/exchanges/%2F/x", nil) }
}

func largeArguments(n *neighbour) func() {
	arguments := amqp091.Table{}
	for number := range 13_000 {
		arguments["x-"+strconv.FormatInt(int64(number), 36)] = nil
	}
	return func() {
		n.repeat(n.scaled(200), func(channel *amqp091.Channel, number int) error {
			name := numbered("q", number)
			return cmp.Or(declare(channel, name, arguments), declare(channel, name, arguments), channel.QueueBind(name, "", "amq.headers", false, arguments), consume(channel, name))
		})
	}
}

func consume(channel *amqp091.Channel, queue string) error {
	_, err := channel.Consume(queue, "", false, false, false, false, nil)
	return err
}

// closing ends a connection as a load.
func (n *neighbour) closing(connection *amqp091.Connection) func() {
	return func() { n.check(connection.Close()) }
}

func exclusiveQueues(n *neighbour) func() {
	connection := n.dial(n.node())
	n.each(connection, n.scaled(20_000), func(channel *amqp091.Channel, number int) error {
		_, err := channel.QueueDeclare(numbered("q", number), false, false, true, false, nil)
		return cmp.Or(err, channel.QueueBind(numbered("q", number), "", "amq.fanout", false, nil))
	})
	return n.closing(connection)
}

// consumers opens channels with ten consumers each, of different queues.
func (n *neighbour) consumers(channels int) *amqp091.Connection {
	n.queues(10 * channels)
	connection := n.dial(n.node())
	n.each(connection, channels, func(_ *amqp091.Channel, number int) error {
		channel, err := connection.Channel()
		for queue := 10 * number; queue < 10*(number+1) && err == nil; queue++ {
			err = consume(channel, numbered("q", queue))
		}
		return err
	})
	return connection
}

func manyConsumers(n *neighbour) func() { return n.closing(n.consumers(min(n.scaled(1900), 1900))) }

func manyParts(singleActive bool) func(*neighbour) func() {
	return func(n *neighbour) func() {
		return func() {
			count, arguments := n.scaled(5000), amqp091.Table{"x-partitions": 256, "x-single-active-consumer": singleActive}
			n.repeat(1, func(channel *amqp091.Channel, _ int) error { return declare(channel, "q0", arguments) })
			connection, acked := n.dial(n.node()), make(chan error, count)
			n.each(connection, n.scaled(500), func(*amqp091.Channel, int) error { return work(connection, "q0", acked) })
			n.publish(burst{key: "q0", count: count, size: 100})
			for deadline := time.After(loadTimeout); count > 0 && n.err == nil; count-- {
				select {
				case err := <-acked:
					n.check(err)
				case <-deadline:
					n.check(fmt.Errorf("%d messages were not delivered", count))
				}
			}
			if n.err == nil {
				n.check(connection.Close())
			}
			n.request(http.MethodDelete, "/api/queues/%2F/q0", nil)
		}
	}
}

// work starts a consumer on a channel of its own, which reports each of its acks.
func work(connection *amqp091.Connection, queue string, acked chan<- error) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	if err := channel.Qos(10, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	if err == nil {
		go func() {
			for delivery := range deliveries {
				acked <- delivery.Ack(false)
			}
		}()
	}
	return err
}

func listings(n *neighbour) func() {
	n.consumers(min(n.scaled(1900), 1900))
	for range n.scaled(20) {
		connection := n.dial(n.node())
		n.each(connection, 1900, func(*amqp091.Channel, int) error {
			_, err := connection.Channel()
			return err
		})
	}
	return func() {
		n.get("/api/overview", "/api/queues", "/api/bindings", "/api/exchanges", "/api/connections", "/api/channels", "/api/consumers",
			"/api/vhosts", "/api/definitions", "/api/warren/queues", "/api/warren/status", "/metrics/per-object")
	}
}

func permissionChange(n *neighbour) func() {
	for number := range 20 {
		exchange := numbered("x", number)
		n.request(http.MethodPut, "/api/exchanges/%2F/"+exchange, object{"type": "topic"})
		n.request(http.MethodPut, "/api/topic-permissions/%2F/guest", object{"exchange": exchange, "write": `^{username}\.(eu|us)\..*`, "read": `^{vhost}\.\w+`})
	}
	for range n.scaled(3000) {
		n.dial(n.node())
	}
	return func() { n.request(http.MethodPut, "/api/users/other", object{"password": "other", "tags": ""}) }
}

func connectionStorm(n *neighbour) func() {
	count, limit := n.scaled(3000), n.scaled(2000)
	n.request(http.MethodPut, "/api/vhost-limits/%2F/max-connections", object{"value": limit + 1}) // one is the bystander's
	return func() {
		var admitted atomic.Int64
		var dialling sync.WaitGroup
		for first := range callers { // with a goroutine for each connection, the bystander would wait for this process
			dialling.Go(func() {
				for number := first; number < count; number += callers {
					own := *n
					if own.dial(n.cluster.Nodes[number%len(n.cluster.Nodes)]); own.err == nil {
						admitted.Add(1)
					}
				}
			})
		}
		if dialling.Wait(); admitted.Load() != int64(limit) {
			n.check(fmt.Errorf("%d connections were let in, under a limit of %d", admitted.Load(), limit))
		}
	}
}
