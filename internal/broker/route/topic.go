package route

import (
	"bytes"
	"strings"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A topic index is a trie of words. A key reaches each node at most once, however many '#' lead there.
type topic struct{ root topicNode }

// In a large trie the cost of a match is its cache misses. So a node holds a first child and a sole queue itself.
type topicNode struct {
	word              string
	star, hash, first *topicNode
	others            map[string]*topicNode
	// sole is 0 unless there is one binding, to a queue.
	sole     ident.Queue
	bindings list
}

func (n *topicNode) noteSole() {
	if n.sole = 0; len(n.bindings.all) == 1 {
		n.sole = n.bindings.all[0].Queue
	}
}

// literal is the child for a word that is no wildcard.
func (n *topicNode) literal(word []byte) *topicNode {
	if n.first != nil && n.first.word == string(word) {
		return n.first
	}
	return n.others[string(word)]
}

func (n *topicNode) child(word string) *topicNode {
	switch word {
	case "*":
		return n.star
	case "#":
		return n.hash
	default:
		return n.literal([]byte(word))
	}
}

// setChild adds a child that is new, or with nil removes one.
func (n *topicNode) setChild(word string, child *topicNode) {
	switch {
	case word == "*":
		n.star = child
	case word == "#":
		n.hash = child
	case n.first == nil && child != nil, n.first != nil && n.first.word == word:
		n.first = child
	case child == nil:
		delete(n.others, word)
	case n.others == nil:
		n.others = map[string]*topicNode{word: child}
	default:
		n.others[word] = child
	}
}

func (n *topicNode) leaf() bool {
	return n.star == nil && n.hash == nil && n.first == nil && len(n.others) == 0
}

func (n *topicNode) empty() bool { return len(n.bindings.all) == 0 && n.leaf() }

// words splits a key. The empty key has no words.
func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func (t *topic) add(binding *catalog.Binding) {
	node := &t.root
	for _, word := range words(binding.Key) {
		if node.child(word) == nil {
			word = strings.Clone(word) // so that words lie close together, and keep no binding alive
			node.setChild(word, &topicNode{word: word})
		}
		node = node.child(word)
	}
	node.bindings.add(binding)
	node.noteSole()
}

func (t *topic) remove(binding *catalog.Binding) { t.root.remove(words(binding.Key), binding) }

// remove reports whether the node is left empty.
func (n *topicNode) remove(path []string, binding *catalog.Binding) bool {
	if len(path) == 0 {
		n.bindings.take(binding)
		n.noteSole()
	} else if n.child(path[0]).remove(path[1:], binding) {
		n.setChild(path[0], nil)
	}
	return n.empty()
}

func (t *topic) match(s *search) {
	for i := 0; i < len(s.keys) && !s.spent(); i++ {
		s.words.reset(s.keys[i])
		t.root.walk(s, s.keys[i], len(s.keys[i]) > 0, 0)
	}
}

// walk goes on from a node with no '#' above it, which has therefore taken exactly one word of the key for each level.
// The rest has more words unless more is false.
func (n *topicNode) walk(s *search, rest []byte, more bool, taken int) {
	for ; n != nil && !s.spent(); taken++ {
		if s.steps += 2; n.hash != nil {
			n.hash.enterHash(s, taken)
		}
		if !more {
			n.report(s)
			return
		}
		var word []byte
		word, rest, more = bytes.Cut(rest, []byte("."))
		s.steps += len(word) / hashedPerStep
		if n.star != nil {
			n.star.walk(s, rest, more, taken+1)
		}
		n = n.literal(word)
	}
}

// enterHash goes on from a '#', before which at least that many words have been taken.
func (n *topicNode) enterHash(s *search, taken int) {
	if n.leaf() {
		n.report(s)
	} else if s.words.split(s) {
		n.spread(s, between(taken, s.words.count))
	}
}

// spread goes on from a node that the key reaches after each of several numbers of words.
func (n *topicNode) spread(s *search, taken places) {
	if s.steps += 2; taken == (places{}) || s.spent() {
		return
	}
	key := &s.words
	if taken.has(key.count) {
		n.report(s)
	}
	if n.hash != nil {
		n.hash.enterHash(s, taken.first())
	}
	if n.star != nil {
		n.star.spread(s, taken.past(&key.any))
	}
	if len(n.others) > len(key.distinct) {
		for i := range key.distinct {
			word := &key.distinct[i]
			s.steps += 1 + len(word.text)/hashedPerStep
			if child := n.literal(word.text); child != nil {
				child.spread(s, taken.past(&word.places))
			}
		}
		return
	}
	n.first.spreadIfNamed(s, &taken)
	for _, child := range n.others {
		child.spreadIfNamed(s, &taken)
	}
}

func (n *topicNode) spreadIfNamed(s *search, taken *places) {
	if n == nil {
		return
	}
	s.steps += lookupSteps
	if at := s.words.find(n.word); at != nil {
		n.spread(s, taken.past(at))
	}
}

func (n *topicNode) report(s *search) {
	switch s.steps++; {
	case n.sole != 0:
		s.addQueue(n.sole)
	case len(n.bindings.all) > 0 && (len(s.keys) == 1 || s.reported.add(n)):
		s.add(n.bindings.all...)
	}
}
