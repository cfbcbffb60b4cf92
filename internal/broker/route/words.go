package route

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"
)

// maxWords is the most that a routing key of 255 bytes has. Only a key in CC or BCC can have more.
const maxWords = 256

// places is a set of numbers from 0 to maxWords.
type places [maxWords/64 + 1]uint64

// between includes both ends.
func between(first, last int) (p places) {
	for i := first / 64; i <= last/64; i++ {
		p[i] = ^uint64(0)
	}
	p[first/64] &= ^uint64(0) << (first % 64)
	p[last/64] &= ^uint64(0) >> (63 - last%64)
	return p
}

func (p *places) add(place int)      { p[place/64] |= 1 << (place % 64) }
func (p *places) has(place int) bool { return p[place/64]&(1<<(place%64)) != 0 }

// first needs a set that is not empty.
func (p *places) first() int {
	i := 0
	for p[i] == 0 {
		i++
	}
	return 64*i + bits.TrailingZeros64(p[i])
}

// past returns the place after each that is in both sets.
func (p *places) past(other *places) (next places) {
	var carry uint64
	for i := range p {
		both := p[i] & other[i]
		next[i], carry = both<<1|carry, both>>63
	}
	return next
}

// keyWords says where in a key each word stands. It is worked out only once a pattern goes on after a '#'.
type keyWords struct {
	key      []byte
	count    int
	ready    bool
	any      places
	distinct []keyWord // sorted
	all      []placedWord
}

type keyWord struct {
	text   []byte
	places places
}

type placedWord struct {
	text  []byte
	place int
}

func (k *keyWords) reset(key []byte) { k.key, k.ready = key, false }

// split ends the search, and returns false, if the key has too many words.
func (k *keyWords) split(s *search) bool {
	if k.ready {
		return true
	}
	k.all, k.distinct, k.any = k.all[:0], k.distinct[:0], places{}
	for rest, more := k.key, len(k.key) > 0; more; {
		if len(k.all) == maxWords {
			s.steps += MaxSteps
			return false
		}
		word := placedWord{place: len(k.all)}
		word.text, rest, more = bytes.Cut(rest, []byte("."))
		k.all = append(k.all, word)
	}
	s.steps += len(k.key)/hashedPerStep + sortSteps(len(k.all))
	slices.SortFunc(k.all, func(a, b placedWord) int { return bytes.Compare(a.text, b.text) })
	for i, word := range k.all {
		if i == 0 || !bytes.Equal(word.text, k.all[i-1].text) {
			k.distinct = append(k.distinct, keyWord{text: word.text})
		}
		k.distinct[len(k.distinct)-1].places.add(word.place)
		k.any.add(word.place)
	}
	k.count, k.ready = len(k.all), true
	return true
}

// find returns nil for a word that the key lacks.
func (k *keyWords) find(word string) *places {
	i := sort.Search(len(k.distinct), func(i int) bool { return string(k.distinct[i].text) >= word })
	if i == len(k.distinct) || string(k.distinct[i].text) != word {
		return nil
	}
	return &k.distinct[i].places
}
