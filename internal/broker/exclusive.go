package broker

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// maxReleased is the most exclusive queues that are deleted at once.
const maxReleased = 1024

// deleteExclusive deletes the client's queues once their dead letters have left. It does not wait for a majority.
func (c *Client) deleteExclusive(done func()) {
	if !c.hasExclusive {
		done()
		return
	}
	c.hasExclusive = false
	c.shard.release(c.id, c.shard.Catalog.Exclusive(c.id), done)
}

func (b *Shard) release(owner catalog.Connection, queues []ident.Queue, done func()) {
	if len(queues) > maxReleased && b.Consensus.InTouch() {
		b.drain(queues[:maxReleased], func() {
			b.deleteQueues(queues[:maxReleased], func() { b.release(owner, queues[maxReleased:], done) })
		})
		return
	}
	command := catalog.Command{Release: &owner}
	insist := func(outcome catalog.Outcome) {
		if outcome == catalog.NoMajority {
			b.Consensus.Insist(command, nil)
		}
		done()
	}
	b.drain(queues, func() {
		if b.Consensus.InTouch() {
			b.Consensus.Propose(command, insist)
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

func (b *Shard) drain(queues []ident.Queue, done func()) {
	drained := afterAll(len(queues)+1, done)
	for _, id := range queues {
		if line := b.Courier.Handle(id); line != nil {
			line.Drain(drained)
		} else {
			drained()
		}
	}
	drained()
}

// deleteQueues may fail, since a Release follows.
func (b *Shard) deleteQueues(queues []ident.Queue, done func()) {
	deleted := afterAll(len(queues), done)
	for _, id := range queues {
		b.Consensus.Propose(catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: id}}, func(catalog.Outcome) { deleted() })
	}
}
