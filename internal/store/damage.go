package store

import (
	"errors"
	"syscall"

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
	s.startScrubbing()
	s.noteActivity()
}

func (s *Store) noteJournalDamage(err error) {
	s.journalDamaged, s.findings = true, append(s.findings, Finding{Err: err})
	s.options.Log.Error("the journal is damaged; each queue on this node is rebuilt from another copy, or else keeps what is intact and may have lost messages",
		"error", err)
}

// lose takes messages out of a copy during recovery.
func (c *Copy) lose(ids *message.Set, err error) {
	before := c.live.Len()
	c.live.RemoveAll(ids)
	c.journaled.RemoveAll(ids)
	c.lost += before - c.live.Len()
	c.store.findings = append(c.store.findings, Finding{c.queue, before - c.live.Len(), err})
	c.store.options.Log.Error("messages are damaged; the queue is rebuilt from another copy, or else has lost them",
		"queue_id", uint64(c.queue), "messages", before-c.live.Len(), "error", err)
}

// noteDamaged has a sweep mend a segment.
func (c *Copy) noteDamaged(g *segment, lost ...message.Range) {
	for _, ids := range lost {
		if ids.First < ids.End {
			g.lost.Add(ids)
		}
	}
	g.damaged, c.unswept = true, true
	c.store.sweeper.timer.Start(sweepInterval)
}

// noteUnreadable logs an error once. If it is the device's, another copy may do better.
func (s *Store) noteUnreadable(c *Copy, err error) {
	if err.Error() != s.cache.failure {
		s.cache.failure = err.Error()
		s.options.Log.Error("cannot read a queue's messages; trying again", "queue_id", uint64(c.queue), "error", err)
	}
	if errors.Is(err, syscall.EIO) && !c.dropped {
		s.observer.Damaged(c.queue, message.Range{}, err)
	}
}

// findBlockIn returns the first intact block, from an offset on, that lies within some ids, and its size. That is 0 if there is none.
func findBlockIn(data []byte, number uint64, offset int64, ids message.Range) (blockPlace, int64) {
	for ; offset+blockHeaderSize <= int64(len(data)); offset++ {
		rest := data[offset:]
		size, held := parseBlockHeader(rest)
		if held.First >= ids.First && held.First < held.End && held.End <= ids.End && size >= blockHeaderSize && size <= int64(len(rest)) &&
			intactBlock(rest[:size], number, held) {
			return blockPlace{held.First, offset}, size
		}
	}
	return blockPlace{}, 0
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
		for offset := int64(segmentHeaderSize); ; {
			found, size := findBlockIn(data, r.number, offset, ids)
			if size == 0 {
				break
			}
			if _, held := parseBlockHeader(data[found.offset:]); held.End > r.id {
				place = found
				break
			}
			offset = found.offset + size
		}
		return nil
	})
	return place, ignoreMissing(err)
}
