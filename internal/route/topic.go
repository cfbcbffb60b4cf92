package route

import (
	"bytes"
	"strings"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
)

// A topic index is a trie of words, matched as a set of states, so that no
// pattern of many '#' takes more than one step for each node and word.
type topic struct {
	root          topicNode
	step          uint64
	current, next []*topicNode
}

type topicNode struct {
	children   map[string]*topicNode
	star, hash *topicNode // also among the children
	bindings   []*catalog.Binding
	repeats    bool
	reached    uint64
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
		if node.children == nil {
			node.children = map[string]*topicNode{}
		}
		if node.children[word] == nil {
			node.children[word] = &topicNode{repeats: word == "#"}
			node.star, node.hash = node.children["*"], node.children["#"]
		}
		node = node.children[word]
	}
	node.bindings = append(node.bindings, binding)
}

func (t *topic) remove(binding *catalog.Binding) { t.root.remove(words(binding.Key), binding) }

// remove reports whether the node is left empty.
func (n *topicNode) remove(path []string, binding *catalog.Binding) bool {
	if len(path) == 0 {
		n.bindings = without(n.bindings, binding)
	} else if n.children[path[0]].remove(path[1:], binding) {
		delete(n.children, path[0])
		n.star, n.hash = n.children["*"], n.children["#"]
	}
	return len(n.bindings) == 0 && len(n.children) == 0
}

func (t *topic) match(found []*catalog.Binding, key []byte, _ amqp.Table) []*catalog.Binding {
	t.advance()
	t.reach(&t.root)
	for more := len(key) > 0; more && len(t.next) > 0; {
		var word []byte
		word, key, more = bytes.Cut(key, []byte("."))
		t.advance()
		for _, node := range t.current {
			if node.repeats {
				t.reach(node)
			}
			t.reach(node.children[string(word)])
			t.reach(node.star)
		}
	}
	for _, node := range t.next {
		found = append(found, node.bindings...)
	}
	return found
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
