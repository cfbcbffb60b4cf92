package traffic

import (
	"fmt"
	"slices"
	"sync"
)

type outcome uint8

const (
	// unanswered is also what a publish stays when its connection is lost.
	unanswered outcome = iota
	acked
	nacked
)

type delivery struct {
	number      int
	redelivered bool
}

// held tells the messages that the consumer never acks. A message stored twice
// looks like a lawful redelivery while faults go on, but these are still there
// to be counted afterwards.
func held(number int) bool { return number%2 == 1 }

// ledger is what a flow's clients saw. Messages are numbered from zero.
type ledger struct {
	mutex      sync.Mutex
	outcomes   []outcome
	deliveries []delivery
}

func (l *ledger) issue() (number int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.outcomes = append(l.outcomes, unanswered)
	return len(l.outcomes) - 1
}

func (l *ledger) answer(number int, result outcome) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.outcomes[number] = result
}

func (l *ledger) receive(d delivery) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.deliveries = append(l.deliveries, d)
}

func (l *ledger) issued() int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.outcomes)
}

// count is how many publishes, from a number on, had that outcome.
func (l *ledger) count(first int, result outcome) (count int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, got := range l.outcomes[first:] {
		if got == result {
			count++
		}
	}
	return count
}

// reached reports whether that message or a later one has been delivered.
func (l *ledger) reached(number int) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.ContainsFunc(l.deliveries, func(d delivery) bool { return d.number >= number })
}

// audit holds the ledger, and what was left in the queue at the end, against
// the broker's promises. The flow's goroutines must have ended.
func (l *ledger) audit(leftovers []delivery) error {
	delivered, newest := make([]bool, len(l.outcomes)), -1
	for _, d := range slices.Concat(l.deliveries, leftovers) {
		switch {
		case d.number < 0 || d.number >= len(delivered):
			return fmt.Errorf("message %d was delivered but never published", d.number)
		case delivered[d.number] && !d.redelivered:
			return fmt.Errorf("message %d was delivered again without the redelivered flag", d.number)
		case !delivered[d.number] && d.number < newest:
			return fmt.Errorf("message %d was first delivered after message %d", d.number, newest)
		}
		delivered[d.number], newest = true, max(newest, d.number)
	}

	left, previous := make([]bool, len(l.outcomes)), -1
	for _, d := range leftovers {
		switch {
		case !held(d.number):
			return fmt.Errorf("message %d was still in the queue after its ack", d.number)
		case left[d.number]:
			return fmt.Errorf("message %d was stored twice", d.number)
		case d.number < previous:
			return fmt.Errorf("message %d was stored behind message %d", d.number, previous)
		}
		left[d.number], previous = true, d.number
	}

	for number, result := range l.outcomes {
		if result == acked && (!delivered[number] || held(number) && !left[number]) {
			return fmt.Errorf("message %d was confirmed and is lost", number)
		}
	}
	return nil
}
