package simulation_test

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/peer"
)

const (
	silenceCheck = 500 * time.Millisecond
	// maxSilence is the real links' time-out.
	maxSilence = 5 * time.Second
)

// The network behaves like TCP under peer.Mesh: a link keeps its order, waits
// out a short partition, and closes at each end by itself after a long one.
type network struct {
	world   *world
	dialers []*dialer
	blocked [8][8]bool
	// lag is added to the way from one machine to another.
	lag [8][8]time.Duration
}

// A dialer is one machine's standing wish for a link to another.
type dialer struct {
	from, to          *machine
	service           peer.Service
	outbound, inbound *end
	dials             int
}

// An end is a peer.Link. What it sends waits in the other end's arriving.
type end struct {
	network  *network
	dialer   *dialer
	machine  *machine
	handler  peer.Handler
	other    *end
	arriving []frame
	silence  time.Duration
	closed   bool
}

// A frame with no data is the end of the stream.
type frame struct {
	data []byte
	due  time.Time
}

// SetAddress implements peer.Network. Every machine dials every other anyway.
func (n *network) SetAddress(ident.Node, string) {}

// Expel implements peer.Network.
func (n *network) Expel(node ident.Node) {
	if !n.world.machine(node).wiped {
		n.world.fail("node %d was expelled, and was not forgotten", node)
	}
}

func (n *network) add(m *machine) {
	for _, other := range n.world.machines[:m.id-1] {
		for _, service := range []peer.Service{peer.Control, peer.Courier, peer.Replica} {
			n.dialers = append(n.dialers, &dialer{from: m, to: other, service: service}, &dialer{from: other, to: m, service: service})
		}
	}
	if m.id == 1 {
		n.checkSilence()
	}
}

func (n *network) ends(visit func(*end)) {
	for _, r := range n.dialers {
		for _, e := range []*end{r.outbound, r.inbound} {
			if e != nil && !e.closed {
				visit(e)
			}
		}
	}
}

func (n *network) started(m *machine) {
	for _, r := range n.dialers {
		if r.from == m || r.to == m {
			n.dial(r, 5*time.Millisecond)
		}
	}
}

func (n *network) crashed(m *machine) {
	n.ends(func(e *end) {
		if e.machine == m {
			e.other.arriving = e.other.arriving[:n.world.Random.IntN(len(e.other.arriving)+1)]
			if e.closed = true; m.power == killed {
				e.transmit(nil)
			}
		}
	})
}

// dial tries after a while, in place of any other try.
func (n *network) dial(r *dialer, pause time.Duration) {
	r.dials++
	this := r.dials
	n.world.After(n.world.upTo(pause), func() {
		if r.dials != this || r.from.power != running || r.outbound != nil && !r.outbound.closed {
			return
		}
		switch {
		case r.from.paused || r.to.paused || r.to.power == off || n.blocked[r.from.id][r.to.id] || n.blocked[r.to.id][r.from.id]:
		case r.to.power == running:
			n.connect(r)
			return
		case r.service == peer.Control:
			r.from.loop.Do(func() { r.from.handlers.Refused(r.to.id) })
		}
		n.dial(r, min(4*pause, time.Second))
	})
}

func (n *network) connect(r *dialer) {
	if r.inbound != nil {
		r.inbound.close()
	}
	r.outbound = &end{network: n, dialer: r, machine: r.from, handler: r.from.handlers.Outbound[r.service]}
	r.inbound = &end{network: n, dialer: r, machine: r.to, handler: r.to.handlers.Inbound[r.service], other: r.outbound}
	r.outbound.other = r.inbound
	r.to.loop.Do(func() { r.inbound.handler.Opened(r.from.id, r.inbound) })
	r.from.loop.Do(func() { r.outbound.handler.Opened(r.to.id, r.outbound) })
}

// flow lets through what a partition or a pause has held up.
func (n *network) flow() {
	n.ends(func(e *end) {
		if len(e.arriving) > 0 {
			n.world.After(n.world.upTo(20*time.Millisecond), e.receive)
		}
	})
}

func (n *network) checkSilence() {
	n.ends(func(e *end) {
		switch sender := e.other.machine; {
		case e.machine.paused:
		case e.other.closed || sender.paused || n.blocked[sender.id][e.machine.id]:
			if e.silence += silenceCheck; e.silence >= maxSilence {
				e.close()
			}
		default:
			e.silence = 0
		}
	})
	n.world.After(silenceCheck, n.checkSilence)
}

// reset breaks the links between two machines, and loses what is on them.
func (n *network) reset(a, b *machine) {
	n.ends(func(e *end) {
		if e.machine == a && e.other.machine == b && !a.paused && n.world.chance(2, 3) {
			e.other.arriving = nil
			e.close()
		}
	})
}

func (e *end) Send(head, tail []byte) {
	if !e.closed {
		e.transmit(slices.Concat(head, tail))
	}
}

func (e *end) On(*loop.Loop) peer.Link { return e }

func (e *end) Backlog() int { return 0 }

func (e *end) Close() { e.network.world.After(0, e.close) }

func (e *end) transmit(data []byte) {
	w, to := e.network.world, e.other
	if to.closed {
		return
	}
	delay := w.upTo(time.Millisecond) + e.network.lag[e.machine.id][to.machine.id]
	to.arriving = append(to.arriving, frame{data, w.Now().Add(delay)})
	w.After(delay, to.receive)
}

func (e *end) receive() {
	w, sender := e.network.world, e.other.machine
	if e.closed || e.machine.paused || e.network.blocked[sender.id][e.machine.id] {
		return
	}
	due := 0
	for due < len(e.arriving) && !e.arriving[due].due.After(w.Now()) && e.arriving[due].data != nil {
		due++
	}
	frames := e.arriving[:due]
	if e.arriving = e.arriving[due:]; due > 0 {
		e.hand(frames)
	}
	for _, queue := range w.queues {
		if queue.follow(); due > 0 && e.dialer.service == peer.Replica {
			queue.checkLogs()
		}
	}
	if len(e.arriving) > 0 && e.arriving[0].data == nil && !e.arriving[0].due.After(w.Now()) {
		e.close()
	}
}

// hand gives each shard its frames, in any order of the shards.
func (e *end) hand(frames []frame) {
	w, sender := e.network.world, e.other.machine
	loops, handlers := []*loop.Simulated{e.machine.loop}, []peer.Handler{e.handler}
	sharded, isSharded := e.handler.(*peer.Sharded)
	if isSharded {
		loops, handlers = e.machine.loop.Shards, sharded.Handlers
	}
	lists := make([][][]byte, len(loops))
	for _, f := range frames {
		if isSharded {
			sharded.Deal(f.data, lists)
		} else {
			lists[0] = append(lists[0], f.data)
		}
	}
	for _, i := range w.Random.Perm(len(loops)) {
		if len(lists[i]) == 0 {
			continue
		}
		loops[i].Do(func() {
			for _, data := range lists[i] {
				if err := handlers[i].Received(sender.id, data); err != nil {
					w.fail("%s cannot read a frame from %s: %v", e.machine.name, sender.name, err)
				}
			}
		})
	}
}

func (e *end) close() {
	if e.closed {
		return
	}
	e.closed = true
	e.transmit(nil)
	e.machine.loop.Do(func() { e.handler.Closed(e.other.machine.id) })
	if e == e.dialer.outbound {
		e.network.dial(e.dialer, 2*time.Millisecond)
	}
}
