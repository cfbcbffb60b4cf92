package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/pattern"
)

const defaultPageSize, maxPageSize = 100, 500

// paging reads the number and the size of a page.
func (c *call) paging(absent string) (page, size int, err error) {
	page, _ = strconv.Atoi(cmp.Or(c.query.Get("page"), absent)) // what is no number is 0
	size, _ = strconv.Atoi(cmp.Or(c.query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	if page < 1 || size < 1 || size > maxPageSize {
		err = failure{http.StatusBadRequest, "invalid_pagination_parameters", fmt.Sprintf("page must be 1 or more, and page_size from 1 to %d", maxPageSize)}
	}
	return page, size, err
}

// list makes a handler that answers with all that a search finds.
func list[T any](search func(*call) ([]T, error)) handler {
	return func(c *call) (any, error) {
		documents, err := search(c)
		if err != nil {
			return nil, err
		}
		items := make([]any, len(documents))
		for i := range documents {
			items[i] = &documents[i]
		}
		return c.arrange(items)
	}
}

// first makes a handler that answers with the one document that a search finds.
func first[T any](search func(*call) ([]T, error)) handler {
	return func(c *call) (any, error) {
		found, err := search(c)
		if err != nil || len(found) == 0 {
			return nil, cmp.Or(err, report.ErrNotFound)
		}
		return c.trim(found[0]), nil
	}
}

// arrange sorts, filters, pages and trims documents as the query asks. As on RabbitMQ, a name filters only a paged list.
func (c *call) arrange(items []any) (_ any, err error) {
	c.sort(items)
	if !c.query.Has("page") {
		return c.trimAll(items), nil
	}
	p := schema.Page[any]{TotalCount: len(items)}
	if p.Page, p.PageSize, err = c.paging(""); err != nil {
		return nil, err
	}
	if items, err = c.filter(items); err != nil {
		return nil, badRequest(err)
	}
	if p.FilteredCount, p.PageCount = len(items), (len(items)+p.PageSize-1)/p.PageSize; p.Page > max(p.PageCount, 1) {
		return nil, failure{http.StatusBadRequest, "page_out_of_range", fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", p.Page, p.PageSize, len(items))}
	}
	p.Items = c.trimAll(items[(p.Page-1)*p.PageSize : min(p.Page*p.PageSize, len(items))])
	p.ItemCount = len(p.Items)
	return p, nil
}

// writeList encodes one item at a time. A buffer for them all would be as large as the answer, and stall the process whenever it grew.
func writeList(w io.Writer, items []any) error {
	const flushSize = 64 << 10
	out := []byte{'['}
	for i, item := range items {
		encoded, err := json.Marshal(item)
		if i > 0 {
			out = append(out, ',')
		}
		if out = append(out, encoded...); err == nil && len(out) >= flushSize {
			_, err = w.Write(out)
			out = out[:0]
		}
		if err != nil {
			return err
		}
	}
	_, err := w.Write(append(out, "]\n"...))
	return err
}

func (c *call) filter(items []any) ([]any, error) {
	source := c.query.Get("name")
	if source == "" {
		return items, nil
	} else if !c.asks("use_regex") {
		source = pattern.Literal(source)
	}
	name, err := pattern.Compile("(?i)" + source)
	return slices.DeleteFunc(items, func(item any) bool { return err != nil || !name.Match(fieldAt(item, "name").String()) }), err
}

func (c *call) sort(items []any) {
	if paths := c.query.Get("sort"); paths != "" {
		type keyed struct {
			item any
			key  reflect.Value
		}
		order := make([]keyed, len(items))
		for _, path := range slices.Backward(strings.Split(paths, ",")[:min(strings.Count(paths, ",")+1, 4)]) {
			for i, item := range items {
				order[i] = keyed{item, fieldAt(item, path)}
			}
			slices.SortStableFunc(order, func(a, b keyed) int { return compare(a.key, b.key) })
			for i := range order {
				items[i] = order[i].item
			}
		}
	}
	if c.asks("sort_reverse") {
		slices.Reverse(items)
	}
}

func compare(a, b reflect.Value) int {
	switch {
	case a.Kind() != b.Kind() || !a.IsValid():
		return cmp.Compare(a.Kind(), b.Kind())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	default:
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	}
}

func (c *call) trimAll(items []any) []any {
	for i, item := range items {
		items[i] = c.trim(item)
	}
	return items
}

// trim keeps the columns that are asked for, which may be dotted paths.
func (c *call) trim(document any) any {
	columns := c.query.Get("columns")
	if columns == "" {
		return document
	}
	type branch map[string]any
	kept := branch{}
	for path := range strings.SplitSeq(columns, ",") {
		value, into := fieldAt(document, path), kept
		for rest := path; value.IsValid() && into != nil; {
			key, more, nested := strings.Cut(rest, ".")
			if !nested {
				into[key] = value.Interface()
				break
			} else if into[key] == nil {
				into[key] = branch{}
			}
			into, _ = into[key].(branch) // otherwise the whole is kept already
			rest = more
		}
	}
	return kept
}

// fieldAt finds a value by the names that JSON gives to it and to those around it. It is invalid if there is none.
func fieldAt(document any, path string) reflect.Value {
	value := reflect.ValueOf(document)
	for name := range strings.SplitSeq(path, ".") {
		switch value = unwrap(value); value.Kind() {
		case reflect.Map:
			value = value.MapIndex(reflect.ValueOf(name))
		case reflect.Struct:
			value = structField(value, name)
		default:
			return reflect.Value{}
		}
	}
	return unwrap(value)
}

func unwrap(value reflect.Value) reflect.Value {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	return value
}

func structField(value reflect.Value, name string) reflect.Value {
	for declared, inner := range value.Fields() {
		if declared.Anonymous && declared.Type.Kind() == reflect.Pointer && inner.IsNil() {
			continue
		} else if declared.Anonymous {
			if found := structField(unwrap(inner), name); found.IsValid() {
				return found
			}
		} else if key, options, _ := strings.Cut(declared.Tag.Get("json"), ","); key == name && (options == "" || !inner.IsZero()) {
			return inner
		}
	}
	return reflect.Value{}
}
