package broker

import (
	"crypto/tls"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Transport is a protocol's end of a client.
type Transport interface {
	Peer() Peer
	// Backlog is the bytes that the client has yet to take. Progress changes whenever it has taken more of a large one.
	Backlog() int
	Progress() uint64
	// Resume says that the input may go on, after Input.End has stopped it.
	Resume()
	// Blocked says why the client's publishes wait. With an empty reason they go on.
	Blocked(reason string)
	// Disconnect tells the client why the broker closes it. With hangUp, its answer is not worth waiting for.
	Disconnect(why error, hangUp bool)
}

// The values of Peer.Protocol, as RabbitMQ's API has them.
const AMQP091, AMQP10, StreamProtocol = "AMQP 0-9-1", "AMQP 1-0", "stream"

// Peer describes a client's connection.
type Peer struct {
	// Local and Remote are addresses with ports.
	Local, Remote string
	// TLS is nil without TLS.
	TLS                 *tls.ConnectionState
	Protocol, Mechanism string
	// Container is the id that an AMQP 1.0 client gives itself.
	Container string
	// Properties are what the client says of itself.
	Properties field.Table
	// Heartbeat is in seconds.
	Heartbeat, FrameMax, SessionMax int
}

// A clientState only moves down this list.
type clientState uint8

const (
	clientNew clientState = iota
	clientLoggedIn
	clientOpen
	// clientFinishing: it has closed or gone, and its sessions complete what it sent before.
	clientFinishing
	// clientEnded: it holds only its connection.
	clientEnded
	clientGone
)

// A Client is one connection, and what it may do.
type Client struct {
	seat
	shard     *Shard
	transport Transport
	id        catalog.Connection
	state     clientState
	// internal clients work for the HTTP API. No limit or count includes them.
	internal bool
	openedAt int64 // in Unix milliseconds
	rights   rights
	// places are the quotas that the client counts towards.
	places      []catalog.Quota
	cancelLogin func()

	// sessions has those that are closing too.
	sessions     roster[*Session]
	hasExclusive bool
	finished     func()
	// These are nil unless the client speaks the stream protocol.
	streamsChanged func()
	producers      func() []ProducerStatus
	// flows is nil unless it speaks AMQP 1.0.
	flows func() []FlowStatus
	// meters are those of its protocol, from its login on.
	meters *protocolMeters
	// notedAt is when Note last logged.
	notedAt time.Time

	Input    Input
	Output   Output
	pace     pacer
	blocking blocking
}

// Connect returns a client that has yet to log in, or nil if the node does not serve. Release must follow in the end.
func (b *Shard) Connect(transport Transport) *Client {
	if b.boot == 0 {
		return nil
	}
	c := &Client{shard: b, transport: transport, id: catalog.Connection{Boot: b.boot, Number: b.connected.Add(1)}, openedAt: b.loop.Now().UnixMilli()}
	c.rights.shard, c.pace.client, c.blocking.client = b, c, c
	c.Input = Input{client: c, sender: b.Memory.Input.NewSender(sender{c}), uncommitted: b.Memory.Uncommitted.Open()}
	c.Output = Output{client: c, all: b.Memory.Output.Open(), large: b.Memory.LargeOutput.Open()}
	b.clients.add(c)
	b.Memory.Clients.Add(1)
	return c
}

// Finish is for a client that has closed or gone. Its input is no longer held back. Done is called
// once the protocol has closed each session, those have ended, and the exclusive queues are deleted.
func (c *Client) Finish(done func()) {
	if c.state < clientFinishing {
		c.leave(clientFinishing)
		c.finished = done
		c.endIfFinished()
	}
}

func (c *Client) endIfFinished() {
	if c.state == clientFinishing && c.sessions.count == 0 {
		c.deleteExclusive(c.finished)
	}
}

// Close lets go of all that the client holds, without waiting for any of it.
func (c *Client) Close() {
	if c.state >= clientEnded {
		return
	}
	if c.leave(clientEnded); c.cancelLogin != nil {
		c.cancelLogin()
	}
	for _, s := range c.sessions.list() {
		s.Close()
	}
	c.deleteExclusive(func() {})
	c.Input.Review()
}

// Release closes the client, and says that its connection has gone.
func (c *Client) Release() {
	if c.state == clientGone {
		return
	}
	c.Close()
	c.state, c.Input.partial = clientGone, 0
	c.Input.charge()
	c.Output.charge()
	c.blocking.timer.Stop()
	c.shard.clients.remove(c)
	c.shard.Memory.Clients.Add(-1)
}

func (c *Client) leave(state clientState) {
	if c.state == clientOpen && !c.internal {
		c.shard.open.Add(-1)
		c.churn(&c.shard.meters.churn.connectionsClosed)
	}
	for _, quota := range c.places {
		c.shard.quotas.release(c.shard.loop, quota)
	}
	c.state, c.places = state, nil
}

// Warn logs why a client is closed.
func (c *Client) Warn(reason string) {
	c.shard.Log.Warn("closing a client connection", "client", c.transport.Peer().Remote, "reason", reason)
}

// Note logs a refusal whose reason the protocol cannot tell the client. It does so at most once a second.
func (c *Client) Note(reason string) {
	if now := c.shard.loop.Now(); now.Sub(c.notedAt) >= time.Second {
		c.notedAt = now
		c.shard.Log.Warn("a client's request has failed", "client", c.transport.Peer().Remote, "reason", reason)
	}
}

// Disconnect closes the client for a reason of an operator's.
func (c *Client) Disconnect(reason string) {
	c.fail(refusal.Errorf(refusal.Disconnected, "%s", reason), false)
}

func (c *Client) fail(why error, hangUp bool) {
	if c.state < clientEnded {
		c.Warn(why.Error())
	}
	c.transport.Disconnect(why, hangUp)
	c.Close()
}

// disconnect is fail for what happens to all clients, which the log need not repeat.
func (c *Client) disconnect(why error) {
	c.transport.Disconnect(why, false)
	c.Close()
}

// reviewRights follows a change of users, vhosts or permissions.
func (c *Client) reviewRights() {
	if c.state == clientNew || c.state >= clientEnded {
		return
	}
	before := c.rights.permission
	if err := c.rights.refresh(); err != nil {
		c.fail(err, false)
	} else if now := c.rights.permission; now != before && (now == nil || before == nil || now.Read.String() != before.Read.String()) {
		for _, s := range c.sessions.list() {
			for _, consumer := range s.Deliveries.consumers.list() {
				consumer.checkRight()
			}
		}
	}
}
