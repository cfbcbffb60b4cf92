package definitions

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Log says what an import has done.
func Log(log *slog.Logger, report *schema.Imported) {
	for _, item := range report.Skipped {
		log.Warn("an import has left something out", "item", item)
	}
	for _, item := range report.Replaced {
		log.Warn("an import has overwritten something", "item", item)
	}
	log.Info("imported definitions", "counts", report.Summary())
}

// count notes the element at hand as new or, if it existed, with what the import changes in it.
func (p *plan) count(existed bool, changes ...string) {
	changes = slices.DeleteFunc(changes, func(change string) bool { return change == "" })
	i := slices.IndexFunc(p.counts, func(count schema.ImportCount) bool { return count.List == p.list })
	if i < 0 {
		i, p.counts = len(p.counts), append(p.counts, schema.ImportCount{List: p.list})
	}
	switch count := &p.counts[i]; {
	case !existed:
		count.Added++
	case len(changes) == 0:
		count.Unchanged++
	default:
		count.Replaced++
		p.replaced = append(p.replaced, p.subject+": "+strings.Join(changes, "; "))
	}
}

// change words a difference, or is empty.
func change(what string, old, now any) string {
	if from, to := fmt.Sprint(old), fmt.Sprint(now); from != to {
		return fmt.Sprintf("%s from '%s' to '%s'", what, from, to)
	}
	return ""
}

// secretChange is change for what must not be logged.
func secretChange(what string, same bool) string {
	if same {
		return ""
	}
	return what
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

// fieldChanges goes through the keys of both.
func fieldChanges(old, now schema.Fields) (changes []string) {
	all := maps.Clone(old)
	maps.Copy(all, now)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		from, had := old[key]
		switch to, has := now[key]; {
		case !had:
			changes = append(changes, fmt.Sprintf("%s '%v' is added", key, to))
		case !has:
			changes = append(changes, fmt.Sprintf("%s '%v' is removed", key, from))
		default:
			changes = append(changes, change(key, from, to))
		}
	}
	return changes
}

// limitChanges is for the limits that come with a user or a vhost, which leave its others alone.
func limitChanges(old catalog.Limits, given schema.Fields) []string {
	now := Limits(old)
	maps.Copy(now, given)
	return fieldChanges(Limits(old), asIntegers(now))
}

func asIntegers(limits schema.Fields) schema.Fields {
	integers := schema.Fields{}
	for name, value := range limits {
		integers[name], _ = schema.Whole(fmt.Sprint(value)) // the import refuses any other
	}
	return integers
}
