package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/store"
)

// damageControl is what an owner does about the messages that its copy cannot read.
type damageControl struct {
	owner *owner
	// withheld messages are live and cannot be read. They are in neither the queue nor the outbox.
	withheld message.Set
	// disowning is set while it asks for another copy to take over.
	disowning bool
}

// work keeps the queue going around the messages that its copy cannot read, and gives up those that no copy can have.
func (d *damageControl) work() {
	o := d.owner
	h, damage := o.host, o.copy.Damage()
	d.restore(minus(&d.withheld, &damage.IDs))
	m := h.menders[o.record.ID]
	if m == nil || damage.IDs.Len() == 0 || d.disowning {
		return
	}
	if damage.Recurs && d.makeWay(damage.Err) {
		return
	}
	for _, gap := range o.record.Gaps {
		if gap.Damaged {
			ids := gap.Messages()
			covered := minus(&damage.IDs, &damage.Recent).Common(&ids)
			d.discard(&covered)
			damage.IDs.RemoveAll(&covered)
		}
	}
	hopeless := damage.IDs.Clone()
	var keepers []ident.Node
	for _, node := range o.record.Keepers() {
		if ids := m.mayHave(node, &damage.IDs); ids.Len() > 0 {
			hopeless.RemoveAll(ids)
			keepers = append(keepers, node)
		}
	}
	if d.giveUp(m, minus(&hopeless, &damage.Passing), damage.Err); h.loop.Now().Before(m.patientUntil) {
		return
	}
	d.withhold(&damage, keepers)
	if passing := hopeless.Common(&damage.Passing); m.count(&passing) > 0 {
		o.log().Error("messages cannot be read, and may be lost, since no other copy has them; the device is tried again until the loss is accepted",
			"messages", passing.Len(), "error", damage.Err)
	}
	if awaited := minus(minus(&damage.IDs, &hopeless), &damage.Recent); awaited.Len() > 0 && d.needsGap(m, awaited, keepers) {
		ranges := awaited.Ranges()
		o.gaps.add(catalog.Gap{IDs: slices.Clone(ranges[:min(len(ranges), catalog.MaxGapRanges)]), Damaged: true, Nodes: keepers})
	}
}

// needsGap reports whether damaged messages must leave the log to wait in the catalog. Until then they can still get their
// old places back. But no other copy can be built around them, and an unverified one can send them only as new messages.
func (d *damageControl) needsGap(m *mender, ids *message.Set, keepers []ident.Node) bool {
	o := d.owner
	if m.asking || m.nextSource(o.record, ids) != 0 || slices.ContainsFunc(keepers, func(node ident.Node) bool { return slices.Contains(o.record.InSync, node) }) {
		return false
	}
	return slices.ContainsFunc(keepers, func(node ident.Node) bool { return m.source(node).unverified }) ||
		slices.ContainsFunc(o.replication.backups, func(b *backup) bool { return b.phase == filling || b.phase == verifying })
}

// makeWay leaves the queue to another copy, since this disk does not keep even what has been mended.
func (d *damageControl) makeWay(cause error) bool {
	o := d.owner
	if !slices.ContainsFunc(o.replication.backups, func(b *backup) bool { return b.inSync && b.member().Health == catalog.Running }) {
		return false
	}
	o.log().Error("a queue's copy is damaged again; it makes way for another", "error", cause)
	d.disowning = true
	o.host.Consensus.Insist(catalog.Command{Disown: o.claim()}, func(catalog.Outcome) { d.disowning = false })
	return true
}

// withhold takes damaged messages out of the way of the others. They stay in the log.
func (d *damageControl) withhold(damage *store.Damage, keepers []ident.Node) {
	o := d.owner
	before := d.withheld.Len()
	o.queue.Withhold(&damage.IDs, &d.withheld)
	if o.letters.outbox != nil {
		for _, ids := range damage.IDs.Ranges() {
			o.letters.outbox.Discard(ids, &d.withheld)
		}
	}
	if d.withheld.Len() > before && len(keepers) > 0 {
		o.log().Error("messages are damaged; they wait for a copy that is out of sync or out of reach, or for 'warren queue promote --accept-loss', and the rest of the queue goes on",
			"messages", d.withheld.Len(), "copies", o.host.names(keepers), "error", damage.Err)
	}
}

// restore puts withheld messages back that can be read again.
func (d *damageControl) restore(ids *message.Set) {
	o := d.owner
	if ids.Len() == 0 {
		return
	}
	d.withheld.RemoveAll(ids)
	live := o.copy.Held().Common(ids)
	o.letters.resumeDeaths(&live)
	o.queue.Restore(&live)
}

// discard takes messages out of the log, wherever they are, and returns those that were still in it.
func (d *damageControl) discard(ids *message.Set) message.Set {
	o := d.owner
	o.letters.logDead()
	o.letters.removed = d.withheld.Common(ids)
	d.withheld.RemoveAll(ids)
	for _, part := range ids.Ranges() {
		if o.queue.Discard(part, &o.letters.removed); o.letters.outbox != nil {
			o.letters.outbox.Discard(part, &o.letters.removed)
		}
	}
	removed := o.letters.removed.Clone()
	o.letters.logDead()
	return removed
}

func (d *damageControl) giveUp(m *mender, ids *message.Set, cause error) {
	if lost := d.discard(ids); lost.Len() > 0 {
		m.count(&lost)
		d.owner.log().Error("messages are damaged, and lost, since no other copy has sent them", "messages", lost.Len(), "error", cause)
		m.timer.Reset(0)
	}
}

// count adds messages to the host's count of damaged ones, and returns how many were new to it.
func (m *mender) count(ids *message.Set) int {
	added := minus(ids, &m.counted).Len()
	m.counted.AddAll(ids)
	m.host.lostMessages += added
	return added
}

// count counts the messages that wait for another copy, or for the device.
func (d *damageControl) count() int {
	count := d.withheld.Len()
	for _, gap := range d.owner.record.Gaps {
		if gap.Damaged {
			ids := gap.Messages()
			count += ids.Len()
		}
	}
	return count
}

// countLoss is for a copy that goes on as recovery left it, but for some messages that other copies have made good.
func (h *shard) countLoss(record *catalog.Queue, madeGood int) {
	if count := h.Store.TakeLoss(record.ID) - madeGood; count > 0 {
		h.lostMessages += count
		h.logAbout(record).Error("a queue goes on with what is intact of it, since it has no other copy in sync", "estimated_loss", count)
	}
}

// LostMessages counts those that this node has given up as damaged while it ran, or that no copy can read.
func (h *Host) LostMessages() (count int) {
	for _, s := range h.shards {
		count += s.lostMessages
	}
	return count
}
