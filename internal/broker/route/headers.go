package route

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Match is the binding argument that says how a headers exchange compares.
const Match = "x-match"

// MatchModes are the values of Match.
var MatchModes = []string{"all", "any", "all-with-x", "any-with-x"}

// maxTerms bounds the entries of one binding in the index, and so the memory that its arguments can take there.
const maxTerms = 16

// A term is the hash of a header's name and value. Values that are Equal have the same.
// A void value stands for any, as it does in a binding.
type term uint64

var termSeed = maphash.MakeSeed()

func termOf(name []byte, value field.Value) term {
	var hash uint64
	if whole, is := value.Int(); is {
		hash = uint64(whole) + 1
	} else if number, is := value.Float(); is {
		hash = math.Float64bits(math.Abs(number)) + 1 // the two zeros are equal
	} else if value.Kind != field.KindVoid {
		hash = maphash.Bytes(termSeed, value.Data)
	}
	return term(maphash.Bytes(termSeed, name) ^ mix(hash))
}

// A headers index finds the bindings that a message may match, and then compares only those.
// One that needs any of its headers is filed under each, and one that needs all under the rarest.
type headers struct {
	filed lists[term]
	under map[*catalog.Binding][]term
	// unfiled bindings are compared with every message.
	unfiled list
}

func newHeaders() *headers {
	return &headers{filed: lists[term]{}, under: map[*catalog.Binding][]term{}}
}

// conditions yields the arguments of a binding that name headers, and says whether one of them is enough.
func conditions(arguments field.Table) (wanted iter.Seq2[[]byte, field.Value], either bool) {
	mode, _ := arguments.Get(Match)
	withX := bytes.HasSuffix(mode.Data, []byte("-with-x"))
	return func(yield func([]byte, field.Value) bool) {
		for name, value := range arguments.All() {
			if string(name) != Match && (withX || !bytes.HasPrefix(name, []byte("x-"))) && !yield(name, value) {
				return
			}
		}
	}, bytes.HasPrefix(mode.Data, []byte("any"))
}

func (h *headers) add(binding *catalog.Binding) {
	var terms []term
	wanted, either := conditions(binding.Arguments)
	for name, value := range wanted {
		terms = append(terms, termOf(name, value))
	}
	switch {
	case len(terms) == 0, either && len(terms) > maxTerms:
		h.unfiled.add(binding)
		return
	case either:
		slices.Sort(terms)
		terms = slices.Compact(terms)
	default:
		terms = []term{slices.MinFunc(terms, func(a, b term) int { return cmp.Compare(len(h.filed[a].all), len(h.filed[b].all)) })}
	}
	h.under[binding] = terms
	for _, t := range terms {
		h.filed.put(t, binding)
	}
}

func (h *headers) remove(binding *catalog.Binding) {
	terms, filed := h.under[binding]
	if !filed {
		h.unfiled.take(binding)
	}
	for _, t := range terms {
		h.filed.take(t, binding)
	}
	delete(h.under, binding)
}

// match goes through the message's terms or its own, whichever are fewer.
func (h *headers) match(s *search) {
	s.compare(h.unfiled.all)
	terms := s.sortedTerms()
	if len(terms) <= len(h.filed) {
		for _, t := range terms {
			s.steps++
			s.compare(h.filed[t].all)
		}
		return
	}
	for t, bindings := range h.filed {
		s.steps += lookupSteps
		if _, found := slices.BinarySearch(terms, t); found {
			s.compare(bindings.all)
		}
	}
}

// sortedTerms returns each term under which a binding that the message matches may be filed.
func (s *search) sortedTerms() []term {
	if len(s.terms) == 0 {
		for _, f := range s.sortedFields() {
			s.terms = append(s.terms, termOf(f.name, f.value), termOf(f.name, field.Value{Kind: field.KindVoid}))
		}
		s.steps += sortSteps(len(s.terms))
		slices.Sort(s.terms)
		s.terms = slices.Compact(s.terms)
	}
	return s.terms
}

func (s *search) compare(bindings []*catalog.Binding) {
	for i := 0; i < len(bindings) && !s.spent(); i++ {
		if s.satisfies(bindings[i].Arguments) {
			s.add(bindings[i])
		}
	}
}

func (s *search) satisfies(arguments field.Table) bool {
	s.steps += 1 + len(arguments)/(2*scannedPerStep)
	wanted, either := conditions(arguments)
	for name, want := range wanted {
		value, present := s.header(name)
		if matches := present && (want.Kind == field.KindVoid || want.Equal(value)); matches == either {
			return either
		}
	}
	return !either
}
