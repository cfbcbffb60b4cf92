package chaos

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// goodHistory has three messages, sent at 10, 20 and 30 s, that one consumer gets and acks.
func goodHistory() *History {
	h := &History{
		Queues: []string{"q"}, Drained: true,
		Streams:       []*Stream{{Node: "n1", Queues: []string{"q"}, Ended: 100 * second}},
		Subscriptions: []*Subscription{{Queue: "q"}},
	}
	for number := range int32(3) {
		sent := Moment(number+1) * 10 * second
		h.Streams[0].Publishes = append(h.Streams[0].Publishes, Publish{sent, sent + second, Confirmed})
	}
	receive(h, fresh(0), fresh(1), fresh(2))
	for _, kind := range Kinds {
		h.Faults = append(h.Faults, Fault{kind, Span{0, second}, []string{"n1"}})
	}
	return h
}

func fresh(number int32) Delivery {
	return Delivery{Message: Message{0, number}, At: 90 * second, Acked: true}
}

func flagged(number int32) Delivery {
	d := fresh(number)
	d.Redelivered = true
	return d
}

func later(d Delivery) Delivery {
	d.At += second
	return d
}

func receive(h *History, deliveries ...Delivery) { h.Subscriptions[0].Deliveries = deliveries }

func resubscribe(h *History, consumer int, deliveries ...Delivery) {
	h.Subscriptions = append(h.Subscriptions, &Subscription{Queue: "q", Consumer: consumer, Deliveries: deliveries})
}

func loseSecond(h *History, forfeits ...Forfeit) {
	receive(h, fresh(0), fresh(2))
	h.Forfeits = forfeits
}

// answerFirst answers the message that was sent at 10 s.
func answerFirst(h *History, outcome Outcome, at Moment) {
	h.Streams[0].Publishes[0].Outcome, h.Streams[0].Publishes[0].Answered = outcome, at
}

func answerLateAfter(h *History, kind Kind, node string, span Span) {
	answerFirst(h, Nacked, 45*second)
	h.Faults = append(h.Faults, Fault{kind, span, []string{node}})
}

func TestBadHistoriesBreakTheirRuleAndNoOther(t *testing.T) {
	for rule, cases := range map[Rule]map[string]func(*History){
		Lost: {
			"never delivered":          func(h *History) { loseSecond(h) },
			"delivered but not acked":  func(h *History) { h.Subscriptions[0].Deliveries[1].Acked = false },
			"in one of two queues":     func(h *History) { h.Queues = []string{"q", "other"}; h.Streams[0].Queues = h.Queues },
			"a wipe of another holder": func(h *History) { loseSecond(h); h.Streams[0].Untold, h.Wipes = true, []Wiped{{"n9", 0, Never}} },
			"another queue's wipe":     func(h *History) { loseSecond(h, Forfeit{"other", 0, 50 * second}) },
			"sent after the wipe":      func(h *History) { loseSecond(h, Forfeit{"q", 0, 19 * second}) },
			"gone before the wipe":     func(h *History) { loseSecond(h, Forfeit{"q", 22 * second, 50 * second}) },
		},
		Invented: {
			"unknown number":     func(h *History) { resubscribe(h, 0, fresh(3)) },
			"unknown stream":     func(h *History) { resubscribe(h, 0, Delivery{Message: Message{1, 0}}) },
			"garbled":            func(h *History) { resubscribe(h, 0, Delivery{Message: Message{-1, 0}}) },
			"before it was sent": func(h *History) { resubscribe(h, 0, Delivery{At: second, Redelivered: true}) },
			"in the wrong queue": func(h *History) {
				h.Streams = append(h.Streams, &Stream{Queues: []string{"other"}, Publishes: []Publish{{}}})
				resubscribe(h, 0, Delivery{Message: Message{1, 0}})
			},
		},
		Reordered: {
			"swapped":               func(h *History) { receive(h, fresh(0), fresh(2), fresh(1)) },
			"across a reconnection": func(h *History) { receive(h, fresh(0), fresh(2)); resubscribe(h, 0, fresh(1)) },
			"behind a flagged one":  func(h *History) { receive(h, fresh(0), flagged(2), fresh(1)); resubscribe(h, 1) },
			"flagged only afterwards": func(h *History) {
				receive(h, later(flagged(1)))
				resubscribe(h, 1, fresh(0), fresh(2), fresh(1))
			},
			"flagged, to the only taker": func(h *History) { receive(h, flagged(0), flagged(2), flagged(1)) },
		},
		Unflagged: {
			"to the same consumer": func(h *History) { resubscribe(h, 0, fresh(2)) },
			"to another":           func(h *History) { resubscribe(h, 1, flagged(0), fresh(0)) },
			"of a wiped queue":     func(h *History) { resubscribe(h, 0, fresh(2)); h.Forfeits = []Forfeit{{"q", 0, Never}} },
		},
		Torn: {
			"a commit without an answer": func(h *History) {
				h.Streams = append(h.Streams, &Stream{Queues: []string{"q"}, Commits: 2, Publishes: []Publish{{}, {}}})
				resubscribe(h, 1, Delivery{Message: Message{1, 0}})
			},
		},
		StoredTwice: {
			"in a backlog": func(h *History) { resubscribe(h, 0, flagged(2)); h.Backlogs = map[string]int{"q": 4} },
		},
		Late: {
			"late ack":               func(h *History) { answerFirst(h, Confirmed, 40*second+1) },
			"late nack":              func(h *History) { answerFirst(h, Nacked, 41*second) },
			"connection ended later": func(h *History) { answerFirst(h, Unanswered, 0) },
			"connection never ended": func(h *History) { answerFirst(h, Unanswered, 0); h.Streams[0].Ended = Never },
			"channel closed":         func(h *History) { h.Streams[0].Refusal = "541 INTERNAL_ERROR" },
			"another node frozen":    func(h *History) { answerLateAfter(h, Freeze, "n2", Span{20 * second, 40 * second}) },
			"frozen too briefly":     func(h *History) { answerLateAfter(h, Freeze, "n1", Span{20 * second, 24 * second}) },
			"partitioned":            func(h *History) { answerLateAfter(h, Single, "n1", Span{20 * second, 40 * second}) },
			"blocked at other times": func(h *History) {
				answerFirst(h, Nacked, 50*second)
				h.Streams[0].Blocked = []Span{{0, 9 * second}, {41 * second, Never}}
			},
		},
		Unhealed: {
			"a copy behind": func(h *History) { h.Unhealed = []string{"q has 1 of 2 copies"} },
			"not drained":   func(h *History) { h.Drained = false },
		},
		Idle: {
			"no confirm":     func(h *History) { h.Streams[0].Publishes = []Publish{{Outcome: Nacked}}; receive(h) },
			"an idle queue":  func(h *History) { h.Queues = append(h.Queues, "other") },
			"no queue":       func(h *History) { h.Queues = nil },
			"a kind missing": func(h *History) { h.Faults = h.Faults[1:] },
		},
	} {
		for name, spoil := range cases {
			t.Run(string(rule)+"/"+name, func(t *testing.T) {
				h := goodHistory()
				spoil(h)
				if verdict := h.Check(); !slices.Equal(slices.Collect(maps.Keys(verdict)), []Rule{rule}) {
					t.Errorf("got %+v, want only %q", verdict, rule)
				}
			})
		}
	}
}

