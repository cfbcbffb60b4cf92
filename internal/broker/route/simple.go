package route

import (
	"bytes"
	"slices"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

type direct struct{ lists[string] }

func (d direct) add(binding *catalog.Binding)    { d.put(binding.Key, binding) }
func (d direct) remove(binding *catalog.Binding) { d.take(binding.Key, binding) }

// match goes through the message's keys or its own, whichever are fewer.
func (d direct) match(s *search) {
	if len(s.keys) <= len(d.lists) {
		for _, key := range s.keys {
			s.steps += 1 + len(key)/hashedPerStep
			s.add(d.lists[string(key)].all...)
		}
		return
	}
	for key, bindings := range d.lists {
		s.steps += lookupSteps
		if _, found := slices.BinarySearchFunc(s.keys, []byte(key), bytes.Compare); found {
			s.add(bindings.all...)
		}
	}
}

type fanout struct{ list }

func (f *fanout) remove(binding *catalog.Binding) { f.take(binding) }

func (f *fanout) match(s *search) { s.add(f.all...) }
