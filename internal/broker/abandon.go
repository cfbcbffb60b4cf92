package broker

import (
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// DeleteAbandoned deletes a partitioned queue for auto-delete or x-expires, if every part agrees.
// One part cannot know, since clients go on with the others while it is out of their reach.
func (b *Shard) DeleteAbandoned(first *catalog.Queue, conditions rpc.Conditions, done func()) {
	parts := b.reach(first)
	if len(parts) < len(b.Catalog.Parts(first)) || !b.Consensus.InTouch() {
		done()
		return
	}
	// sealAll goes on only if all agree in time.
	sealAll := func(versions []uint64, next func()) {
		var timer *loop.Timer
		over := false
		end := func(then func()) {
			if timer.Stop(); !over {
				over = true
				then()
			}
		}
		timer = b.loop.After(countPatience, func() { end(done) })
		agreed := afterAll(len(parts), func() { end(next) })
		for i, p := range parts {
			p.line.Seal(conditions, versions[i], courier.AtOnce, func(answer courier.Answer) {
				if answer.Outcome == rpc.OK {
					agreed()
				} else {
					end(done)
				}
			})
		}
	}
	// A seal pauses publishes, so the first round only asks.
	command := &catalog.DeleteQueue{Queue: first.ID, Versions: versionsOf(parts)}
	sealAll(make([]uint64, len(parts)), func() {
		sealAll(command.Versions, func() {
			b.Consensus.Propose(catalog.Command{Since: catalog.PartsProtocol, DeleteQueue: command}, func(catalog.Outcome) { done() })
		})
	})
}

func versionsOf(parts []part) (versions []uint64) {
	for _, p := range parts {
		versions = append(versions, p.record.Version)
	}
	return versions
}
