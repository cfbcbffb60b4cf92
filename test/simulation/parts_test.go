package simulation_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/host"
)

const (
	partitionedName = "parts"
	keyHeader       = "key"
	keyCount        = 8
)

// partitioned is all that clients have seen of a world's partitioned queue. Its clients are in parts_clients_test.go.
type partitioned struct {
	world *world
	// With single, each part has one active consumer. Workers are then bound to each key's order together, and else each alone.
	single   bool
	holdTime time.Duration
	jobs     []*job
	byBody   map[string]*job
	workers  []*worker
	// deliveries counts all, and so orders them.
	deliveries int
}

// A job is one message. Its key is -1 if it has none.
type job struct {
	body   string
	key    int
	source *keyedPublisher
	// parts is how many the queue had for its publisher.
	parts int
	// firstAt is the number of its first delivery, or 0.
	firstAt                               int
	confirmed, unflagged, acked, returned bool
}

func (w *world) declarePartitioned() {
	q := &partitioned{world: w, single: w.chance(3, 4), holdTime: pick(w, 5*time.Millisecond, 200*time.Millisecond), byBody: map[string]*job{}}
	definition := catalog.Definition{
		Vhost: catalog.DefaultVhost, Name: partitionedName, Durable: true, Factor: pick(w, 0, 2, 2, 3), Partitions: pick(w, 0, 2, 3, 4),
		Arguments: field.Table{}.With(catalog.ArgumentPartitionHeader, field.String(keyHeader)).With("x-single-active-consumer", field.Bool(q.single)),
	}
	w.commit(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}})
	w.note("%s has %d parts of factor %d; single active consumer: %v", partitionedName, definition.Partitions, definition.Factor, q.single)
	w.partitioned = q
	w.After(w.upTo(2*time.Second), q.operate)
}

func partsIn(c *catalog.Catalog) []*catalog.Queue {
	if first := c.Vhost(catalog.DefaultVhost).Queue(partitionedName); first != nil {
		return c.Parts(first)
	}
	return nil
}

// operate raises the number of parts or moves one, and often harms its owner meanwhile.
func (q *partitioned) operate() {
	w := q.world
	if w.After(pick(w, w.upTo(3*time.Second), w.anyScale(time.Second)), q.operate); !w.publishing || w.healing {
		return
	}
	parts := partsIn(w.newest())
	part, to := pick(w, parts...), pick(w, w.machines...)
	if len(parts) < keyCount && w.chance(1, 2) {
		exactly, err := pattern.Compile("^" + partitionedName + "$")
		must(err)
		count := len(parts) + pick(w, 1, 1, 2)
		w.note("the operator raises %s to %d parts", partitionedName, count)
		w.order(catalog.Command{PutPolicy: &catalog.Policy{
			PolicyName: catalog.PolicyName{Vhost: catalog.DefaultVhost, Name: partitionedName}, Pattern: exactly, ApplyTo: catalog.ToAll,
			Definition: field.Table{}.With("partitions", field.Int(int64(count))),
		}})
	} else if len(part.Moves) == 0 && part.Owner != to.id {
		w.note("the operator moves part %d of %s to %s", part.PartNumber(), partitionedName, to.name)
		w.order(catalog.Command{SetMoves: &catalog.SetMoves{Queue: part.ID, Version: part.Version, Moves: []catalog.Move{moveTo(part, to.id)}}})
	}
	if w.chance(1, 4) {
		w.After(w.anyScale(time.Second), func() { w.strike(w.machine(part.Owner)) })
	}
}

func (q *partitioned) add(source *keyedPublisher) *job {
	j := &job{body: fmt.Sprintf("<%s-%d>", partitionedName, len(q.jobs)), key: q.world.Random.IntN(keyCount+1) - 1, source: source}
	j.parts = len(partsIn(source.client.machine.core.Catalog))
	q.jobs, q.byBody[j.body] = append(q.jobs, j), j
	return j
}

func (q *partitioned) delivered(to *worker, body string, redelivered bool) *job {
	w, j := q.world, q.byBody[body]
	q.deliveries++
	_, _ = fmt.Fprint(w.trace, body, redelivered)
	switch {
	case j == nil:
		w.fail("%s delivered %q, which nobody published", partitionedName, body)
		return nil
	case j.unflagged && !redelivered:
		w.fail("promise 2: %s was delivered twice without the flag", body)
	case w.calm && redelivered && !j.returned:
		w.fail("%s was redelivered with no fault", body)
	case w.calm && q.single && j.key >= 0 && slices.ContainsFunc(q.workers, func(other *worker) bool { return other != to && other.holdsKey(j.key) }):
		w.fail("%s was delivered while another consumer had not settled key %d", body, j.key)
	}
	if j.unflagged = j.unflagged || !redelivered; j.firstAt == 0 {
		j.firstAt = q.deliveries
	}
	return j
}

// drained reports whether every copy of every part is empty, and every raise has ended. It takes nil for a world without the queue.
func (q *partitioned) drained() bool {
	return q == nil || !slices.ContainsFunc(partsIn(q.world.newest()), func(part *catalog.Queue) bool {
		return part.Waits() || slices.ContainsFunc(q.world.present(), func(m *machine) bool {
			stored, _ := m.core.Host.Stored(part.ID)
			return stored.Messages > 0
		})
	})
}

// sharedOut reports whether every part has an active consumer, and no consumer has two parts more than another.
func (q *partitioned) sharedOut() bool {
	w, shares := q.world, map[host.Subscriber]int{}
	parts := partsIn(w.newest())
	for _, part := range parts {
		depth, _ := w.machine(part.Owner).core.Host.Depth(part)
		if depth.Active == nil {
			return false
		}
		shares[*depth.Active]++
	}
	counts := slices.Collect(maps.Values(shares))
	return len(shares) == min(len(parts), len(w.present())) && slices.Max(counts) <= slices.Min(counts)+1
}

// audit checks the drained queue, and returns how many messages followed one of their key across a raise.
func (q *partitioned) audit() (acrossRaises int) {
	w := q.world
	for _, j := range q.jobs {
		if (j.confirmed || w.calm) && !j.acked {
			w.fail("promise 2: %s is lost", j.body)
		}
	}
	if q.single {
		w.await("the parts being shared out", 10*time.Second, q.sharedOut)
		return q.checkOrder(slices.SortedFunc(slices.Values(q.jobs), func(a, b *job) int { return a.firstAt - b.firstAt }))
	}
	for _, k := range q.workers {
		acrossRaises += q.checkOrder(k.fresh)
	}
	return acrossRaises
}

// checkOrder takes messages as they were delivered. It leaves out those that a publisher was told may not have arrived.
func (q *partitioned) checkOrder(delivered []*job) (acrossRaises int) {
	type stream struct {
		*keyedPublisher
		key int
	}
	last := map[stream]*job{}
	for _, j := range delivered {
		if j.firstAt == 0 || j.key < 0 || !j.confirmed && !j.source.untold {
			continue
		}
		switch before := last[stream{j.source, j.key}]; {
		case before == nil:
		case slices.Index(j.source.sent, before) > slices.Index(j.source.sent, j):
			q.world.fail("promise 3: %s, with key %d, was first delivered after %s", j.body, j.key, before.body)
		case before.parts != j.parts:
			acrossRaises++
		}
		last[stream{j.source, j.key}] = j
	}
	return acrossRaises
}
