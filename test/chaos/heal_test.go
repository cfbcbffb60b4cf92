//go:build chaos

package chaos_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/harness"
)

const (
	// healPatience is twice the longest of the cluster's own waits, which is that for a repair.
	healPatience = 2 * time.Minute
	pollInterval = 500 * time.Millisecond
)

// await polls for what no event announces, and records its failure to come.
func (r *run) await(what string, patience time.Duration, check func() error) bool {
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			trouble := fmt.Sprintf("waited %v for %s, until %v: %v", patience, what, r.record.now(), err)
			r.record.note("%s", trouble)
			r.record.with(func(h *chaos.History) { h.Unhealed = append(h.Unhealed, trouble) })
			return false
		}
		time.Sleep(pollInterval)
	}
	return true
}

// awaitRecovery waits until the cluster is whole, every queue confirms, and consumers have all that is owed them.
func (r *run) awaitRecovery() bool {
	r.record.note("no faults")
	if !r.await("the cluster to heal", healPatience, func() error { r.promoteForfeited(); return r.whole() }) {
		return false
	}
	healed := r.record.now()
	r.record.note("healed")
	for _, q := range queues {
		if q.letters == "" && !r.await(q.name+" to catch up", healPatience, func() error { return r.caughtUp(q, healed) }) {
			return false
		}
	}
	if !r.await("the held publishes", healPatience, r.noneHeld(func(node schema.Node) bool { return node.HeldMessages > 0 })) {
		return false
	}
	r.settled = healed
	return true
}

func (r *run) noneHeld(holds func(schema.Node) bool) func() error {
	return func() error {
		described, err := get[[]schema.Node](r.nodes[0], "/api/nodes")
		if i := slices.IndexFunc(described, holds); i >= 0 {
			return fmt.Errorf("%s has publishes that have not reached their queues", described[i].Name)
		}
		return err
	}
}

func (r *run) caughtUp(q queue, healed chaos.Moment) error {
	r.record.Lock()
	defer r.record.Unlock()
	switch h := &r.record.history; {
	case !h.ConfirmedSince(q.name, healed):
		return fmt.Errorf("no publish since %v is confirmed", healed)
	case !q.hoard() && h.Owes(q.name, healed):
		return fmt.Errorf("messages that were confirmed before %v have not come", healed)
	default:
		return nil
	}
}

func (r *run) whole() error {
	for _, node := range r.nodes {
		if !node.Running() {
			return fmt.Errorf("%s has ended", node.Name)
		}
		if err := seesAllRunning(node); err != nil {
			return fmt.Errorf("%s: %w", node.Name, err)
		}
		if _, err := seesAllInSync(node); err != nil {
			return fmt.Errorf("%s: %w", node.Name, err)
		}
	}
	return nil
}

func seesAllRunning(observer *harness.Node) error {
	members, err := get[[]schema.Node](observer, "/api/nodes")
	if err != nil {
		return err
	}
	leaders := 0
	for _, member := range members {
		if member.State != "running" || member.Role == "learner" {
			return fmt.Errorf("%s is a %s %s", member.Name, member.State, member.Role)
		}
		if member.Role == "leader" {
			leaders++
		}
	}
	if len(members) != nodeCount || leaders != 1 {
		return fmt.Errorf("there are %d members and %d leaders", len(members), leaders)
	}
	return nil
}

// seesAllInSync returns each queue's depth.
func seesAllInSync(observer *harness.Node) (map[string]int, error) {
	described, err := get[[]schema.Queue](observer, "/api/queues")
	if err != nil {
		return nil, err
	}
	depths := map[string]int{}
	for _, q := range queues {
		i := slices.IndexFunc(described, func(other schema.Queue) bool { return other.Name == q.name })
		if i < 0 {
			return nil, fmt.Errorf("%s is gone", q.name)
		}
		got, factor := described[i], q.factor
		if q.changing {
			factor = factorOf(got)
		}
		for _, part := range schema.EachPart(got) {
			if part.State != "running" || len(part.Members) != factor || len(part.Online) != factor || len(part.Moves) > 0 {
				return nil, fmt.Errorf("%s, part %d, of factor %d, is %s on %s with members %v, online %v and moves %+v",
					q.name, part.Part, factor, part.State, part.Node, part.Members, part.Online, part.Moves)
			}
		}
		depths[q.name] = int(got.Messages) + got.Held
	}
	return depths, nil
}

// drain reads the hoards, and waits until every queue is empty. The publishers have ended.
func (r *run) drain(consumers *crew) {
	r.record.note("draining")
	var depths map[string]int
	measure := func() (err error) {
		depths, err = seesAllInSync(r.nodes[0])
		return err
	}
	r.await("the held publishes", healPatience, r.noneHeld(schema.Node.Holding))
	r.await("the hoards' depths", healPatience, measure)
	backlogs := map[string]int{}
	for i, q := range queues {
		if q.hoard() && q.letters == "" {
			backlogs[q.name] = depths[q.name]
			c := consumer{run: r, queue: q, random: r.random("hoard", uint64(i))}
			consumers.Go(func() { c.work(consumers.ctx) })
		}
	}
	// The hoards grow with the run, and are read far faster than they were written.
	drained := r.await("the queues to drain", healPatience+r.Duration/10, func() error {
		if err := measure(); err != nil {
			return err
		}
		for name, depth := range depths {
			if depth > 0 {
				return fmt.Errorf("%s holds %d messages", name, depth)
			}
		}
		return nil
	})
	r.record.with(func(h *chaos.History) { h.Backlogs, h.Drained = backlogs, drained })
	r.record.note("drained: %t", drained)
}
