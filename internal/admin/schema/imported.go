package schema

import (
	"cmp"
	"fmt"
	"strings"
)

// Imported answers an import that was asked for a report.
type Imported struct {
	// Counts has the lists from which something was taken.
	Counts []ImportCount `json:"counts,omitzero"`
	// Replaced says what was overwritten.
	Replaced []string `json:"replaced,omitzero"`
	// Skipped is what Warren cannot honour, what has a reserved name, and what exists already in another form.
	Skipped []string `json:"skipped"`
}

// ImportCount is what became of the items of one list, such as "queues".
type ImportCount struct {
	List      string `json:"list"`
	Added     int    `json:"added"`
	Replaced  int    `json:"replaced"`
	Unchanged int    `json:"unchanged"`
}

// Summary words the counts, as in "2 users (1 added, 1 replaced), 1 queue (1 unchanged)".
func (i *Imported) Summary() string {
	var lists []string
	for _, count := range i.Counts {
		var parts []string
		for place, number := range []int{count.Added, count.Replaced, count.Unchanged} {
			if number > 0 {
				parts = append(parts, fmt.Sprint(number, []string{" added", " replaced", " unchanged"}[place]))
			}
		}
		total, noun := count.Added+count.Replaced+count.Unchanged, strings.ReplaceAll(count.List, "_", " ")
		if total == 1 {
			noun = strings.TrimSuffix(strings.Replace(noun, "policies", "policy", 1), "s")
		}
		lists = append(lists, fmt.Sprintf("%d %s (%s)", total, noun, strings.Join(parts, ", ")))
	}
	return cmp.Or(strings.Join(lists, ", "), "0 items")
}
