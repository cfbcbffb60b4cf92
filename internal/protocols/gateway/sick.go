package gateway

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A queue is sick while its owner, or a copy that it needs, keeps publishes waiting. What a connection holds for such
// a queue may stay for long. So it is counted apart from the budget, and only those connections stop when it is much.

// maxSick is what they may hold before they stop, unless half the budget is less.
const maxSick = 64 << 20

// Held implements courier.Publisher.
func (ch *channel) Held(queue ident.Queue, reason rpc.Outcome) {
	c := ch.conn
	if reason == rpc.DiskLow || reason == rpc.DiskBehind {
		c.hold(reason)
	}
	if len(c.fanouts) > 0 && !c.gateway.Courier.Behind(queue) {
		c.fanouts[0].sick = c.unanswered // so that its healthy queues get the message
		c.goOnSoon()
	}
	c.setSick(queue)
}

// setSick takes 0 for a connection that waits for no sick queue.
func (c *connection) setSick(queue ident.Queue) {
	if c.sickQueue == queue {
		return
	}
	c.sickQueue = queue
	if b := &c.gateway.budget; b.favoured == c && queue != 0 {
		b.favoured = nil
	}
	c.recharge()
	c.watchBlocking()
}

// reviewSickness also looks at where an unfinished message will go, so that a large one for a sick queue stays unread.
func (c *connection) reviewSickness() {
	g, queue := c.gateway, c.sickQueue
	if queue != 0 && (c.unanswered+c.uncommitted == 0 || !g.Courier.Sick(queue)) {
		queue = 0
	}
	if ch, b := c.last, &g.budget; queue == 0 && ch != nil && ch.expecting == expectBody && c.assembling+c.partial > minShare && b.held+b.sick > b.limit/2 {
		queue = ch.firstSick(ch.content)
	}
	c.setSick(queue)
}

// firstSick returns a sick queue that a message would go to, or 0. The message may lack its body.
func (ch *channel) firstSick(m message.Message) ident.Queue {
	g, vhost := ch.gateway, ch.vhost()
	name, key, properties, _ := m.Open()
	if vhost == nil || len(name) > 0 && vhost.Exchange(string(name)) == nil {
		return 0
	}
	queues, _ := g.Router.Route(vhost, vhost.Exchange(string(name)), &route.Message{Key: key, Headers: ch.routing, Properties: properties}) // its publish reports the error
	g.Router.Charge(len(queues))
	if i := slices.IndexFunc(queues, g.Courier.Sick); i >= 0 {
		return queues[i]
	}
	return 0
}

// tooSick reports whether a connection that waits for a sick queue may take no more.
func (c *connection) tooSick() bool {
	b := &c.gateway.budget
	return b.sick > min(maxSick, b.limit/2) && (c.unanswered > 0 || c.charge > minShare)
}
