//go:build chaos

package chaos_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/harness"
)

const (
	dialTimeout = 3 * time.Second
	redialPause = 200 * time.Millisecond
	// heartbeat has clients sit out the short freezes, and leave during the long ones.
	heartbeat = 10 * time.Second
	// Clients move on by themselves, or they would gather on the nodes that failed least.
	shortestSession, longestSession = 15 * time.Second, 90 * time.Second
)

// A session is a connection with one channel, or else with one session of AMQP 1.0 for links.
type session struct {
	*amqp091.Channel
	connection *amqp091.Connection
	links      *amqp10.Session
	node       *harness.Node
}

// reconnect gives use one session after another, each on any node. A session is dropped when use
// returns or calls drop; the library has no other way to end a call that is never answered.
func (r *run) reconnect(ctx context.Context, random *rand.Rand, use func(s session, drop func())) {
	r.redial(ctx, random, func() bool { return false }, use)
}

// reconnectAny speaks AMQP 1.0 in one session of three.
func (r *run) reconnectAny(ctx context.Context, random *rand.Rand, use func(s session, drop func())) {
	r.redial(ctx, random, func() bool { return random.IntN(3) == 0 }, use)
}

func (r *run) redial(ctx context.Context, random *rand.Rand, speaks10 func() bool, use func(s session, drop func())) {
	for ; ctx.Err() == nil; time.Sleep(redialPause) {
		s := session{node: pick(random, r.nodes)}
		socket, err := amqp091.DefaultDial(dialTimeout)("tcp", s.node.AMQPAddress)
		if err != nil {
			continue
		}
		drop := func() { _ = socket.Close() }
		config := amqp091.Config{Heartbeat: heartbeat, Dial: func(_, _ string) (net.Conn, error) { return socket, nil }}
		watchdog := time.AfterFunc(harness.Patience, drop)
		if speaks10() {
			s.links, err = begin(socket)
		} else if s.connection, err = amqp091.DialConfig(s.node.URL(), config); err == nil {
			s.Channel, err = s.connection.Channel()
		}
		if watchdog.Stop() && err == nil {
			use(s, drop)
		}
		drop()
	}
}

const nameSize = 8

// body follows from a message's name, so that every byte can be checked. A few span frames.
func body(m chaos.Message) []byte {
	name := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(m.Stream)), uint32(m.Number))
	if m.Number%2000 == 500 {
		return bytes.Repeat(name, 140<<10/nameSize)
	}
	return bytes.Repeat(name, 2+int(uint32(m.Number)%32))
}

func identify(received []byte) chaos.Message {
	if len(received) >= nameSize {
		m := chaos.Message{Stream: int32(binary.BigEndian.Uint32(received)), Number: int32(binary.BigEndian.Uint32(received[4:]))}
		if bytes.Equal(received, body(m)) {
			return m
		}
	}
	return chaos.Message{Stream: -1}
}
