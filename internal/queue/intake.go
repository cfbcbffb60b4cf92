package queue

import (
	"crypto/sha256"
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// Log is the queue's log, as its owner keeps it.
type Log interface {
	// NextID is the id that a subqueue's next message gets.
	NextID(message.Subqueue) message.ID
	// Append gives an entry its position. It keeps the entry's messages only if they are Constant.
	Append(*queuelog.Entry)
	// Read returns a message, or false if it has to be fetched first.
	Read(message.ID) (message.Message, bool)
	// Safe reports whether messages of a kind must survive a crash.
	Safe(persistent bool) bool
	// Judge decides on a batch whose messages now come stamped, and sees to it that the batch is not stored later.
	Judge(*message.Attempt) Verdict
}

// An Intake decides the fate of each new message: its priority, its deadline, its delay, and whether it is
// a duplicate or one too many. It logs what it takes, and has that join the queue once the entry is final.
type Intake struct {
	queue    *Queue
	log      Log
	settings *catalog.Settings
	// delays is set for a delayed exchange's queue.
	delays    bool
	keys      queuelog.Keys
	producers queuelog.Producers
	staging   queuelog.Staging
	// stream is nil unless the queue is one.
	stream *queuelog.Stream
	// stagedBytes is kept for each of those only by the owner that has staged them.
	stagedBytes map[queuelog.Transaction]int64

	arrivals []arrival
	// count and bytes are those of the arrivals. Bytes is kept only for a queue that rejects.
	count, bytes int64
}

// An arrival is messages that are logged, and have yet to join the queue.
type arrival struct {
	index queuelog.Index
	ids   message.Range
	// Messages that have waited, in a spool or for their transaction, join only once the entry is committed. Otherwise
	// a queue with one copy could deliver them, lose them in a crash, and then be sent them again.
	waited, held bool
}

// NewIntake takes over what the log remembers. Follow must come next.
func NewIntake(q *Queue, log Log, annotations *queuelog.Annotations, delays bool) *Intake {
	return &Intake{queue: q, log: log, keys: annotations.Keys, producers: annotations.Producers, staging: annotations.Staging, stream: annotations.Stream, delays: delays}
}

// Follow gives the intake and its queue new settings. Messages keep the deadlines that they came with.
func (in *Intake) Follow(s *catalog.Settings) {
	if in.settings = s; s.Stream != nil && in.stream == nil {
		in.stream = &queuelog.Stream{}
	}
	in.queue.SetRules(Rules{
		MaxLength: s.MaxLength, MaxBytes: s.MaxBytes, Lenient: s.Quorum,
		Rejects:       s.Overflow != catalog.DropHead && (s.MaxLength != catalog.None || s.MaxBytes != catalog.None),
		CountsReturns: s.Quorum || s.DeliveryLimit != catalog.None, DeliveryLimit: s.DeliveryLimit,
		SingleActive: s.SingleActive, PriorityTakesOver: s.SingleActive && s.Quorum,
	})
}

// Rejects reports whether the queue refuses publishes when it is full.
func (in *Intake) Rejects() bool { return in.queue.rules.Rejects }

// Arriving counts the messages that have yet to join the queue.
func (in *Intake) Arriving() int { return int(in.count) }

// Keeps reports whether any of some messages is logged, and has yet to join the queue.
func (in *Intake) Keeps(ids message.Range) bool {
	return slices.ContainsFunc(in.arrivals, func(a arrival) bool { return a.ids.First < ids.End && ids.First < a.ids.End }) ||
		slices.ContainsFunc(in.staging, func(s queuelog.Staged) bool { return s.IDs.Overlaps(ids) })
}

// Take logs a batch of count messages as one entry, and returns the places in it of those that were rejected.
// The rejected ones that are to be dead-lettered are logged too, as the entry's Overflowed.
// If the entry has an Extension, the messages may be stamped, or belong to its transaction.
func (in *Intake) Take(entry *queuelog.Entry, count int, now time.Time) (rejected message.Set) {
	if subqueue, ok := in.asIs(entry); ok {
		first := in.log.NextID(subqueue)
		if entry.IDs = (message.Range{First: first, End: first + message.ID(count)}); entry.Extension != nil {
			entry.Extension.Count = count
		}
		in.append(entry)
		return rejected
	}
	t := in.begin(entry, now)
	for place, rest := message.ID(0), entry.Messages; len(rest) > 0; place++ {
		m := message.First(rest)
		rest = rest[len(m):]
		var outcome fate
		if entry.Extension != nil && m.Stamped() {
			outcome = t.offerStamped(m)
		} else {
			outcome = t.offer(m, now, false)
		}
		if outcome != taken {
			rejected.Add(message.One(place))
			entry.Origin.Rejected = entry.Origin.Number
		}
	}
	if entry.Step() == queuelog.Stage {
		entry.Extension.Count = count - rejected.Len()
	}
	t.finish(entry, in.append)
	return rejected
}

// A fate is what has become of a new message.
type fate uint8

const (
	// taken includes duplicates.
	taken fate = iota
	// overflowed messages are rejected, and stored to be dead-lettered.
	overflowed
	refused
	// deferred messages have to be sent again when the queue has room.
	deferred
)

// A taking is one entry in the making.
type taking struct {
	batch
	in    *Intake
	entry *queuelog.Entry
	gate  Gate
	now   time.Time
}

func (in *Intake) begin(entry *queuelog.Entry, now time.Time) taking {
	if in.stream != nil {
		in.beginChunk(entry, now)
	}
	count, bytes := in.count, in.bytes
	for i := 0; i < len(in.staging) && in.Rejects(); i++ {
		count, bytes = count+int64(in.staging[i].IDs.Len()), bytes+in.stagedBytes[in.staging[i].Transaction]
	}
	return taking{batch{log: in.log, room: len(entry.Messages) + len(entry.Messages)/8}, in, entry, in.queue.Gate(count, bytes), now}
}

// offer takes the time from which the message's TTL or delay runs. A held message cannot be nacked any more, so it waits for room.
func (t *taking) offer(m message.Message, since time.Time, held bool) fate {
	in, entry := t.in, t.entry
	if in.stream != nil {
		return t.offerToStream(m)
	}
	key, keyed := in.keyOf(m, t.now)
	switch {
	case keyed && in.isDuplicate(key, entry, t.now):
	case t.gate.Takes(m), held && t.gate.TakesAlone(m):
		in.countBytes(entry, int64(m.BodySize()))
		if key.ID = in.place(&t.batch, m, since); keyed {
			entry.Keys, entry.KeyLimit = append(entry.Keys, key), in.settings.Deduplication.Limit
			in.keys.Add(key, entry.KeyLimit)
		}
	case held:
		return deferred
	case in.settings.Overflow == catalog.RejectPublishDLX && in.settings.DeadLetters != nil && entry.Step() == queuelog.NoStep:
		entry.Overflowed.Add(message.One(t.add(in.subqueueOf(m), m)))
		return overflowed
	default:
		return refused
	}
	return taken
}

// TakeBack logs messages that the queue once had as new ones, flagged as redelivered.
func (in *Intake) TakeBack(subqueue message.Subqueue, messages []byte, now time.Time, isDuplicate func(message.Message) bool) {
	t := in.begin(&queuelog.Entry{Kind: queuelog.Publish, Safe: true}, now)
	for rest := messages; len(rest) > 0; rest = rest[len(message.First(rest)):] {
		envelope, body := message.First(rest).Unpack()
		if isDuplicate(message.First(rest)) {
			continue
		} else if envelope.Redelivered = true; in.stream != nil {
			envelope.Due = time.UnixMilli(in.stream.At)
			t.raiseSequence(message.First(rest))
		}
		t.pack(subqueue, &envelope, body)
	}
	t.finish(t.entry, in.append)
}

// asIs returns the subqueue for a batch that can be stored without a look at each message's fate.
func (in *Intake) asIs(entry *queuelog.Entry) (message.Subqueue, bool) {
	s, messages := in.settings, entry.Messages
	if entry.Extension != nil && entry.Step() == queuelog.NoStep || s.MessageTTL != catalog.None || in.Rejects() || s.Deduplication != nil || in.delays || in.stream != nil || len(messages) == 0 {
		return 0, false
	}
	subqueue := in.subqueueOf(message.First(messages))
	for rest := messages; len(rest) > 0 && s.MaxPriority != 0; rest = rest[len(message.First(rest)):] {
		if in.subqueueOf(message.First(rest)) != subqueue {
			return 0, false
		}
	}
	return subqueue, true
}

func (in *Intake) subqueueOf(m message.Message) message.Subqueue {
	s := in.settings
	if s.MaxPriority == 0 {
		return 0
	}
	_, _, properties, _ := m.Open()
	priority, named := message.PriorityOf(properties)
	if !named {
		priority = s.DefaultPriority
	}
	return message.Subqueue(math.MaxUint8 - min(priority, s.MaxPriority))
}

// place gives a message its deadline and its subqueue.
func (in *Intake) place(b *batch, m message.Message, now time.Time) message.ID {
	if in.delays {
		_, _, properties, _ := m.Open()
		// Deadlines are whole milliseconds, so the wait starts at the next: never early.
		start := now.Truncate(time.Millisecond).Add(time.Millisecond)
		return b.hop(m, start, start.Add(catalog.Milliseconds(Delay(message.HeadersOf(properties)))))
	}
	deadline, expires := m.Deadline()
	if limit := now.Add(catalog.Milliseconds(in.settings.MessageTTL)); in.settings.MessageTTL != catalog.None && (!expires || limit.Before(deadline)) {
		envelope, body := m.Unpack()
		envelope.Deadline = limit
		return b.pack(in.subqueueOf(m), &envelope, body)
	}
	return b.add(in.subqueueOf(m), m)
}

func (in *Intake) keyOf(m message.Message, now time.Time) (key queuelog.Key, keyed bool) {
	d := in.settings.Deduplication
	// A dead letter that comes back for a retry is no duplicate.
	if d == nil || m.Dead() {
		return key, false
	}
	_, _, properties, _ := m.Open()
	headers := message.HeadersOf(convert.Properties(properties, m.Sections()))
	value, keyed := headers.Get(d.Header)
	hash := sha256.Sum256(value.Canonical())
	own := catalog.Arguments{Table: headers}
	if ttl := own.Integer("x-cache-ttl", d.TTL, 1, catalog.MaxMilliseconds); ttl != catalog.None {
		key.Expires = now.UnixMilli() + ttl
	}
	key.Hash = [16]byte(hash[:])
	return key, keyed
}

func (in *Intake) isDuplicate(key queuelog.Key, entry *queuelog.Entry, now time.Time) bool {
	known, found := in.keys.Find(key.Hash)
	if !found || known.Expires != 0 && now.UnixMilli() >= known.Expires {
		return false
	}
	// Another transaction may yet be aborted.
	if i := slices.IndexFunc(in.staging, func(s queuelog.Staged) bool { return s.IDs.Overlaps(message.One(known.ID)) }); i >= 0 {
		return entry.Step() == queuelog.Stage && entry.Extension.Transaction == in.staging[i].Transaction
	}
	return !in.settings.Deduplication.WhileQueued || !in.queue.Left(known.ID) ||
		slices.ContainsFunc(in.arrivals, func(a arrival) bool { return a.ids.First <= known.ID && known.ID < a.ids.End })
}

func (in *Intake) append(entry *queuelog.Entry) {
	if in.log.Append(entry); entry.Extension != nil {
		in.producers.Apply(entry.Extension.Receipts)
	}
	if entry.Step() == queuelog.Stage {
		in.staging.Apply(entry)
		return
	}
	for ids := range entry.Ranges() {
		for gap := range entry.Overflowed.Within(ids) {
			in.expect(arrival{index: entry.Index, ids: message.Range{First: ids.First, End: gap.First}})
			ids.First = gap.End
		}
		in.expect(arrival{index: entry.Index, ids: ids})
	}
}

func (in *Intake) expect(a arrival) {
	if a.ids.Len() > 0 {
		in.arrivals, in.count = append(in.arrivals, a), in.count+int64(a.ids.Len())
	}
}

// Admit has the messages join the queue whose entries have got far enough.
func (in *Intake) Admit(final, committed queuelog.Index) {
	done := 0
	for ; done < len(in.arrivals) && in.arrivals[done].index <= final && (!in.arrivals[done].waited || in.arrivals[done].index <= committed); done++ {
		ids := in.arrivals[done].ids
		if in.queue.Admit(ids); in.arrivals[done].held {
			in.queue.haveWaited(ids)
		}
		in.count -= int64(ids.Len())
		for id := ids.First; id < ids.End && in.Rejects(); id++ {
			if m, ok := in.log.Read(id); ok {
				in.bytes = max(in.bytes-int64(m.BodySize()), 0) // it may have arrived before a policy
			}
		}
	}
	if in.arrivals = slices.Delete(in.arrivals, 0, done); len(in.arrivals) == 0 {
		in.bytes = 0
	}
}
