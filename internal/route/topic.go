package route

import (
	"bytes"
	"strings"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/ident"
)

// A topic index is a trie of words, matched as a set of states, so that no
// pattern of many '#' takes more than one step for each node and word.
type topic struct {
	root          topicNode
	step          uint64
	current, next []*topicNode
}

// In a large trie the cost of a match is its cache misses. So a node holds a first child and a sole queue itself.
type topicNode struct {
	reached           uint64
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

func (n *topicNode) empty() bool {
	return len(n.bindings.all)+len(n.others) == 0 && n.star == nil && n.hash == nil && n.first == nil
}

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

func (t *topic) match(found *destinations, key []byte, _ amqp.Table) {
	t.advance()
	t.reach(&t.root)
	for more := len(key) > 0; more && len(t.next) > 0; {
		var word []byte
		word, key, more = bytes.Cut(key, []byte("."))
		t.advance()
		for _, node := range t.current {
			if node.word == "#" {
				t.reach(node)
			}
			t.reach(node.literal(word))
			t.reach(node.star)
		}
	}
	for _, node := range t.next {
		if node.sole != 0 {
			found.queues = append(found.queues, node.sole)
		} else {
			found.add(node.bindings.all...)
		}
	}
}

func (t *topic) advance() {
	t.step++
	t.current, t.next = t.next, t.current[:0]
}

// reach adds a state, and those behind it in which '#' matches no word.
func (t *topic) reach(node *topicNode) {
	for ; node != nil && node.reached != t.step; node = node.hash {
		node.reached, t.next = t.step, append(t.next, node)
	}
}
