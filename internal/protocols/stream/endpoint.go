package stream

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/internal/storage/message"
)

// endpoint is a connection as the broker.Endpoint of its one session.
type endpoint struct{ c *connection }

func (e endpoint) Confirm(number uint64, count int, outcome broker.Outcome) {
	e.c.publishers.confirm(number, count, outcome)
}

func (e endpoint) Deliver(tag string, run broker.Run) int { return e.c.subscriptions.deliver(tag, run) }

func (e endpoint) Cancel(tag string) bool {
	if s := e.c.subscriptions.byTag[tag]; s != nil {
		e.c.Loop.Later(func() { e.c.forsake(s.stream.Name) })
	}
	return true
}

func (e endpoint) Resume()                { e.c.GoOn() }
func (e endpoint) Fail(err error)         { e.c.fail(translate(err), "%v", err) }
func (e endpoint) Return(message.Message) {} // nothing is mandatory
func (e endpoint) Closed()                {}

// reviewStreams follows the catalog. A stream that has only moved still takes what is under way, so the client first gets those confirms.
func (c *connection) reviewStreams() {
	for _, id := range slices.Sorted(maps.Keys(c.publishers.byID)) {
		if p := c.publishers.byID[id]; p != nil && (p.stream.Gone() || p.stream.Moved(true)) {
			c.publishers.forsakeOnceAnswered(p.stream.Name)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.subscriptions.byID)) {
		if s := c.subscriptions.byID[id]; s != nil && (s.stream.Gone() || s.stream.Moved(false)) {
			c.publishers.forsakeOnceAnswered(s.stream.Name)
		}
	}
}

// forsake ends the connection's publishers and subscriptions of a stream, and has the client look it up again.
func (c *connection) forsake(stream string) {
	if c.state != running {
		return
	}
	if published, read := c.publishers.drop(stream), c.subscriptions.drop(stream); published || read {
		c.send(begin(wire.MetadataUpdate).Code(wire.StreamUnavailable).Text(stream))
	}
}
