package route

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

// What things cost in steps.
const (
	exchangeSteps = 4
	// lookupSteps are for a binary search.
	lookupSteps = 3
	// A step reads that many bytes of a table field by field, or hashes or compares that many.
	scannedPerStep, hashedPerStep = 4, 128
	// keyBytesPerStep is for hashOf.
	keyBytesPerStep = 16
)

func sortSteps(count int) int { return count * (1 + bits.Len(uint(count))/2) }

// A search is one message's way through the exchanges. Its memory serves the next message too.
type search struct {
	vhost   *catalog.Vhost
	message Message
	// keys are sorted and distinct.
	keys  [][]byte
	steps int

	// exchanges have been visited or are yet to be. The current one has matched if a binding of its own has.
	exchanges set[*catalog.Exchange]
	exchange  *catalog.Exchange
	matched   bool
	// queues may have repeats, which go whenever there are more than crowded.
	queues  []ident.Queue
	crowded int

	// These are worked out when first needed.
	fields             []header // sorted, and of each name the first
	terms              []term   // sorted
	knowsDelay, delays bool
	words              keyWords
	// reported are the nodes of topic tries that an earlier key has matched.
	reported set[*topicNode]
}

type header struct {
	name  []byte
	value field.Value
}

func (s *search) begin(vhost *catalog.Vhost, exchange *catalog.Exchange, m *Message) {
	s.vhost, s.message, s.steps = vhost, *m, 0
	s.queues, s.crowded, s.keys = s.queues[:0], 1024, append(s.keys[:0], m.Key)
	s.fields, s.terms, s.knowsDelay = s.fields[:0], s.terms[:0], false
	s.exchanges.clear()
	s.exchanges.add(exchange)
	if len(m.Headers) == 0 || m.SoleKey {
		return
	}
	s.scan(m.Headers)
	if s.keys = slices.AppendSeq(s.keys, Copies(m.Headers)); len(s.keys) > 1 {
		s.steps += sortSteps(len(s.keys))
		slices.SortFunc(s.keys, bytes.Compare)
		s.keys = slices.CompactFunc(s.keys, bytes.Equal)
		s.reported.clear()
	}
}

func (s *search) spent() bool { return s.steps > MaxSteps }

// scan counts one pass over the fields of a table.
func (s *search) scan(table []byte) { s.steps += len(table) / scannedPerStep }

func (s *search) add(bindings ...*catalog.Binding) {
	for _, binding := range bindings {
		if binding.Queue != 0 {
			s.addQueue(binding.Queue)
		} else {
			s.visit(binding.Exchange)
			s.matched = true
		}
		if s.spent() {
			return
		}
	}
}

func (s *search) addQueue(queue ident.Queue) {
	if len(s.queues) == s.crowded {
		s.compact()
		s.crowded = max(s.crowded, 4*len(s.queues))
	}
	s.queues, s.matched = append(s.queues, queue), true
	s.steps += 3
}

func (s *search) compact() {
	if len(s.queues) > 1 {
		slices.Sort(s.queues)
		s.queues = slices.Compact(s.queues)
	}
}

func (s *search) visit(name string) {
	s.steps += exchangeSteps
	if exchange := s.vhost.Exchange(name); exchange != nil || name == "" {
		s.exchanges.add(exchange)
	}
}

// matchNames is the default exchange.
func (s *search) matchNames() {
	for _, key := range s.keys {
		s.steps++
		if queue := named(s.vhost, key); queue != nil {
			s.addQueue(queue.ID)
		}
	}
}

// named returns the queue that the default exchange has for a key, or nil.
func named(vhost *catalog.Vhost, key []byte) *catalog.Queue {
	if queue := vhost.Queue(string(key)); queue != nil && queue.Delays == "" {
		return queue
	}
	return nil
}

func (s *search) delayed() bool {
	if !s.knowsDelay {
		s.scan(s.message.Headers)
		s.knowsDelay, s.delays = true, queue.Delay(s.message.Headers) > 0
	}
	return s.delays
}

// complete gives the message all of its properties and headers.
func (s *search) complete() {
	if m := &s.message; m.Sections != nil {
		m.Properties, m.Sections = convert.Properties(m.Properties, m.Sections), nil
		m.Headers = message.HeadersOf(m.Properties)
		s.steps += len(m.Properties) / 4
	}
}

func (s *search) sortedFields() []header {
	if len(s.fields) == 0 {
		s.complete()
		for name, value := range s.message.Headers.All() {
			s.fields = append(s.fields, header{name, value})
		}
		s.steps += 2 * sortSteps(len(s.fields))
		slices.SortStableFunc(s.fields, func(a, b header) int { return bytes.Compare(a.name, b.name) })
		s.fields = slices.CompactFunc(s.fields, func(a, b header) bool { return bytes.Equal(a.name, b.name) })
	}
	return s.fields
}

// header is Table.Get for the message's headers, without a pass over them.
func (s *search) header(name []byte) (field.Value, bool) {
	fields := s.sortedFields()
	s.steps += lookupSteps
	i := sort.Search(len(fields), func(i int) bool { return bytes.Compare(fields[i].name, name) >= 0 })
	if i == len(fields) || !bytes.Equal(fields[i].name, name) {
		return field.Value{}, false
	}
	return fields[i].value, true
}

// A set keeps its members in the order in which they came.
type set[T comparable] struct {
	all []T
	// index is empty while all is short enough to search.
	index map[T]struct{}
}

// add reports whether the member is new.
func (s *set[T]) add(member T) bool {
	if len(s.all) <= maxSearched {
		if slices.Contains(s.all, member) {
			return false
		}
	} else {
		if s.index == nil {
			s.index = map[T]struct{}{}
		}
		for _, each := range s.all[len(s.index):] {
			s.index[each] = struct{}{}
		}
		if _, has := s.index[member]; has {
			return false
		}
	}
	s.all = append(s.all, member)
	return true
}

func (s *set[T]) clear() {
	// A map takes as long to clear as it has ever been large.
	if len(s.all) < cap(s.all)/8 {
		s.index = nil
	} else if len(s.index) > 0 {
		clear(s.index)
	}
	s.all = s.all[:0]
}
