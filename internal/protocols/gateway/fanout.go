package gateway

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// wideFanout is the number of queues from which a message goes to them a part at a time. Half as many are such a part, at most.
	wideFanout = 2048
	// maxTurnFanout is how many of them one turn takes. A queue's first message may have to open it.
	maxTurnFanout = 256
	// maxGathered is the size up to which consecutive messages for the same queues go together, and so share each queue's batch.
	maxGathered = 32 << 10
)

// A fanout is messages that go to their queues only as fast as those answer, since all at once would be too much for the node.
type fanout struct {
	channel  *channel
	messages []taggedMessage
	// size is what the messages count for each queue.
	size int
	// queues have yet to be given them.
	queues []ident.Queue
	begun  bool
	// sick is the part of what the connection has unanswered that the fanout does not wait for.
	sick int
}

type taggedMessage struct {
	message.Message
	tag uint64
}

// dispatch gives a routed message to its queues. It reports whether it has kept the message's memory.
// It always may if that is not pooled.
func (ch *channel) dispatch(queues []ident.Queue, m message.Message, pooled bool) (kept bool) {
	g, c := ch.gateway, ch.conn
	tag, size := ch.track(m, len(queues)), len(queues)*(len(m)+messageCost)
	if len(c.fanouts) > 0 || len(queues) > 1 && (size > maxUnanswered || len(queues) > wideFanout) {
		ch.gather(queues, taggedMessage{m, tag})
		return true
	}
	if c.countPublished(size); pooled {
		return g.Courier.PublishPooled(queues, m, ch, tag)
	}
	g.Courier.Publish(queues, m, ch, tag)
	return false
}

func (ch *channel) gather(queues []ident.Queue, m taggedMessage) {
	c := ch.conn
	if n := len(c.fanouts); n == 0 || c.fanouts[n-1].begun || c.fanouts[n-1].channel != ch || !slices.Equal(c.fanouts[n-1].queues, queues) {
		c.fanouts = append(c.fanouts, &fanout{channel: ch, queues: slices.Clone(queues)})
	}
	f := c.fanouts[len(c.fanouts)-1]
	f.messages, f.size = append(f.messages, m), f.size+len(m.Message)+messageCost
	c.gathered += len(m.Message) + messageCost
	c.goOnSoon()
}

// spreading reports whether the connection may publish no more until its fanouts are done.
func (c *connection) spreading() bool {
	return len(c.fanouts) > 0 && (len(c.fanouts) > 1 || c.fanouts[0].begun || c.gathered >= maxGathered)
}

func (c *connection) countPublished(size int) {
	const bytesPerStep = 32
	c.gateway.Router.Charge(size / bytesPerStep)
	c.countUnanswered(size)
}

// spread gives the first fanout to as many more queues as there is room for.
func (c *connection) spread() {
	f := c.fanouts[0]
	f.begun, f.sick = true, min(f.sick, c.unanswered)
	room := min(maxUnanswered, wideFanout/2*f.size) - (c.unanswered - f.sick)
	if room <= 0 {
		return // until the next answer
	}
	part := f.queues[:min(len(f.queues), maxTurnFanout, (room+f.size-1)/f.size)]
	c.countPublished(len(part) * f.size)
	for _, m := range f.messages {
		c.gateway.Courier.PublishShared(part, m.Message, f.channel, m.tag)
	}
	if f.queues = f.queues[len(part):]; len(f.queues) == 0 {
		c.fanouts, c.gathered = slices.Delete(c.fanouts, 0, 1), c.gathered-f.size
		c.recharge()
	}
	c.goOnSoon()
}
