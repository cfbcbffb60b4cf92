//go:build chaos

package chaos_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/harness"
)

// wipe replaces a node with an empty one. A round has only one, and the five votes
// are back before the next, so the catalog's majority is never gone for good.
//
// It never takes a hoard's only in-sync copy, which would excuse all its losses so far.
func (f fault) wipe() {
	victims, release := f.claim(f.wipeCandidates(), 1)
	defer release()
	victim, from := victims[0], f.record.now()
	f.record.note("wipe: kill %s", victim.Name)
	victim.Kill()
	killed := f.record.now()
	defer f.launch(victim)

	var dependents []string
	if !f.askOthers(victim, "the verdict on "+victim.Name, func(observer *harness.Node) (err error) {
		dependents, err = dependentsOnceLost(observer, victim)
		return err
	}) {
		return
	}
	if holdsHoard(dependents) {
		f.record.note("wipe: %s is spared for %v", victim.Name, dependents)
		f.record.fault(chaos.Kill, from, victim)
		return
	}
	victim.Wipe()
	f.record.note("wipe: %s is wiped, with the only in-sync copies of %v", victim.Name, dependents)
	f.record.with(func(h *chaos.History) {
		h.Wipes = append(h.Wipes, chaos.Wiped{Node: victim.Name, Forwarded: f.settled, Killed: killed})
		for _, name := range dependents {
			h.Forfeits = append(h.Forfeits, chaos.Forfeit{Queue: name, Settled: f.settled, Killed: killed})
		}
	})
	// A new node may simply take a lost one's name, but only a forget brings back the queues that had no other copy.
	if len(dependents) > 0 || f.random.IntN(2) == 0 {
		f.askOthers(victim, "forgetting "+victim.Name, func(observer *harness.Node) error { return forget(observer, victim, len(dependents) > 0) })
		f.record.note("wipe: forgot %s", victim.Name)
	}
	f.record.fault(chaos.Wipe, from, victim)
}

// wipeCandidates leaves out the nodes that would probably be spared.
func (f fault) wipeCandidates() []*harness.Node {
	described, _ := get[[]schema.Queue](f.unclaimed(), "/api/queues") // Without an answer, any node will do.
	return slices.DeleteFunc(slices.Clone(f.order), func(node *harness.Node) bool { return holdsHoard(dependentsOf(node, described)) })
}

// holdsHoard counts the stream as one.
func holdsHoard(names []string) bool {
	return slices.Contains(names, replayed) || slices.ContainsFunc(queues, func(q queue) bool { return q.hoard() && slices.Contains(names, q.name) })
}

// askOthers tries each other node in turn, until the round's other faults let one succeed.
func (f fault) askOthers(victim *harness.Node, what string, ask func(*harness.Node) error) bool {
	others, turn := slices.DeleteFunc(slices.Clone(f.order), func(node *harness.Node) bool { return node == victim }), 0
	return f.await(what, roundLength+healPatience, func() error {
		turn++
		return ask(others[turn%len(others)])
	})
}

// dependentsOnceLost reads the catalog after the verdict, when a dead node can no longer become anyone's only in-sync copy.
func dependentsOnceLost(observer, victim *harness.Node) ([]string, error) {
	// A node that is cut off answers from an old catalog. One that has just made a change does not.
	if err := setPolicy(observer, "no-queue", fmt.Sprintf(`"max-length":%d`, time.Now().UnixMilli())); err != nil {
		return nil, err
	}
	members, err := get[[]schema.Node](observer, "/api/nodes")
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(members, func(m schema.Node) bool { return m.Name == victim.Name && m.State == "lost" }) {
		return nil, fmt.Errorf("%s does not see it as lost", observer.Name)
	}
	described, err := get[[]schema.Queue](observer, "/api/queues")
	return dependentsOf(victim, described), err
}

// dependentsOf names the queues whose only in-sync copy is on a node.
func dependentsOf(node *harness.Node, described []schema.Queue) (dependents []string) {
	for _, q := range schema.EachPart(described...) {
		inSync := slices.DeleteFunc(slices.Clone(q.Members), func(member string) bool {
			return slices.ContainsFunc(q.Copies, func(c schema.Copy) bool { return c.Node == member && !c.InSync })
		})
		if slices.Equal(inSync, []string{node.Name}) {
			dependents = append(dependents, q.Name)
		}
	}
	return dependents
}

// promoteForfeited does the operator's part where a wipe of this round has left a queue
// with only stale copies: if they differ, the cluster does not choose between them.
func (r *run) promoteForfeited() {
	var forfeits []chaos.Forfeit
	r.record.with(func(h *chaos.History) { forfeits = slices.Clone(h.Forfeits) })
	observer := r.nodes[0]
	if !observer.Running() || seesAllRunning(observer) != nil {
		return
	}
	described, _ := get[[]schema.Queue](observer, "/api/queues") // The caller tries again.
	for _, q := range schema.EachPart(described...) {
		forfeited := slices.ContainsFunc(forfeits, func(f chaos.Forfeit) bool { return f.Queue == q.Name && f.Killed >= r.settled })
		if forfeited && q.State == "down" && !slices.ContainsFunc(q.Copies, func(c schema.Copy) bool { return c.InSync }) {
			err := request(observer, http.MethodPost, "/api/warren/queues/%2F/"+q.Name+"/promote", fmt.Sprintf(`{"accept_loss":true,"part":%d}`, q.Part), nil)
			r.record.note("promote: %s, with the error %v", q.Name, err)
		}
	}
}

// mayHaveMore reports whether the cluster cannot rule out that a node has messages which no other has: it holds publishes,
// or an owner that crashed has gone on without comparing logs with it. Neither excuses the loss of a confirmed message.
func mayHaveMore(observer, node *harness.Node) bool {
	member, _ := get[schema.Node](observer, "/api/nodes/"+node.Name) // Without an answer, the forget is refused and tried again.
	described, _ := get[[]schema.Queue](observer, "/api/queues")
	return member.HoldsFor > 0 || slices.ContainsFunc(described, func(q schema.Queue) bool { return slices.Contains(q.Awaited, node.Name) })
}

func forget(observer, victim *harness.Node, acceptLoss bool) error {
	acceptLoss = acceptLoss || mayHaveMore(observer, victim)
	err := request(observer, http.MethodPost, "/api/warren/nodes/"+victim.Name+"/forget", fmt.Sprintf(`{"accept_loss":%t}`, acceptLoss), nil)
	if refusal, ok := errors.AsType[*harness.StatusError](err); ok && refusal.Status == http.StatusNotFound {
		return nil // An attempt that got no answer has worked.
	}
	return err
}
