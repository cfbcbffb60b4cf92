// Package chaos breaks a cluster of real nodes under load, and holds what its
// clients saw against the broker's promises. The run needs the build tag chaos,
// Linux with TUN devices, ip, nft and nsenter; the checker needs nothing.
//
//	go test -tags chaos -count=1 -timeout 0 -v ./test/chaos -run Chaos -chaos.duration 1h -chaos.seed 7
//
// A seed fixes the faults and their times, but not how the nodes and clients interleave.
package chaos

import (
	"fmt"
	"math"
)

// Moment is the milliseconds since the run began.
type Moment int32

const (
	second Moment = 1000
	// Never is the end of what has not ended.
	Never Moment = math.MaxInt32
)

func (m Moment) String() string {
	if m == Never {
		return "never"
	}
	return fmt.Sprintf("%d.%03ds", m/second, m%second)
}

// Span is a stretch of the run.
type Span struct{ From, To Moment }

func (s Span) overlap(other Span) Moment { return max(0, min(s.To, other.To)-max(s.From, other.From)) }

// History is all that a run's clients saw, and all that was done to the cluster.
// A message takes 12 bytes and a delivery 16, without pointers, so that hours fit in memory.
type History struct {
	Queues []string
	// Streams are numbered by their place here.
	Streams []*Stream
	// Subscriptions are in the order in which they began.
	Subscriptions []*Subscription
	Faults        []Fault
	Forfeits      []Forfeit
	Wipes         []Wiped
	// Backlogs has the depth of each queue that nobody read until the publishers had ended.
	Backlogs map[string]int
	// Unhealed says what was still wrong when patience with the cluster ran out.
	Unhealed []string
	// Drained is set once every queue was seen empty at the end.
	Drained bool
}

// Stream is one publishing channel, which has a connection to itself. Its messages are numbered by their place.
type Stream struct {
	Node string
	// Queues are those that each of its messages is routed to.
	Queues    []string
	Publishes []Publish
	// AMQP10 is set for a link of that protocol.
	AMQP10 bool
	// An Untold stream has no confirms. Its publishes count as confirmed once its channel has closed in order.
	Untold bool
	// Commits, unless 0, is how many of its publishes each transaction has. Those count as confirmed once it is committed.
	Commits int
	Blocked []Span
	Ended   Moment
	// Refusal is the error with which the broker closed it, if that was not a node's notice that it is going.
	Refusal string
}

// Outcome is the answer to a publish.
type Outcome uint8

// The outcomes.
const (
	Unanswered Outcome = iota
	Confirmed
	Nacked
)

func (o Outcome) String() string { return [...]string{"unanswered", "confirmed", "nacked"}[o] }

// Publish is one message. All are safe, in the sense of the promises.
type Publish struct {
	Sent, Answered Moment
	Outcome        Outcome
}

// Message names a publish. A body that no publisher could have made has the stream -1.
type Message struct{ Stream, Number int32 }

func (m Message) String() string { return fmt.Sprintf("message %d/%d", m.Stream, m.Number) }

// Subscription is one basic.consume. Those of one consumer follow each other.
type Subscription struct {
	Consumer    int
	Node, Queue string
	Deliveries  []Delivery
}

// Delivery is one message as it reached a consumer.
type Delivery struct {
	Message
	At          Moment
	Redelivered bool
	// Acked means that the consumer sent its ack, after which the broker owes nothing.
	Acked bool
}

// Kind is a kind of fault.
type Kind string

// The kinds of fault.
const (
	Halves Kind = "halves"
	Single Kind = "one-node"
	Bridge Kind = "bridge"
	OneWay Kind = "one-way"
	Delay  Kind = "delay"
	Loss   Kind = "loss"
	Kill   Kind = "kill"
	Freeze Kind = "freeze"
	Wipe   Kind = "wipe"
	Move   Kind = "move"
	Factor Kind = "factor"
	Raise  Kind = "raise"
)

// Kinds must all happen in every run.
var Kinds = []Kind{Halves, Single, Bridge, OneWay, Delay, Loss, Kill, Freeze, Wipe, Move, Factor, Raise}

// Fault is one that took effect.
type Fault struct {
	Kind Kind
	Span
	Nodes []string
}

// Forfeit is the wipe of a queue's only in-sync copy. It excuses the loss of
// what that queue may have held then, and nothing else.
type Forfeit struct {
	Queue string
	// Settled is the last moment by which all that was confirmed is known to have been acked.
	Settled Moment
	Killed  Moment
}

// Wiped is a node whose disk was emptied. That excuses the loss of what it may have held for publishers without confirms.
type Wiped struct {
	Node string
	// Forwarded is the last moment by which all that was held is known to have reached its queue.
	Forwarded, Killed Moment
}
