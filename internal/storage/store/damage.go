package store

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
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
	c.replayed().doubtful.AddAll(ids)
	c.lost += before - c.live.Len()
	c.store.findings = append(c.store.findings, Finding{c.queue, before - c.live.Len(), err})
	c.store.options.Log.Error("messages are damaged; the queue is rebuilt from another copy, or else has lost them",
		"queue_id", uint64(c.queue), "messages", before-c.live.Len(), "error", err)
}

// noteUnreadable logs, once, an error that says nothing about the file.
func (s *Store) noteUnreadable(c *Copy, err error) {
	if k := &c.shard.cache; err.Error() != k.failure {
		k.failure = err.Error()
		s.options.Log.Error("cannot read a queue's messages; trying again", "queue_id", uint64(c.queue), "error", err)
	}
}
