// Package meter counts events and gives their recent rate. It needs no timer, so what is idle costs nothing.
package meter

import "time"

// window is in milliseconds. A rate is taken over the last full window and the current one.
const window = 2500

// Counter is a sum, and what was added to it lately.
type Counter struct {
	total, current, previous int64
	window                   int64
}

// Reading is a counter at one moment. Rate is per second.
type Reading struct {
	Total int64   `json:"total,omitempty"`
	Rate  float64 `json:"rate,omitempty"`
}

// Plus adds another reading.
func (r Reading) Plus(other Reading) Reading {
	return Reading{r.Total + other.Total, r.Rate + other.Rate}
}

// Add counts events.
func (c *Counter) Add(now time.Time, count int) {
	if next := now.UnixMilli() / window; next != c.window {
		if c.previous = 0; next == c.window+1 {
			c.previous = c.current
		}
		c.current, c.window = 0, next
	}
	c.total, c.current = c.total+int64(count), c.current+int64(count)
}

// Set follows a level, whose rate may be negative.
func (c *Counter) Set(now time.Time, level int) {
	if change := level - int(c.total); change != 0 {
		c.Add(now, change)
	}
}

// Read returns the sum and the rate.
func (c Counter) Read(now time.Time) Reading {
	c.Add(now, 0)
	return Reading{c.total, float64(c.previous+c.current) * 1000 / float64(window+now.UnixMilli()%window)}
}

// Event is something that happens to a message. The values are sent.
type Event uint8

// The events.
const (
	Publish Event = iota
	Deliver
	DeliverNoAck
	Get
	GetNoAck
	GetEmpty
	Redeliver
	Ack
	// Fail is a publish that a queue did not take.
	Fail
	Confirm
	Return
	Drop
	// Route is a publish that matched a queue.
	Route
	EventCount
)

// Traffic counts each event.
type Traffic [EventCount]Counter

// Readings has the events that have happened.
type Readings map[Event]Reading

// Read returns nil for a nil Traffic.
func (t *Traffic) Read(now time.Time) Readings {
	if t == nil {
		return nil
	}
	readings := Readings{}
	for event, counter := range t {
		if counter.total != 0 {
			readings[Event(event)] = counter.Read(now)
		}
	}
	return readings
}

// QuietFrom is a time after which nothing has happened.
func (t *Traffic) QuietFrom() time.Time {
	var last int64
	for _, counter := range t {
		last = max(last, counter.window)
	}
	return time.UnixMilli((last + 1) * window)
}

// Plus returns the sum with another node's readings. It may change r.
func (r Readings) Plus(other Readings) Readings {
	if r == nil && len(other) > 0 {
		r = Readings{}
	}
	for event, reading := range other {
		r[event] = r[event].Plus(reading)
	}
	return r
}
