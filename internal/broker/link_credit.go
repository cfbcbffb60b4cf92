package broker

import (
	"math"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A drain asks again whether messages are available after a pause that doubles.
const firstDrainPause, lastDrainPause = time.Millisecond, 100 * time.Millisecond

// linkCredit takes the place of a prefetch for a link's consumer. Deliveries use it up, and only the client renews it.
type linkCredit struct {
	consumer *consumer
	// left is negative if messages were on their way when the client lowered it.
	left  int64
	drain bool
	// report is nil unless the client waits for one. It is due once available has been counted, and no more credit is out than is left.
	report    func(available int)
	available int
	counted   bool
	// counting is set from a question to the owners until its answers, and the pause that may follow them.
	counting bool
	// flows counts those that the client has sent. Answers to an earlier one's question count for nothing.
	flows int
	pause time.Duration
	timer *loop.Timer
	// until is the end that a stream had when the drain began.
	until message.ID
}

// Flow is a client's latest word on a link's credit.
type Flow struct {
	// Credit is how many more messages may be delivered.
	Credit int64
	// Drain has the credit given up as soon as no message is available.
	Drain bool
	// Report, unless nil, is called once the flow has taken effect: a drain has ended, and no message can come beyond the credit.
	// It replaces one that is still awaited.
	Report func(available int)
}

// SetFlow is for a link whose Subscribe has been answered.
func (d *Deliveries) SetFlow(flow Flow) {
	for c := range d.consumers.all {
		k := c.linkCredit
		if flow.Credit < k.left {
			c.reader.stop()
		}
		k.left, k.drain, k.report, k.counted = flow.Credit, flow.Drain, flow.Report, false
		k.pause, k.until, k.flows = firstDrainPause, math.MaxUint64, k.flows+1
		c.prefetch = max(c.prefetch, min(flow.Credit, math.MaxUint16)) // a merge divides by that measure
		d.credit.reviewConsumer(c)
	}
}

// Withhold says how many bytes of a link's deliveries the protocol keeps back. The links of its session get no more until all have gone.
func (d *Deliveries) Withhold(bytes int) {
	change, out := bytes-d.withheld, &d.session.client.Output
	if change == 0 || d.session.state > sessionOpen {
		return
	}
	parent := &d.session.link.parent.Deliveries
	d.withheld, parent.withheld, out.withheld = bytes, parent.withheld+change, out.withheld+change
	if out.charge(); parent.withheld == 0 {
		out.feedStarved()
	}
}

// spend allows a consumer that is no link's.
func (k *linkCredit) spend(count int) {
	if k == nil {
		return
	}
	if k.left, k.pause = k.left-int64(count), firstDrainPause; k.report != nil || k.left < k.consumer.granted {
		k.consumer.deliveries.credit.replenish.Schedule()
	}
}

// review follows each grant of credit.
func (k *linkCredit) review() {
	switch c := k.consumer; {
	case c.state != consumerActive:
	case c.granted > max(k.left, 0):
		for _, f := range c.feeds {
			if f != nil {
				f.recall()
			}
		}
	case k.report == nil:
	case k.counted && (!k.drain || k.left <= 0):
		report := k.report
		k.report = nil
		report(k.available)
	case !k.counting:
		k.count()
	}
}

// count asks the owners. That they have not used some credit proves nothing: they may wait for their disk, or for the client to read.
func (k *linkCredit) count() {
	c, b := k.consumer, k.consumer.deliveries.session.shard
	var from message.ID
	if c.reader != nil {
		from = c.reader.next
	}
	total, until, flows := 0, k.until, k.flows
	answered := afterAll(len(c.feeds)+1, func() {
		k.available, k.counted, k.counting = total, flows == k.flows, false
		switch c.deliveries.credit.replenish.Schedule(); {
		case !k.counted || !k.drain || k.report == nil || k.left <= 0:
		case total == 0 || from >= until:
			k.left = 0
			c.reader.stop()
		default:
			k.timer.Reset(k.pause)
			k.counting, k.counted, k.until, k.pause = true, false, until, min(2*k.pause, lastDrainPause)
		}
	})
	k.counting = true
	for _, f := range c.feeds {
		if f == nil || !f.answered || c.merge != nil && !b.Courier.Answers(b.Catalog.Queue(f.line.Queue())) {
			answered()
			continue
		}
		f.subscription.Available(from, func(answer courier.Answer) {
			if total += answer.Count; c.reader != nil {
				until = min(until, answer.ID)
			}
			answered()
		})
	}
	answered()
}

func newLinkCredit(c *consumer) *linkCredit {
	k := &linkCredit{consumer: c}
	k.timer = c.deliveries.session.shard.loop.NewTimer(func() {
		k.counting = false
		k.review()
	})
	return k
}
