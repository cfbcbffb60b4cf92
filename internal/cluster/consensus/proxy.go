package consensus

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A Proxy is the Consensus as a shard may use it. Answers come on the main loop.
type Proxy struct {
	consensus *Consensus
	loop      *loop.Loop
}

// On returns the Proxy for a shard.
func (c *Consensus) On(l *loop.Loop) Proxy { return Proxy{c, l} }

// InTouch looks at the lease by the shard's own clock, so it runs out even if the main loop does not get to run.
func (p Proxy) InTouch() bool { return p.consensus.inTouchAt(p.loop.Now()) }

// Settled is that of the Consensus.
func (p Proxy) Settled() catalog.Index { return p.consensus.Settled() }

// Contact is that of the Consensus.
func (p Proxy) Contact(node ident.Node) Contact { return p.consensus.Contact(node) }

// Propose is that of the Consensus.
func (p Proxy) Propose(command catalog.Command, done func(catalog.Outcome)) {
	p.loop.OnMain(func() { p.consensus.Propose(command, done) })
}

// Insist is that of the Consensus. The main loop takes its mail first, so the command stays within the boot that made it.
func (p Proxy) Insist(command catalog.Command, done func(catalog.Outcome)) {
	p.loop.OnMain(func() { p.consensus.Insist(command, done) })
}
