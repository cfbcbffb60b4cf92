//go:build chaos

package chaos_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/harness"
)

// roundLength is the time within which a round's faults begin.
const roundLength = 40 * time.Second

// roundKinds are the faults of every round.
var roundKinds = slices.Concat(chaos.Kinds, []chaos.Kind{chaos.Kill, chaos.Move, chaos.Move, chaos.Move, chaos.Move, chaos.Factor, chaos.Factor, chaos.Raise, chaos.Raise})

// A fault is planned from the seed alone.
type fault struct {
	*run
	random *rand.Rand
	kind   chaos.Kind
	length time.Duration
	// order is the nodes, in the order in which it wants them.
	order []*harness.Node
}

func (r *run) playRound(random *rand.Rand) {
	var playing sync.WaitGroup
	for _, kind := range roundKinds {
		f := fault{run: r, random: rand.New(rand.NewPCG(random.Uint64(), 0)), kind: kind, length: faultLength(random)}
		for _, i := range random.Perm(nodeCount) {
			f.order = append(f.order, r.nodes[i])
		}
		delay := between(random, 0, roundLength)
		playing.Go(func() {
			time.Sleep(delay)
			f.play()
		})
	}
	playing.Wait()
}

// faultLength falls on either side of the times at which a node is suspect, claims
// lapse, links close, a node is lost, and publishes time out.
func faultLength(random *rand.Rand) time.Duration {
	switch draw := random.IntN(20); {
	case draw < 7:
		return between(random, 200*time.Millisecond, 3*time.Second)
	case draw < 16:
		return between(random, 3*time.Second, 9*time.Second)
	case draw < 19:
		return between(random, 14*time.Second, 22*time.Second)
	default:
		return between(random, 26*time.Second, 36*time.Second)
	}
}

func (f fault) play() {
	switch f.kind {
	case chaos.Halves:
		f.partition(bothWays(f.order[:2], f.order[2:])...)
	case chaos.Single:
		f.partition(bothWays(f.order[:1], f.order[1:])...)
	case chaos.Bridge:
		f.partition(bothWays(f.order[:2], f.order[3:])...)
	case chaos.OneWay:
		split := 1 + f.random.IntN(nodeCount-1)
		f.partition(cut{from: f.order[:split], to: f.order[split:], dialled: f.random.IntN(2) == 0})
	case chaos.Delay:
		// The longest make a round trip outlast an election, and a node suspect.
		delay := pick(f.random, []time.Duration{5, 20, 80, 300, 800}) * time.Millisecond
		f.impair(&impairment{delay: delay, jitter: between(f.random, 0, delay)})
	case chaos.Loss:
		f.impair(&impairment{lossPercent: pick(f.random, []int{1, 5, 15, 40})})
	case chaos.Kill:
		f.kill()
	case chaos.Freeze:
		f.freeze()
	case chaos.Wipe:
		f.wipe()
	case chaos.Move:
		f.move()
	case chaos.Factor:
		f.changeFactor()
	case chaos.Raise:
		f.raise()
	}
}

func (f fault) partition(cuts ...cut) {
	from := f.record.now()
	f.record.note("%s: %v", f.kind, cuts)
	var mends []func()
	for _, c := range cuts {
		mends = append(mends, f.network.apply(f.t, c))
	}
	time.Sleep(f.length)
	for _, mend := range mends {
		mend()
	}
	f.record.note("%s: mended", f.kind)
	f.record.fault(f.kind, from)
}

// impair harms what some nodes send, or what they are sent, or all that passes between nodes.
func (f fault) impair(i *impairment) {
	senders, receivers, some := f.order, f.order, f.order[:1+f.random.IntN(2)]
	switch f.random.IntN(3) {
	case 0:
		senders = some
	case 1:
		receivers = some
	}
	from := f.record.now()
	f.record.note("%s: from %v to %v, %v and up to %v more, %d%% lost", f.kind, names(senders), names(receivers), i.delay, i.jitter, i.lossPercent)
	mend := f.network.impair(f.t, senders, receivers, i)
	time.Sleep(f.length)
	// Another fault may have had those nodes stopped all the while.
	f.await("a packet to be hit by the "+string(f.kind), healPatience, func() error {
		if i.hit.Load() == 0 {
			return errors.New("none was")
		}
		return nil
	})
	mend()
	f.record.note("%s: mended, after %d packets", f.kind, i.hit.Load())
	f.record.fault(f.kind, from)
}

func (f fault) kill() {
	victims, release := f.claim(f.order, pick(f.random, []int{1, 1, 1, 1, 1, 1, 2, 2, 3, nodeCount}))
	defer release()
	from := f.record.now()
	f.record.note("kill: %v", names(victims))
	harness.KillAll(victims...)
	time.Sleep(f.length)
	f.launch(victims...)
	f.record.fault(chaos.Kill, from, victims...)
}

// launch does not wait, so the next fault may find a node starting.
func (f fault) launch(nodes ...*harness.Node) {
	f.record.note("start: %v", names(nodes))
	for _, node := range nodes {
		node.Launch()
	}
}

func (f fault) freeze() {
	victims, release := f.claim(f.order, pick(f.random, []int{1, 1, 1, 2}))
	defer release()
	from := f.record.now()
	f.record.note("freeze: %v", names(victims))
	for _, node := range victims {
		node.Freeze()
	}
	time.Sleep(f.length)
	for _, node := range victims {
		node.Thaw()
	}
	f.record.note("thaw: %v", names(victims))
	f.record.fault(chaos.Freeze, from, victims...)
}

// claim takes the first free candidates, up to a count, and waits if none is free.
func (r *run) claim(candidates []*harness.Node, count int) (nodes []*harness.Node, release func()) {
	r.released.L.Lock()
	defer r.released.L.Unlock()
	for !slices.ContainsFunc(candidates, func(node *harness.Node) bool { return !r.claimed[node] }) {
		r.released.Wait()
	}
	for _, node := range candidates {
		if !r.claimed[node] && len(nodes) < count {
			nodes, r.claimed[node] = append(nodes, node), true
		}
	}
	return nodes, func() {
		r.released.L.Lock()
		defer r.released.L.Unlock()
		for _, node := range nodes {
			delete(r.claimed, node)
		}
		r.released.Broadcast()
	}
}

// unclaimed returns the first node that no fault has stopped, or else the first.
func (f fault) unclaimed() *harness.Node {
	f.released.L.Lock()
	defer f.released.L.Unlock()
	return f.order[max(0, slices.IndexFunc(f.order, func(node *harness.Node) bool { return !f.claimed[node] }))]
}
