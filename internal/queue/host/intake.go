package host

import (
	"cmp"
	"crypto/sha256"
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// An arrival is messages that are logged, and join the queue once that is final.
type arrival struct {
	index queuelog.Index
	ids   message.Range
}

// arriving is what a queue has taken and not admitted. Bytes is kept only for a queue that rejects.
type arriving struct {
	list         []arrival
	count, bytes int64
}

func (o *owner) subqueueOf(m message.Message) message.Subqueue {
	s := o.settings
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

// asIs returns the subqueue for a batch that can be stored without a look at each message's fate.
func (o *owner) asIs(messages []byte) (message.Subqueue, bool) {
	s := o.settings
	if s.MessageTTL != catalog.None || o.rejects() || s.Deduplication != nil || o.record.Delays != "" || len(messages) == 0 {
		return 0, false
	}
	subqueue := o.subqueueOf(message.First(messages))
	for rest := messages; len(rest) > 0 && s.MaxPriority != 0; rest = rest[len(message.First(rest)):] {
		if o.subqueueOf(message.First(rest)) != subqueue {
			return 0, false
		}
	}
	return subqueue, true
}

func (o *owner) rejects() bool {
	s := o.settings
	return s.Overflow != catalog.DropHead && (s.MaxLength != catalog.None || s.MaxBytes != catalog.None)
}

// take logs a batch as one entry, and returns the places in it of the messages that were rejected.
func (o *owner) take(entry *queuelog.Entry, count int) (rejected message.Set) {
	if subqueue, ok := o.asIs(entry.Messages); ok {
		first := o.copy.NextID(subqueue)
		entry.IDs = message.Range{First: first, End: first + message.ID(count)}
		o.logPublish(entry)
		return rejected
	}
	s, now := sorter{owner: o}, o.host.loop.Now()
	if o.rejects() {
		o.work() // so that the gate sees the queue as it is
	}
	gate := o.queue.Gate(o.arriving.count, o.arriving.bytes)
	for place, rest := message.ID(0), entry.Messages; len(rest) > 0; place++ {
		m := message.First(rest)
		rest = rest[len(m):]
		key, keyed := o.keyOf(m, now)
		switch {
		case keyed && o.repeats(key, now):
		case gate.Takes(m):
			o.arriving.bytes += int64(m.BodySize())
			if key.ID = o.sort(&s, m, now); keyed {
				entry.Keys, entry.KeyLimit = append(entry.Keys, key), o.settings.Deduplication.Limit
				o.keys.Add(key, entry.KeyLimit)
			}
		default:
			rejected.Add(message.One(place))
			if entry.Origin.Rejected = entry.Origin.Number; o.settings.Overflow == catalog.RejectPublishDLX && o.sendsLetters(message.Overflowed) {
				entry.Overflowed.Add(message.One(s.add(o.subqueueOf(m), m)))
			}
		}
	}
	if s.log(entry); entry.Overflowed.Len() > 0 {
		o.awaitDeath(death{entry.Index, message.Overflowed, entry.Overflowed})
	}
	return rejected
}

// sort gives a message its deadline and its subqueue.
func (o *owner) sort(s *sorter, m message.Message, now time.Time) message.ID {
	if o.record.Delays != "" {
		_, _, properties, _ := m.Open()
		// Deadlines are whole milliseconds, so the wait starts at the next: never early.
		start := now.Truncate(time.Millisecond).Add(time.Millisecond)
		return s.hop(m, start, start.Add(catalog.Milliseconds(queue.Delay(message.HeadersOf(properties)))))
	}
	deadline, expires := m.Deadline()
	if limit := now.Add(catalog.Milliseconds(o.settings.MessageTTL)); o.settings.MessageTTL != catalog.None && (!expires || limit.Before(deadline)) {
		envelope, body := m.Unpack()
		envelope.Deadline = limit
		return s.pack(o.subqueueOf(m), &envelope, body)
	}
	return s.add(o.subqueueOf(m), m)
}

func (o *owner) keyOf(m message.Message, now time.Time) (key queuelog.Key, keyed bool) {
	d := o.settings.Deduplication
	// A dead letter that comes back for a retry is no duplicate.
	if d == nil || m.Dead() {
		return key, false
	}
	_, _, properties, _ := m.Open()
	headers := message.HeadersOf(properties)
	value, keyed := headers.Get(d.Header)
	hash := sha256.Sum256(value.Canonical())
	own := catalog.Arguments{Table: headers}
	if ttl := own.Integer("x-cache-ttl", d.TTL, 1, catalog.MaxMilliseconds); ttl != catalog.None {
		key.Expires = now.UnixMilli() + ttl
	}
	key.Hash = [16]byte(hash[:])
	return key, keyed
}

func (o *owner) repeats(key queuelog.Key, now time.Time) bool {
	known, found := o.keys.Find(key.Hash)
	return found && (known.Expires == 0 || now.UnixMilli() < known.Expires) && (!o.settings.Deduplication.WhileQueued || !o.queue.Left(known.ID))
}

// logPublish appends an entry, and has its messages join the queue once it is final.
func (o *owner) logPublish(entry *queuelog.Entry) {
	o.append(entry)
	note := func(ids message.Range) {
		if ids.Len() > 0 {
			o.arriving.list, o.arriving.count = append(o.arriving.list, arrival{entry.Index, ids}), o.arriving.count+int64(ids.Len())
		}
	}
	for ids := range entry.Ranges() {
		for gap := range entry.Overflowed.Within(ids) {
			note(message.Range{First: ids.First, End: gap.First})
			ids.First = gap.End
		}
		note(ids)
	}
}

func (o *owner) admit() {
	a, done := &o.arriving, 0
	for ; done < len(a.list) && a.list[done].index <= o.replica.Final(); done++ {
		ids := a.list[done].ids
		o.queue.Admit(ids)
		a.count -= int64(ids.Len())
		for id := ids.First; id < ids.End && o.rejects(); id++ {
			if m, ok := o.copy.Read(id); ok {
				a.bytes = max(a.bytes-int64(m.BodySize()), 0) // it may have arrived before a policy
			}
		}
	}
	if a.list = slices.Delete(a.list, 0, done); len(a.list) == 0 {
		a.bytes = 0
	}
}

// A sorter builds one entry out of messages for any subqueues.
type sorter struct {
	owner *owner
	piles []pile
	size  int
}

type pile struct {
	ids  message.Range
	data []byte
}

func (s *sorter) next(subqueue message.Subqueue, size int) *pile {
	i := slices.IndexFunc(s.piles, func(p pile) bool { return p.ids.First.Subqueue() == subqueue })
	if i < 0 {
		first := s.owner.copy.NextID(subqueue)
		i, s.piles = len(s.piles), append(s.piles, pile{ids: message.Range{First: first, End: first}})
	}
	p := &s.piles[i]
	p.ids.End++
	p.data, s.size = buffer.Grow(p.data, size), s.size+size
	return p
}

func (s *sorter) add(subqueue message.Subqueue, m message.Message) message.ID {
	p := s.next(subqueue, len(m))
	p.data = append(p.data, m...)
	return p.ids.End - 1
}

func (s *sorter) pack(subqueue message.Subqueue, envelope *message.Envelope, body []byte) message.ID {
	p := s.next(subqueue, message.MaxEnvelopeSize+len(envelope.Properties)+len(body))
	p.data = append(message.Begin(p.data, envelope, len(body)), body...)
	return p.ids.End - 1
}

// hop adds a delayed message for its next stage. Stages are timed from when
// the last should have ended, so messages of equal delay keep their order.
func (s *sorter) hop(m message.Message, start, due time.Time) message.ID {
	stage, subqueue := queue.Hop(due.Sub(start).Milliseconds())
	envelope, body := m.Unpack()
	envelope.Deadline, envelope.Due = start.Add(catalog.Milliseconds(stage)), due
	return s.pack(subqueue, &envelope, body)
}

func (s *sorter) log(entry *queuelog.Entry) {
	slices.SortFunc(s.piles, func(a, b pile) int { return cmp.Compare(a.ids.First, b.ids.First) })
	entry.Messages = buffer.Get(s.size)
	for i, p := range s.piles {
		if entry.Messages = append(entry.Messages, p.data...); i == 0 {
			entry.IDs = p.ids
		} else {
			entry.More = append(entry.More, p.ids)
		}
		buffer.Put(p.data)
	}
	entry.Constant = buffer.Large(len(entry.Messages))
	s.owner.logPublish(entry)
	buffer.Put(entry.Messages)
}
