package catalog

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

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

// Inherit sets Inherited, if the record has a version.
type Inherit struct {
	Queue   ident.Queue `json:"queue"`
	Version uint64      `json:"version"`
	Safety
}

// Max returns the higher of each part.
func (s Safety) Max(other Safety) Safety {
	return Safety{max(s.Factor, other.Factor), max(s.MinCopies, other.MinCopies)}
}

// A reach is an exchange, the safest queue that it is known to lead to, and the exchanges that lead to it.
type reach struct {
	exchange *Exchange
	safest   Safety
	sources  []*reach
}

// Inheritances returns what each of some delayed exchanges' queues should take from the safest queue that its exchange leads to.
// That is nothing if a user has chosen its factor. It looks once at each binding on the way, however many share that.
func (c *Catalog) Inheritances(queues []*Queue) []Safety {
	var all []*reach
	known := map[*Exchange]*reach{}
	visit := func(exchange *Exchange) *reach {
		if known[exchange] == nil {
			known[exchange] = &reach{exchange: exchange}
			all = append(all, known[exchange])
		}
		return known[exchange]
	}
	firsts := make([]*reach, len(queues))
	for i, queue := range queues {
		if exchange := c.inheritsThrough(queue); exchange != nil {
			firsts[i] = visit(exchange)
		}
	}
	for i := 0; i < len(all); i++ {
		c.follow(all[i], visit)
	}
	// With the safest first, an exchange is seldom raised twice.
	slices.SortFunc(all, func(a, b *reach) int { return cmp.Compare(b.safest.Factor, a.safest.Factor) })
	for _, start := range all {
		for raised := []*reach{start}; len(raised) > 0; raised = raised[1:] {
			for _, source := range raised[0].sources {
				if raised[0].safest.Exceeds(source.safest) {
					source.safest, raised = source.safest.Max(raised[0].safest), append(raised, source)
				}
			}
		}
	}
	inherited := make([]Safety, len(queues))
	for i, first := range firsts {
		if first != nil {
			inherited[i] = first.safest
		}
	}
	return inherited
}

// inheritsThrough returns the queue's exchange, or nil if that is gone or has a factor of its own.
func (c *Catalog) inheritsThrough(queue *Queue) *Exchange {
	if _, byPolicy := queue.Applied.Table().Get("replication-factor"); byPolicy || c.queues[queue.ID] == nil {
		return nil
	}
	exchange := c.vhosts[queue.Vhost].exchanges[queue.Delays]
	if _, byArgument := exchange.Arguments.Get("x-replication-factor"); byArgument {
		return nil
	}
	return exchange
}

// follow notes where an exchange leads in one step.
func (c *Catalog) follow(from *reach, visit func(*Exchange) *reach) {
	vhost := c.vhosts[from.exchange.Vhost]
	leadTo := func(name string) {
		if exchange := vhost.exchanges[name]; exchange != nil {
			next := visit(exchange)
			next.sources = append(next.sources, from)
		}
	}
	for _, binding := range vhost.from[from.exchange.Name] {
		if bound := c.queues[binding.Queue]; bound != nil {
			from.safest = from.safest.Max(bound.Safety())
		} else {
			leadTo(binding.Exchange)
		}
	}
	if alternate, set := from.exchange.Alternate(); set {
		leadTo(string(alternate))
	}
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