func TestLawfulHistoriesPass(t *testing.T) {
	for name, change := range map[string]func(*History){
		"plain":                    func(*History) {},
		"flagged repeat":           func(h *History) { receive(h, fresh(0), fresh(1), flagged(0), fresh(2)) },
		"lost on the way at first": func(h *History) { loseSecond(h); resubscribe(h, 0, flagged(1)) },
		"two consumers":            func(h *History) { loseSecond(h); resubscribe(h, 1, fresh(1)) },
		"nacked and gone":          func(h *History) { loseSecond(h); h.Streams[0].Publishes[1].Outcome = Nacked },
		"nacked and stored":        func(h *History) { answerFirst(h, Nacked, 40*second) },
		"only copy wiped":          func(h *History) { loseSecond(h, Forfeit{"q", 15 * second, 20 * second}) },
		"connection ended in time": func(h *History) { answerFirst(h, Unanswered, 0); h.Streams[0].Ended = 40 * second },
		"own node frozen":          func(h *History) { answerLateAfter(h, Freeze, "n1", Span{20 * second, 25 * second}) },
		"late from a deposed owner": func(h *History) {
			receive(h, fresh(0), flagged(1), flagged(2))
			resubscribe(h, 0, later(fresh(1)))
		},
		"a backlog": func(h *History) { h.Backlogs = map[string]int{"q": 3} },
		"blocked": func(h *History) {
			answerFirst(h, Confirmed, 80*second)
			h.Streams[0].Blocked = []Span{{12 * second, 79 * second}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := goodHistory()
			change(h)
			if verdict := h.Check(); len(verdict) > 0 {
				t.Errorf("got %+v", verdict)
			}
		})
	}
}

func TestAQueueOwesOnlyWhatWasConfirmedBefore(t *testing.T) {
	h := goodHistory()
	loseSecond(h)
	if h.Owes("q", 21*second) || !h.Owes("q", 21*second+1) {
		t.Error("the message that was confirmed at 21 s is not owed from just then")
	}
}

func TestSummaryCounts(t *testing.T) {
	h := goodHistory()
	loseSecond(h, Forfeit{"q", 0, 25 * second})
	answerFirst(h, Nacked, 12*second)
	resubscribe(h, 0, flagged(2))
	for _, want := range []string{"wipe 1", "published 3", "confirmed 2, nacked 1", "delivered 3", "redelivered 1", "1 times, and 1 confirmed"} {
		if !strings.Contains(h.Summary(), want) {
			t.Errorf("no %q in:\n%s", want, h.Summary())
		}
	}
}
