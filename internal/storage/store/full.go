package store

import (
	"time"

	"github.com/warrenmq/warren/internal/base/varint"
)

// Every batch takes a page of the journal, however few acks it has. On a full disk no spill can free a journal file for
// more of them. So the journal goes round in the files that it has, by carrying the oldest one's messages forward, and
// where those are too many it makes its last file last.

// maxGatherTime is well below the time after which an owner drops a copy that makes no progress.
const maxGatherTime = 400 * time.Millisecond

// roomToSpill leaves the catalog its share of the reserve.
func (s *Store) roomToSpill() bool {
	return s.diskFree >= s.options.Segment/4+max(s.options.Reserve-s.options.JournalFile, 0)
}

// inLastFile reports whether there is nothing to make the next journal file of.
func (s *Store) inLastFile() bool {
	return s.diskFree < s.options.JournalFile && s.journal.files.reserveSpent.Load() && !s.journal.files.hasSpare.Load()
}

// OutOfRoom reports whether the journal is waiting for the disk to have room.
func (s *Store) OutOfRoom() bool { return s.journal.failing && s.diskFree < s.options.JournalFile }

// gatherTime is the least time between batches in the last file. It grows as that fills.
func (j *journal) gatherTime() time.Duration {
	size := j.store.options.JournalFile
	return maxGatherTime * time.Duration(min(j.batches[0].offset+j.spared, size)) / time.Duration(size)
}

// canCarryOldest reports whether the newest file has room for all that is needed of the oldest.
func (s *Store) canCarryOldest() bool {
	const recordOverhead = 1 + 3*varint.MaxUintSize
	j, options := s.journal, &s.options
	// Some is left for the batches that come first, and for padding.
	room := int(options.JournalFile - options.JournalFile/128 - 4*options.Alignment - j.end - j.spared - s.checkpointBytes.Load())
	for _, c := range s.holders(j.oldest) {
		room -= c.pendingBytes
		for _, l := range c.subqueues {
			for i := range l.blocks {
				if b := &l.blocks[i]; b.file != 0 && b.file <= j.oldest {
					for _, data := range b.runs(&c.journaled) {
						room -= recordOverhead + len(data)
					}
				}
			}
		}
	}
	return room > 0
}

// canContinue reports whether a start that gets no new file may go on in the newest. That is safe, since recovery has
// found no batch behind its end, and what a torn write left there passes for none.
func (j *journal) canContinue() bool {
	const leastPages = 8
	header, options := &j.files.header, &j.store.options
	return !j.store.journalDamaged && header.Number == j.newest && header.Size == options.JournalFile &&
		header.Alignment == options.Alignment && j.end+leastPages*header.Alignment <= header.Size
}
