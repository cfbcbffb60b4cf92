package broker

import (
	"slices"

	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Peek looks at a queue's first ready messages, and leaves no trace on them.
type Peek struct {
	Queue string
	Count int
	// From is where to begin in a stream. Its Kind is 0 for the first message.
	From Place
}

// Glimpse is a message whose body may be cut short of its Size.
type Glimpse struct {
	message.Message
	// Offset is nil unless the message is in a stream.
	Offset      *uint64
	Size        int
	Redelivered bool
}

func (r Peek) attempt(c *call, answer func([]Glimpse) error) error {
	return c.reading(r.Queue, func(record *catalog.Queue, parts []part) error {
		if r.From.Kind == 0 {
			return r.look(c, parts, 0, nil, answer)
		} else if !record.IsStream() {
			return refusal.Errorf(refusal.Invalid, "%s is no stream, and has no offsets", c.rights.queueText(record.Name))
		}
		return Seek{Places: []Place{r.From}}.next(c, parts[0], nil, func(found []uint64) error { return r.look(c, parts, message.ID(found[0]), nil, answer) })
	})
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
		glimpse := Glimpse{Message: slices.Clone(found.Message), Size: found.Count, Redelivered: found.Redelivered}
		if parts[0].record.IsStream() {
			glimpse.Offset = new(uint64(found.ID))
		}
		return r.look(c, parts, found.ID+1, append(seen, glimpse), answer)
	}))
	return nil
}
