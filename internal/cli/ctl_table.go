package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An object is a JSON object of the API, with json.Number for its numbers.
type object = map[string]any

// A listing prints the objects at a path as rabbitmqctl's table.
type listing struct {
	path string
	// defaults and others are column names, separated by spaces.
	defaults, others string
	// unreported are more of them: those of rabbitmqctl for which Warren has no value.
	unreported string
	// derived has the columns that are not simply the field of the same name.
	derived derivations
	// keep, if set, chooses the rows.
	keep func(*invocation, object) bool
}

type derivations map[string]func(object) any

// selectable makes v print the listing, with its arguments as the columns.
func (l listing) selectable(v verb) verb {
	v.usage += " [COLUMN...]"
	v.columns = slices.Sorted(strings.FieldsSeq(l.defaults + " " + l.others))
	v.unreported = strings.Fields(l.unreported)
	v.run = func(c *invocation) error {
		var columns []string
		for _, column := range splitList(strings.Join(c.args, ",")) {
			if !slices.Contains(v.columns, column) && !slices.Contains(v.unreported, column) {
				return fmt.Errorf("unknown column %q; choose from %s", column, strings.Join(v.columns, ", "))
			}
			if !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
		if len(columns) == 0 {
			return l.print(c)
		}
		return l.printColumns(c, columns)
	}
	return v
}

func (l listing) print(c *invocation) error { return l.printColumns(c, strings.Fields(l.defaults)) }

func (l listing) printColumns(c *invocation, columns []string) error {
	var objects []object
	if err := c.get(l.path, &objects); err != nil {
		return err
	}
	var rows [][]any
	for _, item := range objects {
		if l.keep != nil && !l.keep(c, item) {
			continue
		}
		row := make([]any, len(columns))
		for position, column := range columns {
			row[position] = item[column]
			if derive := l.derived[column]; derive != nil {
				row[position] = derive(item)
			}
			if row[position] == nil {
				row[position] = ""
			}
		}
		rows = append(rows, row)
	}
	if c.wantsJSON() {
		c.printJSONRows(columns, rows)
		return nil
	}
	if len(rows) > 0 && !c.enabled("silent") && !c.enabled("no-table-headers") {
		c.output.WriteString(strings.Join(columns, "\t") + "\n")
	}
	for _, row := range rows {
		c.output.WriteString(joinEach(row, "\t", func(cell any) string { return printable(cellText(cell)) }) + "\n")
	}
	return nil
}

// printJSONRows keeps the columns' order, and gives each row a line as rabbitmqctl does.
func (c *invocation) printJSONRows(columns []string, rows [][]any) {
	c.output.WriteString("[\n")
	for index, row := range rows {
		if index > 0 {
			c.output.WriteByte(',')
		}
		members := make([]string, len(columns))
		for position, column := range columns {
			members[position] = compactJSON(column) + ":" + compactJSON(row[position])
		}
		c.output.WriteString("{" + strings.Join(members, ",") + "}\n")
	}
	c.output.WriteString("]\n")
}

// fieldOf derives a column from a field of another name, or from a nested one.
func fieldOf(names ...string) func(object) any {
	return func(item object) any {
		var value any = item
		for _, name := range names {
			parent, _ := value.(object)
			value = parent[name]
		}
		return value
	}
}

// jsonField derives a column that holds JSON as text, in both forms of output.
func jsonField(name string) func(object) any {
	return func(item object) any { return compactJSON(item[name]) }
}

func tableField(name string) func(object) any {
	return func(item object) any {
		table, _ := item[name].(object)
		return fieldTable(table)
	}
}

// A fieldTable is an AMQP table, which rabbitmqctl prints as [{"name",value}],
// and in JSON as [["name","type",value]].
type fieldTable object

func (t fieldTable) String() string {
	return "[" + joinEach(slices.Sorted(maps.Keys(t)), ",", func(name string) string {
		if nested, ok := t[name].(object); ok {
			return "{" + compactJSON(name) + "," + fieldTable(nested).String() + "}"
		}
		return "{" + compactJSON(name) + "," + compactJSON(t[name]) + "}"
	}) + "]"
}

func (t fieldTable) MarshalJSON() ([]byte, error) {
	entries := [][]any{}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		entries = append(entries, append([]any{name}, typedValue(t[name])...))
	}
	return []byte(compactJSON(entries)), nil
}

// typedValue pairs a value with the widest AMQP type that it can have come from.
func typedValue(value any) []any {
	switch value := value.(type) {
	case string:
		return []any{"longstr", value}
	case bool:
		return []any{"bool", value}
	case json.Number:
		if strings.ContainsAny(value.String(), ".eE") {
			return []any{"double", value}
		}
		return []any{"long", value}
	case object:
		return []any{"table", fieldTable(value)}
	case []any:
		items := make([][]any, len(value))
		for index, item := range value {
			items[index] = typedValue(item)
		}
		return []any{"array", items}
	}
	return []any{"void", nil}
}

func cellText(value any) string {
	switch value := value.(type) {
	case []any:
		return "[" + joinEach(value, ", ", cellText) + "]"
	case object:
		return compactJSON(value)
	}
	return fmt.Sprint(value)
}

// compactJSON is for values that came from JSON, which cannot fail to encode.
func compactJSON(value any) string {
	text, _ := formatJSON(value, "")
	return strings.TrimSuffix(text, "\n")
}

func splitList(text string) []string {
	items := []string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
