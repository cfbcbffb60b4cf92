package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// performOn is perform for a DELETE, whose subject must be there.
func performOn[T any](c *call, find func(*catalog.Vhost) bool, r broker.Request[T]) (any, error) {
	if err := c.require(c.inVhost(find)); err != nil {
		return nil, err
	}
	return noContent, perform(c, r)
}

// exchangeName reads amq.default as the exchange that has no name.
func exchangeName(name string) string {
	if name == topology.DefaultExchange {
		return ""
	}
	return name
}

func findExchange(vhost *catalog.Vhost, name string) *catalog.Exchange {
	if exchangeName(name) == "" {
		return &catalog.Exchange{Vhost: vhost.Name, Type: catalog.Direct, Durable: true}
	}
	return vhost.Exchange(name)
}

func (c *call) hasExchange(vhost *catalog.Vhost) bool { return findExchange(vhost, c.name()) != nil }
func (c *call) hasQueue(vhost *catalog.Vhost) bool    { return vhost.Queue(c.name()) != nil }

func exchanges(c *call) ([]schema.Exchange, error) {
	return c.Reporter.Exchanges(c.ctx, func(cat *catalog.Catalog) (all []*catalog.Exchange) {
		for _, vhost := range cat.Vhosts() {
			switch {
			case !c.sees(vhost) || c.vhost() != "" && c.vhost() != vhost.Name:
			case c.name() == "":
				all = append(append(all, findExchange(vhost, "")), vhost.Exchanges()...)
			case c.hasExchange(vhost):
				all = append(all, findExchange(vhost, c.name()))
			}
		}
		return all
	})
}

func putExchange(c *call) (any, error) {
	body := schema.Exchange{Type: string(catalog.Direct)}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	arguments, err := definitions.ExchangeArguments(&body)
	if !topology.KnownType(catalog.ExchangeType(body.Type)) {
		err = fmt.Errorf("invalid exchange type '%s'", body.Type)
	}
	if err != nil {
		return nil, badRequest(err)
	}
	existed, err := c.exists(c.inVhost(c.hasExchange))
	return put(existed), cmp.Or(err, perform(c, broker.DeclareExchange{
		Name: exchangeName(c.name()), Type: body.Type, Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete), Internal: bool(body.Internal), Arguments: arguments,
	}))
}

func deleteExchange(c *call) (any, error) {
	return performOn(c, c.hasExchange, broker.DeleteExchange{Name: exchangeName(c.name()), IfUnused: c.asks("if-unused")})
}

func queues(c *call) ([]schema.Queue, error) {
	visible, err := c.vhostNames(c.sees)
	if err != nil {
		return nil, err
	}
	all, err := c.Reporter.Queues(c.ctx, c.vhost())
	all = slices.DeleteFunc(all, func(queue schema.Queue) bool { return !visible[queue.Vhost] })
	for i := range all {
		c.sample(&all[i].Trends, all[i].Depth)
	}
	return all, err
}

// detailedQueues is the usual list, which leaves out no detail. It gives way to a vhost of that name.
func detailedQueues(c *call) ([]schema.Queue, error) {
	const name = "detailed"
	taken, err := c.exists(func(cat *catalog.Catalog) bool { return cat.Vhost(name) != nil })
	if taken {
		c.names["vhost"] = name
		err = c.authorise(member)
	}
	if err != nil {
		return nil, err
	}
	return queues(c)
}

func queue(c *call) (any, error) {
	document, err := c.Reporter.Queue(c.ctx, c.vhost(), c.name())
	if err != nil {
		return nil, err
	}
	c.sample(&document.Trends, document.Depth)
	return c.trim(document), nil
}

type queueRequest struct {
	schema.QueueDefinition
	Node      string
	Exclusive schema.Flag
}

func putQueue(c *call, body queueRequest) (any, error) {
	arguments, err := definitions.QueueArguments(&body.QueueDefinition)
	if body.Exclusive {
		err = errors.New("an exclusive queue needs a connection to belong to")
	}
	if err != nil {
		return nil, badRequest(err)
	}
	existed, err := c.exists(c.inVhost(c.hasQueue))
	var home ident.Node
	if err == nil && body.Node != "" {
		home, err = c.holder(body.Node)
	}
	if err != nil {
		return nil, err
	}
	return put(existed), perform(c, &broker.DeclareQueue{Name: c.name(), Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete), Arguments: arguments, Home: home})
}

// holder finds a running node that holds queues.
func (c *call) holder(name string) (ident.Node, error) {
	member, err := read(c, func(cat *catalog.Catalog) (*catalog.Member, bool) { return cat.MemberNamed(name), true })
	if member == nil || member.Health != catalog.Running || !member.Holds() {
		return 0, cmp.Or(err, badRequest(fmt.Errorf("no running node that holds queues is named '%s'", name)))
	}
	return member.ID, nil
}

func deleteQueue(c *call) (any, error) {
	return performOn(c, c.hasQueue, broker.DeleteQueue{Name: c.name(), IfEmpty: c.asks("if-empty"), IfUnused: c.asks("if-unused")})
}

func purge(c *call) (any, error) { return performOn(c, c.hasQueue, broker.PurgeQueue{Name: c.name()}) }
