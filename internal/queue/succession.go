package queue

import "github.com/warrenmq/warren/internal/storage/message"

// succession is what it takes for a consumer of a higher priority to replace the single active one.
// The active one gets nothing more, and is replaced once it has settled what it has.
type succession struct {
	// highest is a consumer of the highest priority, the first by rank. It is nil if that has to be worked out.
	highest *Consumer
	// dealt has all that the active consumer may still hold.
	dealt message.Set
}

func (s *succession) subscribed(consumer *Consumer) {
	if s.highest != nil && consumer.Priority >= s.highest.Priority && (consumer.Priority > s.highest.Priority || consumer.Rank < s.highest.Rank) {
		s.highest = consumer
	}
}

func (s *succession) unsubscribed(consumer *Consumer, active bool) {
	if consumer == s.highest {
		s.highest = nil
	}
	if active {
		s.dealt.Clear()
	}
}

// priorityTakesOver is false for a part, which weighs priorities when it shares out.
func (q *Queue) priorityTakesOver() bool { return q.rules.PriorityTakesOver && q.part == nil }

// challenger returns the consumer that is to replace the active one, or nil.
func (q *Queue) challenger() *Consumer {
	s, active := &q.succession, q.Active()
	if !q.priorityTakesOver() || active == nil {
		return nil
	}
	if s.highest == nil {
		s.highest = active
		for consumer := active.next; consumer != active; consumer = consumer.next {
			s.subscribed(consumer)
		}
	}
	if s.highest.Priority > active.Priority {
		return s.highest
	}
	return nil
}

// TakeOver makes a consumer of a higher priority the active one if it is time for that, and returns it. It then has the lowest rank.
func (q *Queue) TakeOver() *Consumer {
	s, active := &q.succession, q.Active()
	if !q.priorityTakesOver() || active == nil {
		return nil
	}
	s.dealt = q.heldBy(active.Node).Common(&s.dealt)
	next := q.challenger()
	if next == nil || s.dealt.Len() > 0 {
		return nil
	}
	next.level.leave(next)
	next.Rank = active.Rank - 1
	next.level.enterByRank(next)
	return next
}
