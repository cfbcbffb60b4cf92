//go:build linux

package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/test/amqp10client"
)

// drainLinks attaches links to q0 and onwards, 250 to a session, waits until all have drained, and closes their connection.
func (n *neighbour) drainLinks(count, queues int, filters amqptype.Value) {
	const each = 250
	c, err := amqp10client.Dial(n.node().URL().String(), amqp10client.Options{})
	if n.check(err); err != nil {
		return
	}
	defer func() { n.check(c.Close()) }()
	for number := range count {
		channel, handle := uint16(1+number/each), uint32(number%each)
		if handle == 0 {
			c.Raw(codec.Append(nil, channel, codec.Begin{IncomingWindow: each, HandleMax: each}))
		}
		source := &codec.Terminus{Address: fmt.Append(nil, "/queues/q", number%queues), Filter: filters}
		c.Raw(codec.Append(nil, channel, &codec.Attach{Name: strconv.Itoa(number), Handle: handle, Receives: true, Source: source}))
		c.Raw(codec.Append(nil, channel, &codec.Flow{IncomingWindow: each, Handle: codec.Some(handle), Credit: codec.Some(1), Drain: true}))
		if handle == each-1 || number == count-1 {
			n.check(awaitDrains(c, int(handle)+1))
		}
	}
}

func awaitDrains(c *amqp10client.Connection, count int) error {
	for count > 0 {
		if f, err := c.Next(); err != nil {
			return err
		} else if f.Kind == codec.KindFlow {
			count--
		} else if f.Kind != codec.KindBegin && f.Kind != codec.KindAttach {
			return amqp10client.Unexpected(f)
		}
	}
	return nil
}

func manyLinks(n *neighbour) func() {
	queues := n.scaled(1000)
	n.queues(queues)
	return func() { n.drainLinks(n.scaled(20_000), queues, amqptype.Value{}) }
}

func costlyFilters(n *neighbour) func() {
	n.repeat(1, func(channel *amqp091.Channel, _ int) error {
		return declare(channel, "q0", amqp091.Table{"x-queue-type": "stream"})
	})
	n.publish(burst{key: "q0", count: n.scaled(20_000), size: 100, headers: field.Table{}.With("text", field.String(strings.Repeat("a", 20)))})
	filters := amqptype.Begin(nil, amqptype.Map)
	for name, value := range map[string]string{"rabbitmq:stream-offset-spec": "first", "amqp:sql-filter": strings.Repeat("text LIKE '%a_b%' OR ", 40) + "FALSE"} {
		filters = filters.Symbol(name).Value(amqptype.Description(amqptype.Text(amqptype.Symbol, name), amqptype.Text(amqptype.String, value)))
	}
	return func() { n.drainLinks(n.scaled(20), 1, filters.Built()) }
}
