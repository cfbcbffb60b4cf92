package chaos

import (
	"iter"
	"slices"
)

// fate is what has become of a message in one queue.
type fate struct{ delivered, unflagged, acked bool }

// fates has a queue's messages by stream and number. Streams that go elsewhere have none.
type fates [][]fate

func (h *History) newFates(queue string) fates {
	all := make(fates, len(h.Streams))
	for i, stream := range h.Streams {
		if slices.Contains(stream.Queues, queue) {
			all[i] = make([]fate, len(stream.Publishes))
		}
	}
	return all
}

// of returns nil for a message that was never published to the queue.
func (f fates) of(m Message) *fate {
	if m.Stream < 0 || int(m.Stream) >= len(f) || m.Number < 0 || int(m.Number) >= len(f[m.Stream]) {
		return nil
	}
	return &f[m.Stream][m.Number]
}

func (h *History) publish(m Message) Publish { return h.Streams[m.Stream].Publishes[m.Number] }

func (h *History) subscriptionsTo(queue string) []*Subscription {
	return slices.DeleteFunc(slices.Clone(h.Subscriptions), func(s *Subscription) bool { return s.Queue != queue })
}

// earliestFlagged tells when each message first came with the flag.
func earliestFlagged(subscriptions []*Subscription) map[Message]Moment {
	earliest := map[Message]Moment{}
	for _, subscription := range subscriptions {
		for _, d := range subscription.Deliveries {
			if at, known := earliest[d.Message]; d.Redelivered && (!known || d.At < at) {
				earliest[d.Message] = d.At
			}
		}
	}
	return earliest
}

func (h *History) checkQueue(queue string, verdict Verdict) {
	all, subscriptions, distinct := h.newFates(queue), h.subscriptionsTo(queue), 0
	earliest := earliestFlagged(subscriptions)
	// Nobody can tell in which order two consumers were served, so each has its own newest message of each stream.
	newestByConsumer := map[int][]int32{}
	for _, subscription := range subscriptions {
		if newestByConsumer[subscription.Consumer] == nil {
			newestByConsumer[subscription.Consumer] = make([]int32, len(h.Streams))
		}
		newest := newestByConsumer[subscription.Consumer]
		for _, d := range subscription.Deliveries {
			known := all.of(d.Message)
			if known == nil || d.At < h.publish(d.Message).Sent {
				verdict.add(Invented, "%s delivered %v at %v, which had not been published to it", queue, d.Message, d.At)
				continue
			}
			// A flagged delivery may repeat one that was lost with another subscription, if there was another.
			first := !d.Redelivered || len(subscriptions) == 1 && !known.delivered
			// A deposed owner may make the one unflagged delivery after its successor has made a flagged one.
			if at, flagged := earliest[d.Message]; flagged && at < d.At {
				first = false
			}
			switch {
			case !d.Redelivered && known.unflagged:
				verdict.add(Unflagged, "%s delivered %v twice without the flag, once at %v through %s", queue, d.Message, d.At, subscription.Node)
			case first && d.Number < newest[d.Stream]:
				verdict.add(Reordered, "%s first delivered %v at %v through %s, after number %d", queue, d.Message, d.At, subscription.Node, newest[d.Stream])
			}
			if !known.delivered {
				distinct++
			}
			*known = fate{delivered: true, unflagged: known.unflagged || !d.Redelivered, acked: known.acked || d.Acked}
			newest[d.Stream] = max(newest[d.Stream], d.Number)
		}
	}
	for m := range h.owed(queue, all, Never) {
		p := h.publish(m)
		verdict.add(Lost, "%s lost %v, sent at %v through %s and confirmed at %v; delivered: %t",
			queue, m, p.Sent, h.Streams[m.Stream].Node, p.Answered, all.of(m).delivered)
	}
	h.checkCommits(queue, all, verdict)
	// A message that is stored twice looks like a lawful repeat, but for the depth.
	if depth := h.Backlogs[queue]; h.Drained && depth > distinct {
		verdict.add(StoredTwice, "%s held %d messages, of which %d differed", queue, depth, distinct)
	}
}

// owed lists the messages, confirmed before a moment, that were neither acked nor forfeited.
func (h *History) owed(queue string, all fates, before Moment) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for m := range h.unacked(all) {
			if p := h.publish(m); p.Answered < before && !h.forfeited(queue, p) && !h.wipedWithHolder(m) && !yield(m) {
				return
			}
		}
	}
}

// unacked lists the confirmed messages that no consumer acked.
func (h *History) unacked(all fates) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for stream := range all {
			for number, known := range all[stream] {
				if m := (Message{int32(stream), int32(number)}); !known.acked && h.publish(m).Outcome == Confirmed && !yield(m) {
					return
				}
			}
		}
	}
}

// wipedWithHolder reports whether a message without a confirm may have been held on a disk that was wiped.
func (h *History) wipedWithHolder(m Message) bool {
	stream, p := h.Streams[m.Stream], h.publish(m)
	return stream.Untold && slices.ContainsFunc(h.Wipes, func(w Wiped) bool { return w.Node == stream.Node && p.Answered >= w.Forwarded && p.Sent <= w.Killed })
}

func (h *History) checkCommits(queue string, all fates, verdict Verdict) {
	for i, stream := range h.Streams {
		for first := 0; stream.Commits > 0 && h.Drained && first < len(all[i]); first += stream.Commits {
			commit := all[i][first:min(first+stream.Commits, len(all[i]))]
			if slices.ContainsFunc(commit, func(f fate) bool { return f.delivered != commit[0].delivered }) {
				verdict.add(Torn, "%s delivered only part of the commit that begins with %v", queue, Message{int32(i), int32(first)})
			}
		}
	}
}

func (h *History) forfeited(queue string, p Publish) bool {
	return slices.ContainsFunc(h.Forfeits, func(f Forfeit) bool { return f.Queue == queue && p.Answered >= f.Settled && p.Sent <= f.Killed })
}

func (h *History) acks(queue string) fates {
	all := h.newFates(queue)
	for _, subscription := range h.subscriptionsTo(queue) {
		for _, d := range subscription.Deliveries {
			if known := all.of(d.Message); known != nil && d.Acked {
				known.acked = true
			}
		}
	}
	return all
}

// Owes reports whether a queue has yet to deliver, or to have acked, a message that was confirmed before a moment.
func (h *History) Owes(queue string, before Moment) bool {
	for range h.owed(queue, h.acks(queue), before) {
		return true
	}
	return false
}
