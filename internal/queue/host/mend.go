package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// mendInterval is how often a copy that is damaged looks for another to ask.
const mendInterval = 250 * time.Millisecond

// A mender gets the messages that this node's copy cannot read from the other copies, and puts them back in place.
// It outlasts epochs and boots. What becomes of messages that no copy sends is the owner's business.
type mender struct {
	host            *shard
	queue           ident.Queue
	timer           *loop.Timer
	sources         map[ident.Node]*source
	asking, leaving bool
	mended          int
	// Deliveries wait for a damaged message until patientUntil, so that it keeps its place.
	patientUntil time.Time
	// counted messages are in the host's count of damaged ones.
	counted message.Set
}

// A source is what a mender knows of another copy.
type source struct {
	lacks     message.Set
	restUntil time.Time
	// unverified is set if it has some of the ids, and no entry in both logs shows that they are the same messages.
	unverified bool
}

func (h *shard) damaged(id ident.Queue) {
	record := h.Catalog.Queue(id)
	if record == nil {
		h.readable(id) // it may be a spool, which deals with its own damage
		return
	}
	m := h.menders[id]
	if m == nil {
		m = &mender{host: h, queue: id, sources: map[ident.Node]*source{}}
		m.timer, h.menders[id] = h.loop.NewTimer(m.work), m
		damage := h.Store.Copy(id).Damage()
		h.logAbout(record).Error("a queue's copy is damaged; its unreadable messages are taken from another copy if one has them",
			"messages", damage.IDs.Len(), "error", damage.Err)
	}
	m.patientUntil = h.loop.Now().Add(2 * h.DropAfter)
	m.timer.Reset(0)
}

func (m *mender) source(node ident.Node) *source {
	if m.sources[node] == nil {
		m.sources[node] = &source{}
	}
	return m.sources[node]
}

// mayHave returns the part of some ids that another node's copy has not denied.
func (m *mender) mayHave(node ident.Node, ids *message.Set) *message.Set {
	if h := m.host; node == h.Node || h.Catalog.Member(node).Health == catalog.Removed {
		return &message.Set{}
	}
	return minus(ids, &m.source(node).lacks)
}

// nextSource returns a node that can be asked for some of the ids now, or 0.
func (m *mender) nextSource(record *catalog.Queue, ids *message.Set) ident.Node {
	for _, node := range record.Keepers() {
		if s := m.source(node); m.mayHave(node, ids).Len() > 0 && m.host.canFetchFrom(node) && !m.host.loop.Now().Before(s.restUntil) {
			return node
		}
	}
	return 0
}

func (m *mender) work() {
	h := m.host
	record := h.Catalog.Queue(m.queue)
	if record == nil || !h.Store.Has(m.queue) {
		delete(h.menders, m.queue)
		return
	}
	stored := h.Store.Copy(m.queue)
	damage := stored.Damage()
	if h.boot != 0 && h.leads(record) {
		h.lead(record)
	}
	if h.readable(m.queue); damage.IDs.Len() == 0 {
		if delete(h.menders, m.queue); m.mended > 0 {
			h.logAbout(record).Info("a queue's copy is repaired with messages from another", "messages", m.mended)
		}
		return
	}
	if m.timer.Reset(mendInterval); !m.asking && h.loop.Now().After(m.patientUntil) && m.nextSource(record, &damage.IDs) == 0 {
		m.leaveForOlderCopy(record)
	}
	if node, base := m.nextSource(record, &damage.IDs), stored.Log().Base(); node != 0 && !m.asking && base.Index > 0 && h.Store.CanMend() {
		wanted := m.mayHave(node, &damage.IDs)
		m.asking = true
		h.fetch(rpc.Fetch, node, record, wanted, base, func(answer fetched) { m.take(m.source(node), wanted, answer) })
	}
}

func (m *mender) take(from *source, wanted *message.Set, answer fetched) {
	h := m.host
	if m.asking = false; h.menders[m.queue] != m {
		return
	}
	switch stored := h.Store.Copy(m.queue); {
	case answer.ids.Len() == 0 && answer.later:
		from.restUntil = h.loop.Now().Add(fetchPause)
	case answer.ids.Len() == 0:
		from.lacks.AddAll(wanted)
	case !answer.shared && (answer.position.Index == 0 || !stored.Log().Holds(answer.position)):
		from.unverified, from.restUntil = true, h.loop.Now().Add(fetchTimeout)
	default:
		from.unverified = false
		m.mended += stored.Mend(answer.ids, answer.messages)
		m.patientUntil = h.loop.Now().Add(2 * h.DropAfter)
	}
	m.timer.Reset(0)
}

// leaveForOlderCopy has this copy rebuilt whole, if one in sync runs a Warren that cannot send single messages.
func (m *mender) leaveForOlderCopy(record *catalog.Queue) {
	h := m.host
	if m.leaving || h.boot == 0 || !slices.ContainsFunc(record.InSync, func(node ident.Node) bool {
		return h.Catalog.Member(node).Health == catalog.Running && h.Catalog.Member(node).Protocol < catalog.GapProtocol
	}) {
		return
	}
	command := catalog.Command{Withdraw: record.ID}
	if record.Owner == h.Node {
		command = catalog.Command{Disown: &catalog.Claim{Queue: record.ID, Epoch: record.Epoch}}
	}
	m.leaving = true
	h.Consensus.Insist(command, func(outcome catalog.Outcome) {
		record := h.Catalog.Queue(m.queue)
		if m.leaving = false; outcome != catalog.Done || h.menders[m.queue] != m || record == nil || slices.Contains(record.InSync, h.Node) {
			return
		}
		h.forgetDamage(m.queue)
		if h.Store.Copy(m.queue).Distrust(); h.followers[m.queue] != nil {
			h.followers[m.queue].end(rpc.Again)
		}
	})
}
