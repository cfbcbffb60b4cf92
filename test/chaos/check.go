package chaos

import (
	"fmt"
	"slices"
)

// maxExamples bounds what is told of each rule, as one fault can break it a million times.
const maxExamples = 10

// Rule is something that a history can break.
type Rule string

// The rules, by the name of their breach.
const (
	Lost        Rule = "lost"
	Invented    Rule = "invented"
	Reordered   Rule = "reordered"
	Unflagged   Rule = "unflagged repeat"
	StoredTwice Rule = "stored twice"
	Torn        Rule = "part of a commit"
	Late        Rule = "not answered"
	Unhealed    Rule = "not healed"
	Idle        Rule = "too little happened"
)

// Breach counts the times that a rule was broken, and tells the first.
type Breach struct {
	Count    int
	Examples []string
}

// Verdict is empty if all promises were kept.
type Verdict map[Rule]Breach

func (v Verdict) add(rule Rule, format string, arguments ...any) {
	breach := v[rule]
	if breach.Count++; breach.Count <= maxExamples {
		breach.Examples = append(breach.Examples, fmt.Sprintf(format, arguments...))
	}
	v[rule] = breach
}

// Check judges a history whose clients have ended.
func (h *History) Check() Verdict {
	verdict := Verdict{}
	for _, queue := range h.Queues {
		h.checkQueue(queue, verdict)
	}
	h.checkAnswers(verdict)
	h.checkHealing(verdict)
	h.checkActivity(verdict)
	return verdict
}

func (h *History) checkHealing(verdict Verdict) {
	for _, trouble := range h.Unhealed {
		verdict.add(Unhealed, "%s", trouble)
	}
	if !h.Drained {
		verdict.add(Unhealed, "the queues were not seen to drain")
	}
}

func (h *History) checkActivity(verdict Verdict) {
	if len(h.Queues) == 0 {
		verdict.add(Idle, "there was no queue")
	}
	for _, queue := range h.Queues {
		if !h.ConfirmedSince(queue, 0) {
			verdict.add(Idle, "no publish to %s was confirmed", queue)
		}
	}
	for _, kind := range Kinds {
		if !slices.ContainsFunc(h.Faults, func(fault Fault) bool { return fault.Kind == kind }) {
			verdict.add(Idle, "there was no fault of the kind %s", kind)
		}
	}
}

// ConfirmedSince reports whether a publish to a queue, sent at that moment or later, was confirmed.
func (h *History) ConfirmedSince(queue string, since Moment) bool {
	return slices.ContainsFunc(h.Streams, func(stream *Stream) bool {
		return stream.Ended >= since && slices.Contains(stream.Queues, queue) &&
			slices.ContainsFunc(stream.Publishes, func(p Publish) bool { return p.Outcome == Confirmed && p.Sent >= since })
	})
}
