package chaos

import "slices"

// answerLimit is how soon a publish is promised its ack or nack.
const answerLimit = 30 * second

func (h *History) checkAnswers(verdict Verdict) {
	for i, stream := range h.Streams {
		if stream.Untold || stream.Commits > 0 {
			continue // the promise is one of confirms
		} else if stream.Refusal != "" {
			verdict.add(Late, "%s closed stream %d at %v with %s", stream.Node, i, stream.Ended, stream.Refusal)
		}
		for number, p := range stream.Publishes {
			wait := Span{p.Sent, p.Answered}
			if p.Outcome == Unanswered {
				wait.To = stream.Ended
			}
			if wait.To-wait.From > answerLimit && !h.excusesWait(stream, wait) {
				verdict.add(Late, "%v, sent at %v through %s, was %v at %v", Message{int32(i), int32(number)}, p.Sent, stream.Node, p.Outcome, wait.To)
			}
		}
	}
}

// excusesWait does not count the time for which the publisher's own node was frozen: no process can answer then.
func (h *History) excusesWait(stream *Stream, wait Span) bool {
	limit := answerLimit
	for _, fault := range h.Faults {
		if fault.Kind == Freeze && slices.Contains(fault.Nodes, stream.Node) {
			limit += fault.overlap(wait)
		}
	}
	allowed := Span{wait.From, wait.From + limit}
	return wait.To <= allowed.To || slices.ContainsFunc(stream.Blocked, func(blocked Span) bool { return blocked.overlap(allowed) > 0 })
}
