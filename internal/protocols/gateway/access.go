package gateway

import (
	"cmp"

	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// A right is one of a permission's three patterns.
type right string

const (
	configure right = "configure"
	write     right = "write"
	read      right = "read"
)

// access is what a connection may do, as of the catalog's last change.
type access struct {
	account      *catalog.User
	vhostCreated catalog.Index
	permission   *catalog.Permission
	topics       map[string]*catalog.TopicPermission
	// trusted connections are the broker's own, and may do anything.
	trusted bool
}

// Update closes the connections whose user or vhost has gone, before anything else hears of the changes.
func (g *Gateway) Update(changes *catalog.Changes) {
	if g.countQueues(changes.Queues); len(changes.Members) > 0 && g.Draining() {
		for c := range g.clients {
			c.refuse(drained(), 0)
		}
	}
	defer g.quotas.update(changes) // those that it lets in must have their new rights
	if !changes.Access {
		return
	}
	g.accessVersion++
	g.topicPatterns = nil
	g.forgetVhosts()
	for c := range g.connections {
		if before := c.permission; c.account != nil {
			c.refreshAccess()
			c.reviewConsumers(before)
		}
	}
}

// Draining reports whether the node sends its clients elsewhere. The HTTP API still works.
func (g *Gateway) Draining() bool {
	self := g.Catalog.Member(g.Node)
	return self != nil && self.Draining
}

func drained() *codec.Error {
	return codec.Errorf(codec.ConnectionForced, "this node is drained; connect to another")
}

func (c *connection) refreshAccess() {
	user, vhost := c.gateway.Catalog.User(c.user), c.gateway.Catalog.Vhost(c.vhost)
	switch {
	case user == nil || user.Created != c.account.Created:
		c.fail(codec.Errorf(codec.ConnectionForced, "user '%s' is deleted", c.user), 0)
	case c.vhost == "":
		c.account = user
	case vhost == nil || vhost.Created != c.vhostCreated:
		c.fail(codec.Errorf(codec.ConnectionForced, "vhost '%s' is deleted", c.vhost), 0)
	default:
		c.account, c.permission, c.topics = user, vhost.Permission(c.user), vhost.Topics(c.user)
	}
}

func (c *connection) may(r right, name string) bool {
	switch p := c.permission; {
	case c.trusted || p == nil:
		return c.trusted
	case r == configure:
		return p.Configure.Allows(name)
	case r == write:
		return p.Write.Allows(name)
	default:
		return p.Read.Allows(name)
	}
}

func (ch *channel) refused(r right, subject string) *codec.Error {
	return codec.Errorf(codec.AccessRefused, "%s access to %s refused for user '%s'", r, subject, ch.conn.user)
}

// onInspect checks a passive declare, for which any right will do. As on RabbitMQ, the refusal is that of a declare.
func onInspect(check func(right, string) *codec.Error, name string) *codec.Error {
	if check(read, name) == nil || check(write, name) == nil {
		return nil
	}
	return check(configure, name)
}

// onQueue checks a right on the queue that a method names.
func (ch *channel) onQueue(r right, name string) *codec.Error {
	name, err := ch.queueName(name)
	if err == nil && !ch.conn.may(r, name) {
		return ch.refused(r, ch.queueText(name))
	}
	return err
}

func (ch *channel) onExchange(r right, name string) *codec.Error {
	if name = cmp.Or(lineBreaks.Replace(name), topology.DefaultExchange); !ch.conn.may(r, name) {
		return ch.refused(r, ch.exchangeText(name))
	}
	return nil
}

// onPublish remembers the last exchange that it allowed, so a stream of messages costs one match.
func (ch *channel) onPublish(name []byte, exchange *catalog.Exchange, key []byte) *codec.Error {
	if version := ch.gateway.accessVersion; ch.allowedIn != version || ch.allowed != string(name) {
		if err := ch.onExchange(write, string(name)); err != nil {
			return err
		}
		ch.allowed, ch.allowedIn = string(name), version
	}
	if len(ch.conn.topics) == 0 {
		return nil
	}
	return ch.onKeys(exchange, key)
}
