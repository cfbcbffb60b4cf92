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
	return c.reading(r.Queue, func(record *catalog.Queue, line *courier.Handle) error {
		var seen []Glimpse
		var next func(courier.Answer)
		next = c.answered(record, func(found courier.Answer) error {
			if len(found.Message) > 0 {
				seen = append(seen, Glimpse{slices.Clone(found.Message), found.Count, found.Redelivered})
			}
			if len(found.Message) == 0 || len(seen) >= r.Count {
				return answer(seen)
			}
			line.Peek(found.ID+1, next)
			return nil
		})
		line.Peek(0, next)
		return nil
	})
}
