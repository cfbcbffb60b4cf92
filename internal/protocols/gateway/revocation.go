package gateway

import (
	"slices"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// reviewConsumers ends those whose queues the user may no longer read, given the permission that held until now.
func (c *connection) reviewConsumers(before *catalog.Permission) {
	if now := c.permission; now == before || now != nil && before != nil && now.Read.String() == before.Read.String() {
		return
	}
	for _, ch := range c.channels {
		for _, consumer := range slices.Collect(ch.consumers.all) {
			consumer.checkAccess()
		}
	}
}

// checkAccess cancels a consumer that has lost its right. What it holds stays its own to settle.
// A client that cannot be told of a cancel loses its channel instead.
func (c *consumer) checkAccess() {
	ch := c.channel
	record := ch.gateway.Catalog.Queue(c.queue)
	// Direct reply-to needs only access to the vhost.
	if !c.active || record == nil || c.replyTo != nil && ch.conn.permission != nil || ch.conn.may(read, record.Name) {
		return
	}
	refusal := ch.refused(read, ch.queueText(record.Name))
	ch.gateway.Log.Warn("a consumer is cancelled, since its user has lost the permission", "consumer", c.tag, "client", ch.conn.conn.RemoteAddr().String(), "reason", refusal.Reason)
	if c.revoked = true; !ch.conn.can(cancelNotify) {
		ch.fail(refusal, 0)
		ch.waiting = false
		return
	}
	ch.send(&codec.BasicCancel{ConsumerTag: c.tag, NoWait: true})
	c.cancel(func() {})
}
