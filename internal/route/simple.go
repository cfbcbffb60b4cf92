package route

import (
	"bytes"
	"slices"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
)

func without(bindings []*catalog.Binding, binding *catalog.Binding) []*catalog.Binding {
	i := slices.Index(bindings, binding)
	return slices.Delete(bindings, i, i+1)
}

type direct map[string][]*catalog.Binding

func (d direct) add(binding *catalog.Binding) { d[binding.Key] = append(d[binding.Key], binding) }

func (d direct) remove(binding *catalog.Binding) {
	if d[binding.Key] = without(d[binding.Key], binding); len(d[binding.Key]) == 0 {
		delete(d, binding.Key)
	}
}

func (d direct) match(found *destinations, key []byte, _ amqp.Table) {
	found.add(d[string(key)]...)
}

type fanout struct{ bindings []*catalog.Binding }

func (f *fanout) add(binding *catalog.Binding)    { f.bindings = append(f.bindings, binding) }
func (f *fanout) remove(binding *catalog.Binding) { f.bindings = without(f.bindings, binding) }

func (f *fanout) match(found *destinations, _ []byte, _ amqp.Table) {
	found.add(f.bindings...)
}

// Match is the binding argument that says how a headers exchange compares.
const Match = "x-match"

// MatchModes are the values of Match.
var MatchModes = []string{"all", "any", "all-with-x", "any-with-x"}

type headers struct{ fanout }

func (h *headers) match(found *destinations, _ []byte, fields amqp.Table) {
	for _, binding := range h.bindings {
		if matchHeaders(binding.Arguments, fields) {
			found.add(binding)
		}
	}
}

func matchHeaders(wanted, fields amqp.Table) bool {
	mode, _ := wanted.Get(Match)
	either, withX := bytes.HasPrefix(mode.Data, []byte("any")), bytes.HasSuffix(mode.Data, []byte("-with-x"))
	for field, want := range wanted.All() {
		if string(field) == Match || !withX && bytes.HasPrefix(field, []byte("x-")) {
			continue
		}
		value, present := fields.Get(string(field))
		if matches := present && (want.Kind == amqp.KindVoid || want.Equal(value)); matches == either {
			return either
		}
	}
	return !either
}
