package store

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// Recover reads the directory and returns its Store. It blocks on the disk, so
// it belongs before the loop has other work. It keeps what is intact of
// damaged files, and distrusts the copies that may have lost something.
func Recover(l *loop.Loop, options Options) (*Store, error) {
	s, j, leftovers, err := load(l, options)
	if err != nil {
		return nil, err
	}
	if err := s.syncAdopted(); err != nil {
		return nil, err
	}
	if err := j.resume(); err != nil {
		return nil, err
	}
	if err := j.files.openEnd(); err != nil {
		return nil, err
	}
	s.journal, s.findings = j, nil
	if err := leftovers(); err != nil {
		return nil, err
	}
	if err := s.findReserve(); err != nil {
		return nil, err
	}
	s.diskFree, err = options.Directory.Free()
	return s, err
}

// load only reads. It returns the function that removes the files which are not needed.
func load(l *loop.Loop, options Options) (s *Store, j *journal, removeLeftovers func() error, err error) {
	s = &Store{options: options, loop: l, writer: newWatchedWorker(l), prober: l.NewWorker()}
	s.own = newShard(s, l)
	for _, each := range l.Shards() {
		s.shards = append(s.shards, newShard(s, each))
	}
	s.maintenance, s.sweeper.timer = l.NewTask(s.maintain), l.NewTimer(s.sweep)
	s.scrubber.worker, s.scrubber.timer, s.lastEnd = l.NewWorker(), l.NewTimer(s.scrubNext), readJournalEnd(&options)
	names, err := options.Directory.List()
	if err != nil {
		return nil, nil, nil, err
	}
	j = &journal{store: s, loop: l.NewService(), files: &journalFiles{directory: options.Directory}, oldest: 1}
	j.worker, j.flush, j.yielded, j.gather = j.loop.NewWorker(), j.yield, j.write, j.loop.NewTimer(j.write)
	j.usual.Lasting = true
	j.version.Store(formatVersion)
	j.files.hasSpare.Store(slices.Contains(names, spareName))
	for _, name := range names {
		if number, ok := fileNumber(journalPrefix, name); ok {
			if j.newest == 0 {
				j.oldest = number
			}
			j.newest = number
		} else if number, ok := fileNumber(segmentPrefix, strings.TrimPrefix(name, orphanPrefix)); ok {
			s.nextSegment = max(s.nextSegment, number)
		}
	}
	if j.newest > 0 {
		err = s.replay(j)
	} else if !options.Fresh {
		err = damage(options.Directory.Path(""), "it has no journal files")
	}
	if err == nil {
		err = s.salvage(names, j.oldest)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	needed := map[uint64]bool{}
	for _, c := range s.copiesWhere(func(*Copy) bool { return true }) {
		if whole, err := c.assemble(needed); err != nil {
			return nil, nil, nil, err
		} else if !whole || s.journalDamaged {
			s.tainted = append(s.tainted, c)
			c.keepAccounts()
		}
		c.replay = nil
	}
	s.untracedLoss.Store(s.journalDamaged && !slices.ContainsFunc(s.tainted, func(c *Copy) bool { return c.lost > 0 }))
	return s, j, func() error { return s.removeLeftovers(names, needed) }, nil
}

func (s *Store) recovering() bool { return s.journal == nil }

// tolerate notes damage in the journal, and returns any other error.
func (s *Store) tolerate(err error) error {
	if errors.Is(err, ErrDamaged) {
		s.noteJournalDamage(err)
		return nil
	}
	return err
}

// replay applies what is intact of the needed journal files, in order.
func (s *Store) replay(j *journal) error {
	if err := s.findNeededFiles(j); err != nil {
		return err
	}
	var previous *journalImage
	for number := j.oldest; number <= j.newest+1; number++ {
		var image *journalImage
		end := int64(unknownEnd)
		if number <= j.newest {
			var err error
			if image, err = s.readJournalFile(number); s.tolerate(err) != nil {
				return err
			} else if image != nil {
				end = image.PreviousEnd
				j.version.Store(max(j.version.Load(), image.Version))
			}
		}
		if previous != nil {
			records, _, err := previous.records(end)
			if err := cmp.Or(s.tolerate(err), s.replayRecords(previous, records)); err != nil {
				return err
			}
		}
		previous = image
	}
	return nil
}

// findNeededFiles asks the newest file that can be read. Replay reports the damage that this passes over.
func (s *Store) findNeededFiles(j *journal) error {
	newest := j.newest
	for number := newest; number >= j.oldest; number-- {
		image, err := s.readJournalFile(number)
		if image == nil && errors.Is(err, ErrDamaged) {
			continue
		} else if image == nil {
			return err
		}
		tail, end, _ := image.records(unknownEnd)
		if j.oldest = cmp.Or(image.Oldest, j.oldest); number == j.newest {
			j.end = end
		}
		if number == j.newest && err == nil {
			j.files.header = image.fileHeader // to be sealed
			if data, ok := image.batchAt(image.last); ok && !image.trailed {
				j.untrailed, j.untrailedAt = slices.Clone(image.data[image.last:][:batchHeaderSize+len(data)]), image.last
			}
		}
		s.stoppedCleanly = number == j.newest && image.markedEnd() > 0 && image.markedEnd() >= image.last
		if number == j.newest && image.tornAt(end) {
			s.options.Log.Warn("the journal's end cannot be read; possible loss: a crash leaves such an end with nothing confirmed in it, "+
				"but a disk that has lost its last writes does too", "file", image.path, "offset", end)
		}
		for _, r := range tail {
			in := varint.NewReader(r.body)
			if in.Uint(); r.kind == recordRetire {
				j.oldest = in.Uint()
			} else if r.kind == recordSealed && number == j.newest {
				j.newest, j.files.header = number+1, fileHeader{}
			}
		}
		break
	}
	if s.lastEnd.file > newest && j.newest == newest {
		j.newest, j.files.header = newest+1, fileHeader{}
	}
	return nil
}

// replayRecords applies a file's records. Before a copy's first checkpoint it
// may see only part of the history; the state is then wrong until the
// checkpoint replaces it, but the messages that it gathers are right.
func (s *Store) replayRecords(image *journalImage, records []record) error {
	file := image.Number
	for _, r := range records {
		r = r.expand()
		in := varint.NewReader(r.body)
		queue := ident.Queue(in.Uint())
		var c *Copy
		if queue != 0 {
			c = s.Copy(queue)
			c.since = cmp.Or(c.since, file)
		}
		switch {
		case r.kind == recordRetire || r.kind == recordFlushed || r.kind == recordSealed:
		case c == nil:
			in.Fail()
		case r.kind == recordEntry:
			final := queuelog.Index(in.Uint())
			if entry := queuelog.ReadEntry(&in); in.Err() == nil {
				c.accept(&entry, final, file)
			}
		case r.kind == recordFinal:
			c.Finalize(queuelog.Index(in.Uint()))
		case r.kind == recordCheckpoint:
			c.readState(&in, file)
			c.checkpointBytes = len(r.body)
		case r.kind == recordCarried:
			ids, messages := readMessages(&in)
			c.hold(c.subqueue(ids.First.Subqueue()), ids, messages, file)
		case r.kind == recordFill:
			base := queuelog.ReadPosition(&in)
			ids, messages := readMessages(&in)
			c.fill(base, ids, messages, file)
		case r.kind == recordInstall:
			c.install(readImage(&in))
		case r.kind == recordDistrust:
			c.distrust()
		case r.kind == recordDrop:
			c.charge(-c.memory)
			delete(c.shard.copies, queue)
		case r.kind == recordMove:
			s.move(queue, ident.Queue(in.Uint()))
		default:
			in.Fail()
		}
		if in.Err() != nil {
			return damage(image.path, "a record of kind %d is malformed", r.kind)
		}
	}
	return nil
}

// readMessages reads the first id, and then messages to the end.
func readMessages(in *varint.Reader) (message.Range, []byte) {
	first, messages := message.ID(in.Uint()), in.Rest()
	count, whole := message.Count(messages)
	if !whole {
		in.Fail()
	}
	return message.Run(in, first, count), messages
}

// assemble finds each live message in a segment or among the blocks that
// replay left, which are out of order and may repeat one another.
func (c *Copy) assemble(needed map[uint64]bool) (whole bool, err error) {
	s := c.store
	c.recovered = true
	s.checkpointBytes.Add(int64(c.checkpointBytes))
	missing := c.live.Clone()
	for _, l := range c.subqueues {
		l.segments = slices.DeleteFunc(l.segments, func(g *segment) bool { return !c.live.Overlaps(g.ids) })
		for _, g := range l.segments {
			if err := s.checkSegment(g); errors.Is(err, ErrDamaged) {
				s.options.Log.Error("a segment is damaged; its messages are taken from another copy, or else lost", "queue_id", uint64(c.queue), "error", err)
				s.scrubber.urgent = append(s.scrubber.urgent, scrubJob{copy: c, segment: g})
			} else if err != nil {
				return false, err
			}
			needed[g.number], c.unswept = true, true
			missing.Remove(g.ids)
		}
		replayed := l.blocks
		l.blocks = nil
		slices.SortStableFunc(replayed, compareBlocks)
		for i := range replayed {
			b := &replayed[i]
			for ids, messages := range b.runs(&missing) {
				c.hold(l, ids, messages, b.file)
			}
			missing.Remove(b.ids)
			c.charge(-cap(b.data))
			buffer.Put(b.data)
		}
	}
	if missing.Len() > 0 {
		c.lose(&missing, damage(s.options.Directory.Path(""), "no file holds them"))
	}
	return missing.Len() == 0, nil
}

func (s *Store) checkSegment(g *segment) error {
	name := fileName(segmentPrefix, g.number)
	path := s.options.Directory.Path(name)
	err := withFile(s.options.Directory.Open, name, func(file disk.File) error {
		size, err := file.Size()
		if err == nil && size < g.length {
			return damage(path, "it has %d of its %d bytes", size, g.length)
		}
		header := make([]byte, segmentHeaderSize)
		if err != nil {
			return err
		} else if _, _, err := readAround(file, header, 0); err != nil {
			return deviceDamage(path, err)
		}
		if newer := checkSegmentHeader(path, header); !errors.Is(newer, ErrDamaged) {
			return newer // damage there costs no message, and the scrub reports it
		}
		return nil
	})
	return asDamage(path, err)
}

// resume begins a new file if the disk has room, so that the old ones retire.
// It first syncs what was replayed: after kill -9 that may have been only in
// the page cache. After a failed sync Linux keeps the pages and calls them
// clean, so a last batch that has no trailer is written again.
func (j *journal) resume() (err error) {
	if j.files.header.Number != 0 {
		if j.files.current, err = j.files.directory.Open(fileName(journalPrefix, j.newest)); err != nil {
			return err
		}
		if len(j.untrailed) > 0 {
			err = j.files.overwrite(j.untrailed, j.untrailedAt)
		}
		if j.untrailed = nil; err == nil {
			err = j.files.current.Sync()
		}
		if err != nil {
			return errors.Join(err, j.files.current.Close())
		}
	}
	header := j.nextHeader(j.end)
	header.Number++
	if err = j.files.openOrSpend(*header); disk.Full(err) && j.canContinue() {
		j.files.written, j.files.synced = j.end, j.end
		return nil
	}
	j.newest, j.end = header.Number, header.Alignment
	return err
}

func (s *Store) removeLeftovers(names []string, needed map[uint64]bool) error {
	for _, name := range names {
		journalNumber, isJournal := fileNumber(journalPrefix, name)
		segmentNumber, isSegment := fileNumber(segmentPrefix, name)
		var err error
		switch unneeded := isSegment && !needed[segmentNumber]; {
		case unneeded && s.journalDamaged:
			err = s.options.Directory.Rename(name, orphanPrefix+name)
		case unneeded, isJournal && journalNumber < s.journal.oldest:
			err = s.options.Directory.Remove(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
