package chaos

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Summary counts what happened.
func (h *History) Summary() string {
	faults := map[Kind]int{}
	for _, fault := range h.Faults {
		faults[fault.Kind]++
	}
	var kinds []string
	for _, kind := range Kinds {
		kinds = append(kinds, fmt.Sprint(kind, " ", faults[kind]))
	}
	var outcomes [Nacked + 1]int
	var published, links, delivered, redelivered, forfeited int
	var slowest Moment
	for _, stream := range h.Streams {
		if published += len(stream.Publishes); stream.AMQP10 {
			links++
		}
		for _, p := range stream.Publishes {
			outcomes[p.Outcome]++
			slowest = max(slowest, p.Answered-p.Sent)
		}
	}
	for _, subscription := range h.Subscriptions {
		delivered += len(subscription.Deliveries)
		for _, d := range subscription.Deliveries {
			if d.Redelivered {
				redelivered++
			}
		}
	}
	for _, queue := range h.Queues {
		for m := range h.unacked(h.acks(queue)) {
			if h.forfeited(queue, h.publish(m)) {
				forfeited++
			}
		}
	}
	return fmt.Sprintf("faults: %s\n", strings.Join(kinds, ", ")) +
		fmt.Sprintf("published %d on %d channels and %d links: confirmed %d, nacked %d, cut off with their connection %d; slowest answer %v\n",
			published, len(h.Streams)-links, links, outcomes[Confirmed], outcomes[Nacked], outcomes[Unanswered], slowest) +
		fmt.Sprintf("delivered %d to %d subscriptions: redelivered %d\n", delivered, len(h.Subscriptions), redelivered) +
		fmt.Sprintf("wipes took a queue's only in-sync copy %d times, and %d confirmed messages with it", len(h.Forfeits), forfeited)
}

// Print writes a line for each event, so that a search for a message finds its whole story.
func (h *History) Print(destination io.Writer) error {
	out := bufio.NewWriter(destination)
	line := func(format string, arguments ...any) {
		_, _ = fmt.Fprintf(out, format+"\n", arguments...) // Flush reports the first failure.
	}
	for _, fault := range h.Faults {
		line("fault %+v", fault)
	}
	line("forfeits %+v\nbacklogs %v", h.Forfeits, h.Backlogs)
	for i, stream := range h.Streams {
		line("stream %d through %s to %v, blocked %v, ended %v %s", i, stream.Node, stream.Queues, stream.Blocked, stream.Ended, stream.Refusal)
		for number, p := range stream.Publishes {
			line("%v sent %v %v %v", Message{int32(i), int32(number)}, p.Sent, p.Outcome, p.Answered)
		}
	}
	for i, s := range h.Subscriptions {
		for _, d := range s.Deliveries {
			line("%v delivered %v by %s through %s to consumer %d subscription %d redelivered=%t acked=%t",
				d.Message, d.At, s.Queue, s.Node, s.Consumer, i, d.Redelivered, d.Acked)
		}
	}
	return out.Flush()
}
