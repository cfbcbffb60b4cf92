package store

import (
	"github.com/warrenmq/warren/internal/buffer"
	"github.com/warrenmq/warren/internal/disk"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
)

// orphanPrefix marks a segment that a damaged journal no longer accounts for. It is never deleted.
const orphanPrefix = "orphan-"

// Doubtful says which copies may lack committed entries. After damage in the
// journal all may, even those of which no trace is left.
func (s *Store) Doubtful() (queues []ident.Queue, all bool) {
	for _, c := range s.copiesWhere(func(c *Copy) bool { return c.log.Partial }) {
		queues = append(queues, c.queue)
	}
	return queues, s.journalDamaged
}

// Reported says that the catalog knows what Doubtful returned. Until then the
// damaged journal files stay, so that a restart finds the damage again.
func (s *Store) Reported() {
	s.journalDamaged = false
	s.noteActivity()
}

func (s *Store) noteJournalDamage(err error) {
	s.journalDamaged = true
	s.options.Log.Error("the journal is damaged; each queue on this node is rebuilt from another copy, or else keeps what is intact and may have lost messages",
		"error", err)
}

// lose takes messages out of a copy during recovery.
func (c *Copy) lose(ids *message.Set, err error) {
	before := c.live.Len()
	c.live.RemoveAll(ids)
	c.journaled.RemoveAll(ids)
	c.store.options.Log.Error("messages are damaged; the queue is rebuilt from another copy, or else has lost them",
		"queue_id", uint64(c.queue), "messages", before-c.live.Len(), "error", err)
}

// skipDamage finds the first intact block that ends above the read's id, or
// the segment's end. It trusts no header on the way.
func (r segmentRead) skipDamage(directory disk.Directory, ids message.Range) (blockPlace, error) {
	place := blockPlace{ids.End, r.length}
	err := withFile(directory.Open, fileName(segmentPrefix, r.number), func(file disk.File) error {
		size, err := file.Size()
		if size = min(size, r.length); err != nil || size == 0 {
			return err
		}
		data := buffer.Get(int(size))[:size]
		defer buffer.Put(data)
		if _, err := file.ReadAt(data, 0); err != nil {
			return err
		}
		for offset := int64(segmentHeaderSize); offset+blockHeaderSize <= size; offset++ {
			rest := data[offset:]
			length, held := parseBlockHeader(rest)
			if held.First < ids.First || held.End > ids.End || held.End <= r.id || length < blockHeaderSize || length > int64(len(rest)) {
				continue
			}
			if order.Uint32(rest) == checksum(rest[4:length], r.number) {
				place = blockPlace{held.First, offset}
				break
			}
		}
		return nil
	})
	return place, ignoreMissing(err)
}
