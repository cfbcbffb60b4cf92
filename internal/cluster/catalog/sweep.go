package catalog

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// A Sweep takes a change of a vhost's policies to its queues, from the newest to the oldest. Each Rematch command takes it
// a little further. One command for all of a great many queues would hold up every node's clients.
type Sweep struct {
	// Below is above the ids of the queues that it has yet to reach.
	Below ident.Queue `json:"below"`
	// Since is the first change that it carries. Next is the first that came after its start, and needs another sweep, or 0.
	Since Index `json:"since"`
	Next  Index `json:"next,omitempty"`
}

// Rematch takes a vhost's sweep over some more queues. Without a sweep it does nothing.
type Rematch struct {
	Vhost  string `json:"vhost"`
	Queues int    `json:"queues"`
}

// sweepProtocol brought sweeps.
const sweepProtocol = 2

// Gradually has a PutPolicy or a DeletePolicy begin a sweep, if every member knows of those. Any other command stays as it is.
// A policy that asks for parts waits until every member does.
func (c *Catalog) Gradually(command Command) Command {
	hasNewKey := command.PutPolicy != nil && ((&Arguments{Table: command.PutPolicy.Definition}).Has("partitions") || hasStreamKey(command.PutPolicy.Definition))
	if hasNewKey || c.spoken >= sweepProtocol && (command.PutPolicy != nil || command.DeletePolicy != nil) {
		command.Since, command.Gradual = sweepProtocol, true
	}
	return command
}

// Rematch returns the next step of a sweep that carries a change up to an index. It reports false if there is none.
func (c *Catalog) Rematch(upTo Index) (Command, bool) {
	var first *Vhost
	for vhost := range c.sweeping {
		if first == nil || cmp.Or(cmp.Compare(vhost.Sweep.Since, first.Sweep.Since), cmp.Compare(vhost.Name, first.Name)) < 0 {
			first = vhost
		}
	}
	if first == nil || first.Sweep.Since > upTo {
		return Command{}, false
	}
	return Command{Since: sweepProtocol, Rematch: &Rematch{first.Name, max(maxWeight/2/first.matchWeight(), 1)}}, true
}

func (c *Catalog) beginSweep(vhost *Vhost) {
	switch sweep := vhost.Sweep; {
	case sweep == nil && len(vhost.queues) > 0:
		c.setSweep(vhost, &Sweep{Below: c.lastQueue + 1, Since: c.index})
	case sweep != nil && sweep.Below <= c.lastQueue && sweep.Next == 0: // one that has yet to start covers this change too
		c.setSweep(vhost, &Sweep{Below: sweep.Below, Since: sweep.Since, Next: c.index})
	}
}

// setSweep takes nil for none.
func (c *Catalog) setSweep(vhost *Vhost, sweep *Sweep) {
	record := *vhost.VhostRecord
	if record.Sweep, vhost.VhostRecord = sweep, &record; sweep != nil {
		c.sweeping[vhost] = struct{}{}
	} else {
		vhost.unswept = nil
		delete(c.sweeping, vhost)
	}
}

func (c *Catalog) rematch(command *Rematch) {
	vhost := c.vhosts[command.Vhost]
	if vhost == nil || vhost.Sweep == nil {
		return
	}
	sweep, matcher := *vhost.Sweep, vhost.newMatcher()
	if c.changes.Policies = true; vhost.unswept == nil {
		for _, queue := range vhost.queues {
			if queue.ID < sweep.Below {
				vhost.unswept = append(vhost.unswept, queue.ID)
			}
		}
		slices.Sort(vhost.unswept)
	}
	left := command.Queues
	for i, id := range slices.Backward(vhost.unswept) {
		// Deleted queues count for nothing, since a node that has loaded a snapshot does not know of them.
		if queue := c.queues[id]; queue != nil && left <= 0 {
			vhost.unswept = vhost.unswept[:i+1]
			c.setSweep(vhost, &sweep)
			return
		} else if queue != nil {
			sweep.Below, left = id, left-1-c.matchAgain(queue, matcher)
		}
	}
	if c.setSweep(vhost, nil); sweep.Next != 0 {
		c.setSweep(vhost, &Sweep{Below: c.lastQueue + 1, Since: sweep.Next})
	}
}
