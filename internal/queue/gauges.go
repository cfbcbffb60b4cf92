package queue

import (
	"math"
	"time"

	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/storage/message"
)

// gauges are what Dispatch notes for monitoring, so that a scrape reads no message.
type gauges struct {
	// waiting is the time for which a message was ready and no consumer could take it.
	waiting meter.Share
	// timestamp is the property of message head, or 0.
	head      message.ID
	timestamp uint64
}

func (g *gauges) noteHead(id message.ID, m message.Message) {
	_, _, properties, _ := m.Open()
	g.head, g.timestamp = id, message.TimestampOf(properties)
}

// ConsumerCapacity is the part of the recent time in which no message had to wait for a consumer. It is 0 without any.
func (q *Queue) ConsumerCapacity(now time.Time) float64 {
	if q.consumers == 0 {
		return 0
	}
	return math.Round(100*(1-q.gauges.waiting.Read(now))) / 100
}

// HeadTimestamp is the timestamp property of the message that waits for a consumer, or 0.
func (q *Queue) HeadTimestamp() uint64 {
	if q.ready.Len() == 0 || q.ready.First() != q.gauges.head {
		return 0
	}
	return q.gauges.timestamp
}
