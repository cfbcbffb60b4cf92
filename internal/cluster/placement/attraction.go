package placement

import (
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
)

const (
	attractionPeriod = 2 * time.Second
	// leastTraffic is the messages in a period below which a hop costs too little to matter.
	leastTraffic = 200
	// A queue follows its traffic after firstWait. If it has done so before, the next node has to lead for laterWait.
	firstWait, laterWait = 10 * time.Second, time.Minute
)

// An Attraction finds the node that one queue's traffic calls for: the one whose clients have
// published and received two thirds of its messages, in every period for a long time.
type Attraction struct {
	counts    map[ident.Node]int
	periodEnd time.Time
	leader    ident.Node
	since     time.Time
}

// Count adds messages that a node's clients have published or received.
func (a *Attraction) Count(node ident.Node, messages int) {
	if a.counts == nil {
		a.counts = map[ident.Node]int{}
	}
	a.counts[node] += messages
}

// Review returns that node, at most once in a period, or 0. Followed says that the queue is where its traffic once called it.
func (a *Attraction) Review(now time.Time, followed bool) ident.Node {
	if now.Before(a.periodEnd) {
		return 0
	}
	var leader ident.Node
	total := 0
	for _, count := range a.counts {
		total += count
	}
	for node, count := range a.counts {
		if 3*count >= 2*total && total >= leastTraffic && now.Sub(a.periodEnd) < attractionPeriod {
			leader = node
		}
	}
	if leader != a.leader {
		a.leader, a.since = leader, a.periodEnd.Add(-attractionPeriod)
	}
	a.counts, a.periodEnd = nil, now.Add(attractionPeriod)
	if led := now.Sub(a.since); led < firstWait || followed && led < laterWait {
		return 0
	}
	return leader
}
