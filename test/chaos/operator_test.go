//go:build chaos

package chaos_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/harness"
)

const (
	requestTimeout = 5 * time.Second
	// moveTimeout ends only the command. The move carries on, and must be over when the cluster has healed.
	moveTimeout = 20 * time.Second
	ambushOneIn = 3
	maxParts    = 16
)

func request(node *harness.Node, method, path, document string, answer any) error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return node.TryRequest(ctx, method, path, document, answer)
}

func get[T any](node *harness.Node, path string) (document T, err error) {
	err = request(node, http.MethodGet, path, "", &document)
	return document, err
}

func setPolicy(node *harness.Node, name, definition string) error {
	document := fmt.Sprintf(`{"pattern":"^%s$","apply-to":"queues","definition":{%s}}`, name, definition)
	return request(node, http.MethodPut, "/api/policies/%2F/"+name, document, nil)
}

// operate counts as a fault only a change that is known to have been made.
func (f fault) operate(name string, change func(*harness.Node, schema.Queue) error) {
	from, node := f.record.now(), f.unclaimed()
	before, err := get[schema.Queue](node, harness.QueuePath(name))
	if err == nil {
		err = change(node, before)
	}
	if err != nil {
		f.record.note("%s: %s: %v", f.kind, name, err)
		return
	}
	f.record.note("%s: %s: done", f.kind, name)
	f.record.fault(f.kind, from)
}

func (f fault) move() {
	f.operate(pick(f.random, append([]queue{{name: replayed}, {name: replayed}}, queues...)).name, func(node *harness.Node, q schema.Queue) error {
		q = pick(f.random, schema.EachPart(q))
		destination := pick(f.random, slices.DeleteFunc(names(f.nodes), func(name string) bool { return name == q.Node }))
		f.record.note("move: %s, part %d, from %s of %v to %s, through %s", q.Name, q.Part, q.Node, q.Members, destination, node.Name)
		if f.random.IntN(ambushOneIn) == 0 {
			defer f.ambush(pick(f.random, []string{q.Node, destination}))()
		}
		ctx, cancel := context.WithTimeout(f.t.Context(), moveTimeout)
		defer cancel()
		return node.TryCommand(ctx, "queue", "move", q.Name, "--to", destination, "--part", fmt.Sprint(q.Part))
	})
}

// ambush briefly kills or freezes one end of a move. Most moves are too short to meet a fault by chance.
func (f fault) ambush(name string) (wait func()) {
	f.kind, f.length = pick(f.random, []chaos.Kind{chaos.Kill, chaos.Freeze}), between(f.random, 200*time.Millisecond, 3*time.Second)
	f.order = slices.DeleteFunc(slices.Clone(f.nodes), func(node *harness.Node) bool { return node.Name != name })
	var playing sync.WaitGroup
	playing.Go(func() {
		time.Sleep(between(f.random, 0, 400*time.Millisecond))
		f.play()
	})
	return playing.Wait
}

func (f fault) changeFactor() {
	changing := slices.DeleteFunc(slices.Clone(queues), func(q queue) bool { return !q.changing })
	f.operate(pick(f.random, changing).name, func(node *harness.Node, q schema.Queue) error {
		factor := pick(f.random, slices.DeleteFunc([]int{1, 2, 3}, func(factor int) bool { return factor == factorOf(q) }))
		f.record.note("%s: %s from %d to %d, through %s", chaos.Factor, q.Name, factorOf(q), factor, node.Name)
		return setPolicy(node, q.Name, fmt.Sprintf(`"replication-factor":%d`, factor))
	})
}

func (f fault) raise() {
	partitioned := slices.DeleteFunc(slices.Clone(queues), func(q queue) bool { return q.parts == 0 })
	f.operate(pick(f.random, partitioned).name, func(node *harness.Node, q schema.Queue) error {
		f.record.note("%s: %s from %d parts, through %s", chaos.Raise, q.Name, len(q.Parts), node.Name)
		return setPolicy(node, q.Name, fmt.Sprintf(`"partitions":%d`, min(len(q.Parts)+1, maxParts)))
	})
}

func factorOf(q schema.Queue) int { return max(q.ReplicationFactor, 1) }
