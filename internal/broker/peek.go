package broker

import (
	"slices"

	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Peek looks at a queue's first ready messages, and leaves no trace on them.
type Peek struct {
	Queue string
	Count int
}

// Glimpse is a message whose body may be cut short of its Size.
type Glimpse struct {
	message.Message
	Size        int
	Redelivered bool
}

func (r Peek) attempt(c *call, answer func([]Glimpse) error) error {
	return c.reading(r.Queue, func(_ *catalog.Queue, parts []part) error { return r.look(c, parts, 0, nil, answer) })
}

// look goes on from an id of the first of some parts.
func (r Peek) look(c *call, parts []part, from message.ID, seen []Glimpse, answer func([]Glimpse) error) error {
	if len(parts) == 0 || len(seen) >= r.Count {
		return answer(seen)
	}
	parts[0].line.Peek(from, c.answered(parts[0].record, func(found courier.Answer) error {
		if len(found.Message) == 0 {
			return r.look(c, parts[1:], 0, seen, answer)
		}
		return r.look(c, parts, found.ID+1, append(seen, Glimpse{slices.Clone(found.Message), found.Count, found.Redelivered}), answer)
	}))
	return nil
}
