package catalog

import "github.com/warrenmq/warren/internal/ident"

// DelayPrefix, and then a delayed exchange's name, is the name of its queue.
const DelayPrefix = "amq.delayed."

// Safety is a factor, and the in-sync copies that a confirm needs. Each is 0 for the default.
type Safety struct {
	Factor    int `json:"factor,omitempty"`
	MinCopies int `json:"min_copies,omitempty"`
}

// Exceeds reports whether either part is above another's.
func (s Safety) Exceeds(other Safety) bool {
	return s.Factor > other.Factor || s.MinCopies > other.MinCopies
}

// Safety is what the queue asks for.
func (d *Definition) Safety() Safety { return Safety{d.Factor, d.MinCopies} }

// Inherit sets Inherited, if the record has a version. It comes from the owner of a delayed exchange's queue.
type Inherit struct {
	Queue   ident.Queue `json:"queue"`
	Version uint64      `json:"version"`
	Safety
}

// Inheritance is what a delayed exchange's queue should take from the safest queue that the exchange leads to.
// That is nothing if a user has chosen its factor. It takes a step for each binding on the way.
func (c *Catalog) Inheritance(queue *Queue) (safest Safety) {
	vhost := c.vhosts[queue.Vhost]
	first := vhost.exchanges[queue.Delays]
	_, byPolicy := queue.Applied.Table().Get("replication-factor")
	if first == nil || byPolicy {
		return safest
	} else if _, byArgument := first.Arguments.Get("x-replication-factor"); byArgument {
		return safest
	}
	path, seen := []*Exchange{first}, map[*Exchange]bool{nil: true, first: true}
	visit := func(name string) {
		if next := vhost.exchanges[name]; !seen[next] {
			path, seen[next] = append(path, next), true
		}
	}
	for i := 0; i < len(path); i++ {
		for _, binding := range vhost.from[path[i].Name] {
			if bound := c.queues[binding.Queue]; bound != nil {
				safest = Safety{max(safest.Factor, bound.Factor), max(safest.MinCopies, bound.MinCopies)}
			} else {
				visit(binding.Exchange)
			}
		}
		if alternate, set := path[i].Alternate(); set {
			visit(string(alternate))
		}
	}
	return safest
}

func (c *Catalog) inherit(command *Inherit) Outcome {
	queue := c.queues[command.Queue]
	if queue == nil || queue.Version != command.Version {
		return Outdated
	}
	c.changeQueue(queue, func(q *Queue) {
		q.Inherited = command.Safety
		c.applyLive(q, q.Applied)
	})
	return Done
}
