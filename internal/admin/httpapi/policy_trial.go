package httpapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const maxExamples = 3

// try says which settings a PUT of the policy would take from queues and exchanges, or change. Only one
// policy applies to each, so a policy also takes away what those that it outranks have set.
func (k policyKind) try(c *call, body schema.Policy) (any, error) {
	policy, err := k.read(c, &body)
	if err != nil {
		return nil, err
	}
	private, err := definitions.Copy(c.Operator)
	if err != nil {
		return nil, err
	}
	vhost := private.Vhost(c.vhost())
	if vhost == nil {
		return nil, errNoVhost
	}
	apply := func(command catalog.Command) {
		private.Apply(private.Index(), &catalog.Batch{Commands: []catalog.Command{command}}, func(uint64, catalog.Outcome) {})
	}
	for step, due := private.Rematch(private.Index()); due; step, due = private.Rematch(private.Index()) {
		apply(step) // an earlier change is not this policy's effect
	}
	queues, exchanges := vhost.Queues(), vhost.Exchanges()
	apply(catalog.Command{PutPolicy: policy})
	slices.SortFunc(queues, func(a, b *catalog.Queue) int { return cmp.Compare(a.Name, b.Name) })
	found := effects{}
	for _, queue := range slices.DeleteFunc(queues, (*catalog.Queue).Internal) {
		found.compare("queue", queue.Name, queue.Applied.Table(), private.Queue(queue.ID).Applied.Table())
	}
	for _, exchange := range exchanges {
		found.compare("exchange", exchange.Name, exchange.Applied.Table(), vhost.Exchange(exchange.Name).Applied.Table())
	}
	return definitions.Each(slices.SortedFunc(maps.Keys(found), func(a, b [4]string) int { return slices.Compare(a[:], b[:]) }),
		func(key [4]string) *schema.Effect { return found[key] }), nil
}

// effects are by the kind of thing, the key, and its old and new value.
type effects map[[4]string]*schema.Effect

func (e effects) compare(kind, name string, before, after field.Table) {
	for key, old := range before.All() {
		value, kept := after.Get(string(key))
		if kept && value.Equal(old) {
			continue
		}
		effect := &schema.Effect{Kind: kind, Key: string(key)}
		if effect.From, _ = json.Marshal(old.Native()); kept { // JSON can hold any native value
			effect.To, _ = json.Marshal(value.Native())
		}
		id := [4]string{kind, effect.Key, string(effect.From), string(effect.To)}
		effect = cmp.Or(e[id], effect)
		if e[id], effect.Count = effect, effect.Count+1; len(effect.Examples) < maxExamples {
			effect.Examples = append(effect.Examples, name)
		}
	}
}
