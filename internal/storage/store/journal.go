package store

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
)

// recordKind is the first byte of a journal record. Every record goes on with its
// length and then, but for a reference, a queue's id, which is 0 where it concerns none.
type recordKind uint8

const (
	recordEntry      recordKind = 1 // the final index, then an entry
	recordFinal      recordKind = 2 // the final index
	recordCheckpoint recordKind = 3 // all of a copy's state but its messages
	recordCarried    recordKind = 4 // the first id, then messages out of a file being retired
	recordDrop       recordKind = 5
	recordMove       recordKind = 6 // the copy's new id
	recordRetire     recordKind = 7 // the oldest file still needed
	recordFlushed    recordKind = 8
	recordSealed     recordKind = 9  // the next file exists
	recordFill       recordKind = 10 // the owner's base, the first id, then messages from the owner
	recordInstall    recordKind = 11 // the owner's image
	recordDistrust   recordKind = 12
	recordReference  recordKind = 13 // the start and size of messages among the batch's records, then a recordEntry without them
)

// The journal lays records out in batches and files. The next batch forms
// while the worker syncs the last, with no timer unless the disk is full.
//
// Shards add records themselves, since each must learn its file at once. The journal's own loop drives the writes.
type journal struct {
	store  *Store
	loop   *loop.Loop
	worker loop.Worker
	files  *journalFiles // the worker's
	// flush is yield, and yielded is write. They are kept so that a batch allocates nothing.
	flush, yielded func()
	yielding       bool
	gather         *loop.Timer
	// synced is the ticket of the last batch that is.
	synced atomic.Uint64
	// version is that of the next file.
	version atomic.Uint32

	// mutex guards the rest. The main loop needs none, since it stops all others.
	mutex sync.Mutex

	// The files from oldest to newest are needed; end is where the newest's last batch ends.
	oldest, newest uint64
	end            int64
	ticket         uint64 // of the last batch
	batches        []*batch
	writing        bool // batches[0] is with the worker
	writingSince   time.Time
	unsynced       int // the bytes of records, and of the messages that references stand for
	usual          buffer.Peak
	unused         *batch
	sightings      sightings
	// spared is what references have saved in the newest file. It counts as written,
	// so that no file stands for more than its size when it is recovered or retired.
	spared int64
	// untrailed is, during recovery, the last batch if no trailer follows it.
	untrailed   []byte
	untrailedAt int64
	// failing is set while the disk has no room for a write. With rolling, the next batch begins a file.
	failing, rolling bool
}

// append adds a record, and returns the file that will hold it.
func (j *journal) append(by *shard, kind recordKind, head, payload []byte) uint64 {
	j.mutex.Lock()
	r := j.reserve(j.batchFor(by, recordSize(head, payload), 0), kind, head, payload)
	j.mutex.Unlock()
	return r.fill(payload)
}

func (j *journal) reserve(b *batch, kind recordKind, head, payload []byte) room {
	r := b.reserve(kind, head, payload)
	j.countUnsynced(b, len(r.records)-r.start)
	j.end = b.offset + int64(len(b.data))
	return r
}

// appendLarge keeps the messages, as the tail of a batch.
func (j *journal) appendLarge(by *shard, head, messages []byte) uint64 {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	b := j.batchFor(by, recordSize(head, messages), len(messages))
	b.filling.Wait()
	b.data, b.tail = append(varint.AppendUint(append(b.data, byte(recordEntry)), len(head)+len(messages)), head...), messages
	j.countUnsynced(b, len(b.data)+len(b.tail))
	j.end = b.offset + int64(len(b.data)+len(b.tail))
	return b.file
}

func (j *journal) countUnsynced(b *batch, bytes int) {
	b.unsynced, j.unsynced = b.unsynced+bytes, j.unsynced+bytes
}

// recordSize is the most that a record takes.
func recordSize(head, payload []byte) int { return 1 + varint.MaxUintSize + len(head) + len(payload) }

func appendRecord(out []byte, kind recordKind, head, payload []byte) []byte {
	out = varint.AppendUint(append(out, byte(kind)), len(head)+len(payload))
	return append(append(out, head...), payload...)
}

// batchFor finds room for a shard's record, of which some bytes may be a tail.
func (j *journal) batchFor(by *shard, size, tail int) *batch {
	by.review.Schedule()
	sizes := &j.store.options.Sizes
	limit := sizes.JournalFile - sizes.Alignment - j.spared // a page is for recordSealed
	if n := len(j.batches); n > 1 || n == 1 && !j.writing {
		if b := j.batches[n-1]; !j.rolling && b.tail == nil && len(b.data)+size <= maxBatchSize && j.end+int64(size) <= limit {
			return b.tell(by)
		}
	}
	b := j.unused
	if j.unused = nil; b == nil {
		b = &batch{}
	}
	j.ticket++
	*b = batch{file: j.newest, offset: alignUp(j.end, sizes.Alignment), ticket: j.ticket, shards: b.shards[:0]}
	// A record that no file has room for gets one to itself, which grows to hold it.
	if b.offset > sizes.Alignment && b.offset+batchHeaderSize+int64(size) > limit || j.rolling {
		j.newest, j.rolling, j.spared = j.newest+1, false, 0
		b.opens = j.nextHeader(b.offset)
		b.file, b.offset = j.newest, sizes.Alignment
		by.loop.OnMain(j.store.checkDisk)
	}
	b.data = buffer.Get(max(j.usual.Size(by.loop.Now()), batchHeaderSize+size-tail))[:batchHeaderSize]
	j.batches = append(j.batches, b)
	return b.tell(by)
}

