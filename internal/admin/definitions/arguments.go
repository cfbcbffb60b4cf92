package definitions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// JSON has fewer types than a field table. So where an item's "arguments" would not come back
// as they are, an export adds the encoded table as "exact_arguments", which RabbitMQ ignores.

// Table converts fields, each to the type that its spelling has.
func Table(fields schema.Fields) (field.Table, error) {
	table, err := field.TableOf(fields)
	return table, cmp.Or(err, checkSize("a table", len(table)))
}

// Settings is Table, but reads a number such as 60000.0 as an integer in the fields whose names begin with a prefix.
func Settings(fields schema.Fields, prefix string) (field.Table, error) {
	fields = maps.Clone(fields)
	for name, value := range fields {
		number, _ := value.(json.Number)
		if whole, is := schema.Whole(string(number)); is && strings.HasPrefix(name, prefix) {
			fields[name] = json.Number(strconv.FormatInt(whole, 10))
		}
	}
	return Table(fields)
}

// settingPrefix begins the names of the arguments that mean something to a broker.
const settingPrefix = "x-"

// QueueArguments are a queue's arguments, with any type that is given beside them.
func QueueArguments(d *schema.QueueDefinition) (field.Table, error) {
	plain, plainErr := Settings(d.Arguments, settingPrefix)
	arguments, err := withTypes(plain, d.Exact)
	// Some versions of RabbitMQ store this word for a queue that was given no type.
	if kind, _ := arguments.Get(catalog.ArgumentType); string(kind.Data) == "undefined" {
		arguments = arguments.Without(catalog.ArgumentType)
	}
	if _, typed := arguments.Get(catalog.ArgumentType); !typed && d.Type != "" && d.Type != "undefined" {
		arguments = arguments.With(catalog.ArgumentType, field.String(d.Type))
	}
	return arguments, cmp.Or(plainErr, err)
}

// ExchangeArguments are an exchange's arguments.
func ExchangeArguments(d *schema.Exchange) (field.Table, error) {
	plain, plainErr := Settings(d.Arguments, settingPrefix)
	arguments, err := withTypes(plain, d.Exact)
	return arguments, cmp.Or(plainErr, err)
}

// BindingArguments are a binding's arguments. They are matched with headers, where 2.0 is not 2.
func BindingArguments(d *schema.Binding) (field.Table, error) {
	plain, plainErr := Table(d.Arguments)
	arguments, err := withTypes(plain, d.Exact)
	return arguments.Sorted(), cmp.Or(plainErr, err)
}

// withTypes takes from the exact table each field that nobody has edited in the plain one.
func withTypes(plain, exact field.Table) (table field.Table, _ error) {
	if len(exact) == 0 {
		return plain, nil
	} else if err := cmp.Or(checkSize("a table", len(exact)), exact.Validate()); err != nil {
		return nil, fmt.Errorf(`"exact_arguments" is damaged, so remove it: %w`, err)
	} else if sameInJSON(field.Nested(plain), field.Nested(exact)) {
		return exact, nil
	}
	typed := byName(exact)
	for name, value := range plain.All() {
		if original, known := typed[string(name)]; known && sameInJSON(value, original) {
			value = original
		}
		table = table.With(string(name), value)
	}
	return table, nil
}

func byName(table field.Table) map[string]field.Value {
	fields := map[string]field.Value{}
	for name, value := range table.All() {
		fields[string(name)] = value
	}
	return fields
}

// sameInJSON compares numbers as doubles, which is all that some tools that rewrite a file keep of them.
func sameInJSON(a, b field.Value) bool {
	first, _ := json.Marshal(a.Native()) // JSON can hold any native value
	second, _ := json.Marshal(b.Native())
	return sameJSON(first, second)
}

// exactArguments is nil for a table that JSON gives back. The width of an integer counts
// only where it is part of the identity, as it is in a binding.
func exactArguments(table field.Table, widthCounts bool) []byte {
	if len(table) == 0 {
		return nil
	}
	var fields schema.Fields
	data, _ := json.Marshal(table.Map()) // JSON can hold any native value
	_ = json.Unmarshal(data, &fields)
	plain, _ := Table(fields) // what cannot be read differs
	if bytes.Equal(plain, table) || !widthCounts && maps.EqualFunc(byName(plain), byName(table), func(a, b field.Value) bool {
		_, whole := a.Int()
		return a.Equal(b) && (whole || a.Kind == b.Kind)
	}) {
		return nil
	}
	return table
}

// describeTable keeps the point of a double that is whole, as RabbitMQ does.
func describeTable(table field.Table) schema.Fields {
	return withPoints(table.Map()).(map[string]any)
}

func withPoints(native any) any {
	switch native := native.(type) {
	case map[string]any:
		for name, value := range native {
			native[name] = withPoints(value)
		}
	case []any:
		return Each(native, withPoints)
	case float64:
		if native == math.Trunc(native) && math.Abs(native) < 1e21 { // from there on JSON has an exponent
			return json.Number(strconv.FormatFloat(native, 'f', 1, 64))
		}
	}
	return native
}
