package courier

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Answers reports whether a queue is up, and nothing is known that would keep its owner from answering at once.
func (p *Port) Answers(record *catalog.Queue) bool {
	c := p.courier
	return record != nil && !c.down(record) && c.outages[record.Owner] == nil && c.Catalog.Member(record.Owner).Health == catalog.Running
}

// A fitness says how well a part suits a message that may go to any.
type fitness uint8

const (
	partDown fitness = iota
	partSick
	// partWaiting takes messages, and delivers none yet.
	partWaiting
	partAway
	partHere
)

func (p *Port) fitness(id ident.Queue) fitness {
	c := p.courier
	switch record := c.Catalog.Queue(id); {
	case c.down(record):
		return partDown
	case !p.Answers(record) || p.Sick(id) || len(record.InSync) < c.Catalog.MinCopies(record):
		return partSick
	case record.Waits():
		return partWaiting
	case record.Owner != c.Node:
		return partAway
	default:
		return partHere
	}
}

// BestPart returns the part that suits a message without a key best. Of several, it takes the first from some place on.
func (p *Port) BestPart(parts []ident.Queue, from int) ident.Queue {
	best, highest := parts[from%len(parts)], partDown
	for i := 0; i < len(parts) && highest < partHere; i++ {
		id := parts[(from+i)%len(parts)]
		if fit := p.fitness(id); fit > highest {
			best, highest = id, fit
		}
	}
	return best
}
