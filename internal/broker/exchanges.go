package broker

import (
	"cmp"
	"strings"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

var errDefaultExchange = refusal.Errorf(refusal.Forbidden, "operation not permitted on the default exchange")

// DeclareExchange makes an exchange, unless an equivalent one exists.
type DeclareExchange struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Arguments                     field.Table
}

func (r DeclareExchange) attempt(c *call, answer func(None) error) error {
	name := clean(r.Name)
	if name == "" {
		return errDefaultExchange
	} else if err := c.rights.onExchange(configure, name); err != nil {
		return err
	}
	wanted := &catalog.Exchange{
		Vhost: c.rights.vhost.Name, Name: name, Type: catalog.ExchangeType(r.Type),
		Durable: r.Durable, AutoDelete: r.AutoDelete, Internal: r.Internal, Arguments: r.Arguments,
	}
	c.charge(r.Arguments)
	record, err := c.shard.Defaults.DeclareExchange(c.rights.vhost, wanted, topology.ByClient)
	if record != nil {
		c.charge(record.Arguments)
	}
	if err != nil {
		return err
	} else if record != nil {
		return InspectExchange{name}.attempt(c, answer)
	}
	if alternate, set := wanted.Alternate(); set {
		if err := cmp.Or(c.rights.onExchange(read, name), c.rights.onExchange(write, string(alternate))); err != nil {
			return err
		}
	}
	return c.propose(catalog.Command{DeclareExchange: wanted}, func(outcome catalog.Outcome) error {
		if outcome == catalog.NoRoom {
			return refusal.Errorf(refusal.NoRoom, "no running node can hold the messages of %s", c.rights.exchangeText(name))
		}
		return answer(None{})
	})
}

// InspectExchange checks that an exchange exists.
type InspectExchange struct{ Name string }

func (r InspectExchange) attempt(c *call, answer func(None) error) error {
	name := clean(r.Name)
	switch err, record := anyRight(c.rights.onExchange, name), c.rights.vhost.Exchange(name); {
	case name == "":
		return errDefaultExchange
	case err != nil:
		return err
	case record == nil:
		return c.notFound(c.rights.exchangeText(name))
	case c.unsettled(record.Created):
		return c.catchUp()
	default:
		return answer(None{})
	}
}

// DeleteExchange deletes an exchange if it exists.
type DeleteExchange struct {
	Name     string
	IfUnused bool
}

func (r DeleteExchange) attempt(c *call, answer func(None) error) error {
	name := clean(r.Name)
	switch err := c.rights.onExchange(configure, name); {
	case name == "":
		return errDefaultExchange
	case strings.HasPrefix(name, topology.ReservedPrefix):
		return refusal.Errorf(refusal.ReservedName, "deletion of system %s not allowed", c.rights.exchangeText(name))
	case err != nil:
		return err
	}
	command := &catalog.DeleteExchange{Vhost: c.rights.vhost.Name, Name: name, IfUnused: r.IfUnused}
	return c.propose(catalog.Command{DeleteExchange: command}, func(outcome catalog.Outcome) error {
		if outcome == catalog.InUse {
			return refusal.Errorf(refusal.Invalid, "%s in use", c.rights.exchangeText(name))
		}
		return answer(None{})
	})
}

// Bind adds a binding from an exchange to a queue or, with ToExchange, to another exchange. With Remove it takes one away.
type Bind struct {
	Source, Destination, Key string
	Arguments                field.Table
	ToExchange, Remove       bool
}

func (r Bind) attempt(c *call, answer func(None) error) error {
	vhost, destination, onDestination := c.rights.vhost, clean(r.Destination), c.rights.onQueue
	binding := &catalog.Binding{Vhost: vhost.Name, Source: clean(r.Source), Key: r.Key}
	if r.ToExchange {
		binding.Exchange, onDestination = destination, c.rights.onExchange
	}
	if r.Source == "" || r.ToExchange && destination == "" {
		return errDefaultExchange
	}
	source := vhost.Exchange(binding.Source)
	if err := cmp.Or(onDestination(write, destination), c.rights.onExchange(read, r.Source), c.rights.onTopics(read, source, []byte(r.Key), nil)); err != nil {
		return err
	}
	change := func() error {
		c.charge(r.Arguments)
		binding.Arguments = r.Arguments.Sorted()
		done := func(catalog.Outcome) error { return answer(None{}) }
		if r.Remove {
			return c.propose(catalog.Command{Unbind: binding}, done)
		} else if source == nil {
			return c.notFound(c.rights.exchangeText(binding.Source))
		} else if err := topology.CheckBinding(binding, source); err != nil {
			return err
		}
		// Out of touch, the binding may be gone elsewhere, and messages would go astray in silence.
		if record := vhost.Binding(binding); record != nil && !c.mayBeBehind() && !c.unsettled(record.Created) {
			return answer(None{})
		}
		return c.propose(catalog.Command{Bind: binding}, done)
	}
	switch {
	case r.ToExchange && !r.Remove && vhost.Exchange(destination) == nil:
		return c.notFound(c.rights.exchangeText(destination))
	case r.ToExchange:
		return change()
	case r.Remove && vhost.Queue(destination) == nil && !c.mayBeBehind():
		return answer(None{})
	}
	return c.withQueue(destination, func(record *catalog.Queue) error {
		binding.Queue = record.ID
		return change()
	})
}