// tell has a shard told when the batch is synced.
func (b *batch) tell(h *shard) *batch {
	if h.ticket != b.ticket {
		h.ticket, b.shards = b.ticket, append(b.shards, h)
	}
	return b
}

func (j *journal) nextHeader(previousEnd int64) *fileHeader {
	options := &j.store.options
	return &fileHeader{
		Magic: journalMagic, Version: j.version.Load(), Number: j.newest, Oldest: j.oldest,
		Size: options.JournalFile, Alignment: options.Alignment, PreviousEnd: previousEnd, Salt: options.Salt,
	}
}

// extend comes before a record that needs extendedVersion, which then begins a file of that version.
func (j *journal) extend() {
	if j.version.Load() != extendedVersion {
		j.mutex.Lock()
		defer j.mutex.Unlock()
		j.rolling = j.rolling || j.version.Load() != extendedVersion
		j.version.Store(extendedVersion)
	}
}

// extendFor comes before a record with a run of messages. The first release would take one of AMQP 1.0 for one of 0-9-1.
func (j *journal) extendFor(run []byte) {
	for ; len(run) > 0 && j.version.Load() != extendedVersion; run = run[len(message.First(run)):] {
		if message.First(run).AMQP10() {
			j.extend()
		}
	}
}

func (j *journal) newestFile() uint64 {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.newest
}

// roll begins a new file, so that the present one retires.
func (j *journal) roll() {
	j.rolling = true
	j.append(j.store.own, recordFlushed, j.store.own.begin(0), nil)
}

// awaitLast has a shard told when the last batch is synced. It reports false if that has happened.
func (j *journal) awaitLast(h *shard) bool {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if n := len(j.batches); n > 0 {
		j.batches[n-1].tell(h)
	}
	return len(j.batches) > 0
}

// writeSoon has a write begin after a loop's iteration. One that is under way is followed by the next anyway.
func (j *journal) writeSoon(from *loop.Loop) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if !j.writing && len(j.batches) > 0 {
		from.Post(j.loop, j.flush)
	}
}

// yield lets the goroutines that wait for a core go first. On a node that is short of cores, each batch then takes in more.
func (j *journal) yield() {
	if !j.yielding {
		j.yielding = true
		j.worker.Submit(runtime.Gosched, j.yielded)
	}
}

func (j *journal) write() {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.yielding = false; j.writing || len(j.batches) == 0 {
		return
	}
	now := j.loop.Now()
	if j.store.inLastFile() {
		if left := j.gatherTime() - now.Sub(j.writingSince); left > 0 {
			j.gather.Start(left)
			return
		}
	}
	j.writing, j.writingSince = true, now
	b := j.batches[0]
	size := len(b.data)
	j.run(func() error { return j.files.write(b) }, func() {
		if wrote := j.store.options.Wrote; wrote != nil {
			wrote(j.loop.Now().Sub(j.writingSince))
		}
		j.finish(b, size)
		j.writeSoon(j.loop)
		j.store.askForMaintenance(j.loop)
	})
}

func (j *journal) finish(b *batch, size int) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.batches[0], j.batches, j.writing = nil, j.batches[1:], false
	j.unsynced -= b.unsynced
	j.usual.Note(j.loop.Now(), min(size, maxBatchSize))
	buffer.Put(b.data)
	j.synced.Store(b.ticket)
	for _, h := range b.shards {
		j.loop.Post(h.loop, h.noteSynced)
	}
	b.data, b.tail, j.unused = nil, nil, b
}

// run gives the worker a job. It waits out a full disk, and any other failure ends the node.
func (j *journal) run(work func() error, done func()) {
	var err error
	j.worker.Submit(func() { err = work() }, func() {
		s, failed := j.store, j.failing
		j.mutex.Lock()
		j.failing = disk.Passing(err)
		j.mutex.Unlock()
		switch {
		case j.failing:
			if !failed {
				s.options.Log.Error("cannot write the journal; trying again", "error", err)
			}
			s.askForMaintenance(j.loop)
			j.loop.After(retryDelay/4, func() { j.run(work, done) })
		case err != nil:
			s.options.Fatal(fmt.Errorf("writing the journal: %w", err))
		default:
			done()
		}
	})
}

// runForMain is run with done on the main loop.
func (j *journal) runForMain(work func() error, done func()) {
	j.run(work, func() { j.loop.OnMain(done) })
}

// retireOldest gives up the oldest file. All that recovery needs of it must have been appended again.
func (j *journal) retireOldest() {
	retired, own := j.oldest, j.store.own
	j.append(own, recordRetire, varint.AppendUint(own.begin(0), retired+1), nil)
	j.oldest++
	own.afterSync(func() { j.run(func() error { return j.files.recycle(retired) }, func() {}) })
}

func alignUp(offset, alignment int64) int64 {
	return (offset + alignment - 1) / alignment * alignment
}
