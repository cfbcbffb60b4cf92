package route

import (
	"bytes"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
)

type direct map[string]list

func (d direct) add(binding *catalog.Binding) {
	bindings := d[binding.Key]
	bindings.add(binding)
	d[binding.Key] = bindings
}

func (d direct) remove(binding *catalog.Binding) {
	bindings := d[binding.Key]
	bindings.take(binding)
	if d[binding.Key] = bindings; len(bindings.all) == 0 {
		delete(d, binding.Key)
	}
}

func (d direct) match(found *destinations, key []byte, _ amqp.Table) {
	found.add(d[string(key)].all...)
}

type fanout struct{ list }

func (f *fanout) remove(binding *catalog.Binding) { f.take(binding) }

func (f *fanout) match(found *destinations, _ []byte, _ amqp.Table) {
	found.add(f.all...)
}

// Match is the binding argument that says how a headers exchange compares.
const Match = "x-match"

// MatchModes are the values of Match.
var MatchModes = []string{"all", "any", "all-with-x", "any-with-x"}

type headers struct{ fanout }

func (h *headers) match(found *destinations, _ []byte, fields amqp.Table) {
	for _, binding := range h.all {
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
