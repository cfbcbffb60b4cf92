package httpapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A bound is a binding, and its queue if it leads to one.
type bound struct {
	*catalog.Binding
	queue *catalog.Queue
}

func escapeKey(key string) string { return strings.ReplaceAll(url.QueryEscape(key), "~", "%7E") }

// propertiesKey is what tells a binding from others between the same two.
func propertiesKey(key string, arguments field.Table) string {
	escaped := escapeKey(key)
	if len(arguments) == 0 {
		return cmp.Or(escaped, "~")
	}
	hash := sha256.Sum256(arguments)
	return escaped + "~" + base64.RawURLEncoding.EncodeToString(hash[:6])
}

func (b bound) describe() schema.Binding {
	document := definitions.Binding(b.Binding, b.queue)
	document.PropertiesKey = propertiesKey(b.Key, b.Arguments)
	return document
}

func withQueues(cat *catalog.Catalog, records []*catalog.Binding) []bound {
	return definitions.Each(records, func(b *catalog.Binding) bound { return bound{b, cat.Queue(b.Queue)} })
}

// byDefault lists the default exchange's bindings to some queues.
func byDefault(queues ...*catalog.Queue) []bound {
	return definitions.Each(slices.DeleteFunc(queues, (*catalog.Queue).Internal), func(queue *catalog.Queue) bound {
		return bound{&catalog.Binding{Vhost: queue.Vhost, Key: queue.Name}, queue}
	})
}

// describeBindings passes on the error of the search that found them.
func describeBindings(all []bound, err error) ([]schema.Binding, error) {
	documents := definitions.Each(all, bound.describe)
	slices.SortFunc(documents, func(a, b schema.Binding) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Key, b.Key),
			cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.PropertiesKey, b.PropertiesKey))
	})
	return documents, err
}

func bindings(c *call) ([]schema.Binding, error) {
	return describeBindings(collect(c, func(cat *catalog.Catalog, vhost *catalog.Vhost) []bound {
		return append(byDefault(vhost.Queues()...), withQueues(cat, vhost.Bindings())...)
	}))
}

// findBindings looks in the vhost of the path. The search returns nil if its subject is not there.
func (c *call) findBindings(search func(*catalog.Catalog, *catalog.Vhost) []bound) ([]bound, error) {
	return read(c, func(cat *catalog.Catalog) (found []bound, _ bool) {
		if vhost := cat.Vhost(c.vhost()); vhost != nil {
			found = search(cat, vhost)
		}
		return found, found != nil
	})
}

func bindingsFromExchange(c *call) ([]schema.Binding, error) {
	return describeBindings(c.findBindings(func(cat *catalog.Catalog, vhost *catalog.Vhost) []bound {
		switch {
		case exchangeName(c.name()) == "":
			return byDefault(vhost.Queues()...)
		case c.hasExchange(vhost):
			return withQueues(cat, vhost.BindingsFrom(c.name()))
		default:
			return nil
		}
	}))
}

func bindingsToExchange(c *call) ([]schema.Binding, error) {
	return describeBindings(toExchange.all(c, c.name()))
}
func bindingsToQueue(c *call) ([]schema.Binding, error) {
	return describeBindings(toQueue.all(c, c.name()))
}

type destinationKind struct{ queue bool }

var toQueue, toExchange = destinationKind{queue: true}, destinationKind{}

func (k destinationKind) all(c *call, name string) ([]bound, error) {
	return c.findBindings(func(cat *catalog.Catalog, vhost *catalog.Vhost) []bound {
		switch queue := vhost.Queue(name); {
		case k.queue && queue != nil:
			return append(byDefault(queue), withQueues(cat, vhost.BindingsTo(queue.ID, ""))...)
		case !k.queue && findExchange(vhost, name) != nil:
			return withQueues(cat, vhost.BindingsTo(0, name))
		default:
			return nil
		}
	})
}

// argumentsHash ends the properties key of a binding that has arguments.
var argumentsHash = regexp.MustCompile(`~[\w-]{8}$`)

// canonicalKey respells a properties key, since clients differ in how often they escape it.
// It never looks at what exists, so a key that named one binding cannot come to name another.
func canonicalKey(given string) string {
	hash := argumentsHash.FindString(given)
	key := strings.TrimSuffix(given, hash)
	if given == "~" {
		return given
	} else if plain, err := url.QueryUnescape(key); err == nil {
		key = plain
	}
	return escapeKey(key) + hash
}

// between finds the bindings between the two in the path, or the one of its key.
func (k destinationKind) between(c *call) ([]bound, error) {
	all, err := k.all(c, c.names["destination"])
	key := canonicalKey(c.names["key"])
	return slices.DeleteFunc(all, func(b bound) bool {
		return b.Source != exchangeName(c.names["source"]) || key != "" && key != propertiesKey(b.Key, b.Arguments)
	}), err
}

func (k destinationKind) bindings(c *call) ([]schema.Binding, error) {
	return describeBindings(k.between(c))
}

func (k destinationKind) bind(c *call, body schema.Binding) (any, error) {
	arguments, err := definitions.BindingArguments(&body)
	if err := cmp.Or(err, definitions.CheckLength("the routing key", body.Key)); err != nil {
		return nil, badRequest(err)
	}
	destination := c.names["destination"]
	binding := broker.Bind{Source: exchangeName(c.names["source"]), Destination: destination, Key: body.Key, Arguments: arguments, ToExchange: !k.queue}
	if !k.queue {
		binding.Destination = exchangeName(destination)
	}
	err = perform(c, binding)
	if err == nil {
		c.w.Header().Set("Location", url.PathEscape(destination)+"/"+url.QueryEscape(propertiesKey(body.Key, arguments)))
	}
	return created, err
}

func (k destinationKind) unbind(c *call) (any, error) {
	found, err := k.between(c)
	if len(found) == 0 {
		return nil, cmp.Or(err, report.ErrNotFound)
	}
	b := found[0]
	binding := broker.Bind{Source: b.Source, Destination: b.Exchange, Key: b.Key, Arguments: b.Arguments, ToExchange: !k.queue, Remove: true}
	if k.queue {
		binding.Destination = b.queue.Name
	}
	return noContent, perform(c, binding)
}
