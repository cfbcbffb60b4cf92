package field

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
)

// TableOf is the reverse of Map, for JSON that was decoded with json.Number. Its fields are sorted.
func TableOf(fields map[string]any) (Table, error) {
	table, err := tableOf(fields)
	if err != nil {
		return nil, err
	}
	return table, table.Validate()
}

func tableOf(fields map[string]any) (table Table, err error) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if len(name) > MaxShortString {
			return nil, fmt.Errorf("a key is longer than %d bytes", MaxShortString)
		}
		value, err := valueOf(fields[name])
		if err != nil {
			return nil, err
		}
		table = table.With(name, value)
	}
	return table, nil
}

func valueOf(native any) (Value, error) {
	switch native := native.(type) {
	case bool:
		return Bool(native), nil
	case string:
		return String(native), nil
	case json.Number:
		if whole, err := native.Int64(); err == nil {
			return Int(whole), nil
		}
		number, err := native.Float64()
		return Value{KindDouble, binary.BigEndian.AppendUint64(nil, math.Float64bits(number))}, err
	case map[string]any:
		table, err := tableOf(native)
		return Nested(table), err
	case []any:
		array := Array()
		for _, element := range native {
			value, err := valueOf(element)
			if err != nil {
				return Value{}, err
			}
			array.Data = value.appendTo(array.Data)
		}
		return array, nil
	default:
		return Value{Kind: KindVoid}, nil
	}
}
