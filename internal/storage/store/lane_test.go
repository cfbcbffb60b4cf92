package store

import (
	"testing"

	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A repair or a recovery of a queue whose messages were acked out of order makes such gaps.
func TestMessagesBetweenGapsTakeNoRoomForABacklog(t *testing.T) {
	const count, smallestBuffer = 100, 256
	r := newRig(t, 1, disk.NewMemory())
	r.loop.Do(func() {
		for id := message.ID(0); id < 2*count; id += 2 {
			if !r.store.Copy(1).Fill(queuelog.Position{Epoch: 1, Index: 1}, id, content(1, id, 1, 10)) {
				t.Errorf("message %d was refused", id)
			}
		}
		if int(r.store.memory.Load()) != count*smallestBuffer {
			t.Errorf("%d small messages take %d bytes", count, int(r.store.memory.Load()))
		}
	})
}
