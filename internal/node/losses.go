package node

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// maxLoggedQueues is how many of a lost node's queues the log names.
const maxLoggedQueues = 100

// logQueuesDown names the queues that have gone down with a node, since no other can take them over.
func (c *Core) logQueuesDown(lost *catalog.Member) {
	alive := func(node ident.Node) bool { return c.Catalog.Member(node).Health.Alive() }
	down := c.Catalog.QueuesWhere(func(queue *catalog.Queue) bool {
		return slices.Contains(queue.InSync, lost.ID) && c.Catalog.Down(queue) && !slices.ContainsFunc(queue.InSync, alive)
	})
	for _, queue := range down[:min(len(down), maxLoggedQueues)] {
		c.options.Log.With(queue.LogNames()...).Warn("a queue is down until its node returns", "node", lost.Name)
	}
	if more := len(down) - maxLoggedQueues; more > 0 {
		c.options.Log.Warn("more queues are down until their node returns; 'warren cluster status' lists them", "queues", more, "node", lost.Name)
	}
}

// logRemovals has the leader name the queues that went with their nodes.
func (c *Core) logRemovals(changes *catalog.Changes) {
	for _, change := range changes.Queues {
		if old := change.Old; change.New == nil && c.boot != 0 && c.Consensus.Leading() && !old.Durable && !old.IsExclusive() && c.Catalog.Down(old) {
			c.options.Log.Warn("a queue that is not durable has gone with its node", "vhost", old.Vhost, "queue", old.Name, "node", c.Catalog.Name(old.Owner))
		}
	}
}

// logHeldLost is for a member that a new node replaces.
func (c *Core) logHeldLost(member *catalog.Member) {
	queues := c.Catalog.HeldFor(member.ID)
	for _, queue := range queues[:min(len(queues), maxLoggedQueues)] {
		c.options.Log.Warn("a new node replaces one that held publishes for a queue; they are lost, unless another node holds them too",
			"vhost", queue.Vhost, "queue", queue.Name, "node", member.Name)
	}
}
