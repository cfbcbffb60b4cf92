package gateway

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// maxReleased is the most exclusive queues that are deleted at once.
const maxReleased = 1024

// deleteExclusive deletes the connection's queues once their dead letters have left. It does not wait for a majority.
func (c *connection) deleteExclusive(done func()) {
	if !c.hasExclusive {
		done()
		return
	}
	c.hasExclusive = false
	c.gateway.release(c.id, c.gateway.Catalog.Exclusive(c.id), done)
}

func (g *Gateway) release(owner catalog.Connection, queues []ident.Queue, done func()) {
	if len(queues) > maxReleased && g.Consensus.InTouch() {
		g.drain(queues[:maxReleased], func() {
			g.deleteQueues(queues[:maxReleased], func() { g.release(owner, queues[maxReleased:], done) })
		})
		return
	}
	command := catalog.Command{Release: &owner}
	insist := func(outcome catalog.Outcome) {
		if outcome == catalog.NoMajority {
			g.Consensus.Insist(command, nil)
		}
		done()
	}
	g.drain(queues, func() {
		if g.Consensus.InTouch() {
			g.Consensus.Propose(command, insist)
		} else {
			insist(catalog.NoMajority)
		}
	})
}

// afterAll returns a function whose last call, of that many, calls done.
func afterAll(count int, done func()) func() {
	return func() {
		if count--; count == 0 {
			done()
		}
	}
}

func (g *Gateway) drain(queues []ident.Queue, done func()) {
	drained := afterAll(len(queues)+1, done)
	for _, id := range queues {
		if line := g.Courier.Line(id); line != nil {
			line.Drain(drained)
		} else {
			drained()
		}
	}
	drained()
}

// deleteQueues may fail, since a Release follows.
func (g *Gateway) deleteQueues(queues []ident.Queue, done func()) {
	deleted := afterAll(len(queues), done)
	for _, id := range queues {
		g.Consensus.Propose(catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: id}}, func(catalog.Outcome) { deleted() })
	}
}
