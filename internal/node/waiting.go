package node

import (
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

// waitingInterval is how long a start may take before the log says what it waits for.
const waitingInterval = 3 * time.Second

// hindrance says why the node does not serve. It belongs on the loop.
func (p *process) hindrance() string {
	switch c := p.core; {
	case p.stopping:
		return "the node is stopping"
	case c.ready && p.settings.Definitions != "":
		return "the node is importing its definitions"
	case c.ready:
		return "the node is opening its ports"
	case c.Catalog.Member(c.options.Node) == nil:
		return "the node is waiting for the cluster's leader to send it the catalog"
	case c.Consensus.Leader() == 0:
		if absent := c.absentVoters(); len(absent) > 0 {
			return "the node is waiting for a majority of the voters, and has no link to " + strings.Join(absent, ", ")
		}
		return "the node is waiting for the voters to elect a leader"
	case c.boot == 0 && c.hasBooted:
		return "the cluster has declared the node lost, and it is registering again"
	default:
		return "the node is catching up with the cluster"
	}
}

func (c *Core) absentVoters() (names []string) {
	for _, member := range c.Catalog.Members() {
		if member.Health != catalog.Removed && c.Consensus.Role(member.ID) == consensus.Voter && !c.Consensus.Contact(member.ID).Linked {
			names = append(names, member.Name)
		}
	}
	slices.SortFunc(names, schema.CompareNodes)
	return names
}

// logWaiting logs each new reason, until the node first has its place in the cluster. It belongs on the loop.
func (p *process) logWaiting(logged string) {
	p.loop.After(waitingInterval, func() {
		if p.core.ready || p.stopping {
			return
		}
		reason := p.hindrance()
		if reason != logged {
			p.log.Warn("not serving yet", "reason", reason)
		}
		p.logWaiting(reason)
	})
}
