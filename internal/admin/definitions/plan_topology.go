package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// rabbitMQsOwn begins the names of the exchanges for RabbitMQ's logs, traces and events.
const rabbitMQsOwn = "amq.rabbitmq."

type plannedBinding struct {
	*catalog.Binding
	queue string
}

const (
	errReserved    = passedOver("it is skipped, since names that begin with 'amq.' are reserved")
	errReservedEnd = passedOver("it is skipped, since one of its ends has a reserved name that begins with 'amq.'")
)

// declared turns the broker's word on a queue or an exchange into the import's.
func declared(err error, unsupported string) error {
	switch refused := refusal.Of(err); {
	case err == nil:
		return nil
	case refused.Cause == refusal.ReservedName:
		return errReserved
	case refused.Cause == refusal.Inequivalent:
		return passedOver("it exists already, and is kept: " + refused.Reason) // as on RabbitMQ
	case refused.Cause == refusal.UnknownType && unsupported != "":
		return Unsupported(unsupported)
	default:
		return errors.New(refused.Reason)
	}
}

func checkNewName(name string) error {
	if strings.ContainsAny(name, "\r\n") {
		return errors.New("the name has a line break")
	}
	return CheckName("the name", name)
}

func (p *plan) exchange(d *schema.Exchange) error {
	vhost, vhostErr := p.enter("exchange", d.Name, &d.Vhost)
	arguments, err := ExchangeArguments(d)
	if err := cmp.Or(vhostErr, err, checkNewName(d.Name)); err != nil {
		return err
	}
	exchange := &catalog.Exchange{
		Vhost: d.Vhost, Name: d.Name, Type: catalog.ExchangeType(cmp.Or(d.Type, string(catalog.Direct))),
		Durable: bool(d.Durable), AutoDelete: bool(d.AutoDelete), Internal: bool(d.Internal), Arguments: arguments,
	}
	if strings.HasPrefix(d.Name, rabbitMQsOwn) {
		return nil // rabbitmqctl 4.2 exports amq.rabbitmq.log, which nobody asked for. A binding would show that it is used.
	}
	old, err := p.Defaults.DeclareExchange(vhost, exchange, topology.ByImport)
	if err != nil && strings.HasPrefix(d.Type, "x-") {
		return declared(err, fmt.Sprintf("Warren has no exchanges of type '%s'", d.Type))
	} else if err != nil {
		return declared(err, "")
	}
	if p.count(old != nil); old == nil {
		p.try(catalog.Command{DeclareExchange: exchange})
	}
	return nil
}

func (p *plan) queue(d *schema.QueueDefinition) error {
	vhost, vhostErr := p.enter("queue", d.Name, &d.Vhost)
	arguments, err := QueueArguments(d)
	if err := cmp.Or(vhostErr, err, checkNewName(d.Name)); err != nil {
		return err
	}
	command := &catalog.DeclareQueue{Seed: rand.Uint64(), Definition: catalog.Definition{
		Vhost: d.Vhost, Name: d.Name, Durable: bool(d.Durable), AutoDelete: bool(d.AutoDelete), Arguments: arguments,
	}}
	old, err := p.Defaults.DeclareQueue(vhost, command, topology.ByImport)
	if err != nil {
		return declared(err, "")
	} else if old == nil && p.try(command.Command()) == catalog.OverLimit {
		return fmt.Errorf("the vhost's queue limit (%d) is reached", vhost.Limits[catalog.MaxQueues])
	}
	p.count(old != nil)
	return nil
}

// binding counts a missing end as unsupported: it may have been skipped, and rabbitmqctl's export leaves some out.
func (p *plan) binding(d *schema.Binding) error {
	vhost, vhostErr := p.enter(fmt.Sprintf("binding from '%s' to %s", d.Source, d.DestinationType), d.Destination, &d.Vhost)
	arguments, err := BindingArguments(d)
	if err := cmp.Or(vhostErr, err, CheckLength("the routing key", d.Key)); err != nil {
		return err
	}
	binding := plannedBinding{Binding: &catalog.Binding{Vhost: d.Vhost, Source: d.Source, Key: d.Key, Arguments: arguments}}
	var found bool
	switch queue := vhost.Queue(d.Destination); d.DestinationType {
	case "queue":
		if topology.ByImport.Reserved(d.Destination) {
			return errReservedEnd
		} else if binding.queue, found = d.Destination, queue != nil; found {
			binding.Queue = queue.ID
		}
	case "exchange":
		binding.Exchange, found = d.Destination, vhost.Exchange(d.Destination) != nil
	default:
		return errors.New(`destination_type must be "queue" or "exchange"`)
	}
	switch source := vhost.Exchange(d.Source); {
	case d.Source == "" && binding.queue == d.Key && found:
	case d.Source == "":
		return errors.New("the default exchange takes no bindings")
	case source == nil:
		return missingExchange(d.Source)
	case !found && d.DestinationType == "exchange":
		return missingExchange(d.Destination)
	case !found:
		return Unsupported("there is no such queue")
	default:
		if err := topology.CheckBinding(binding.Binding, source); err != nil {
			return declared(err, "")
		}
		p.count(vhost.Binding(binding.Binding) != nil)
		p.bindings = append(p.bindings, binding)
	}
	return nil
}

func missingExchange(name string) error {
	if strings.HasPrefix(name, rabbitMQsOwn) {
		return Unsupported(fmt.Sprintf("Warren has no exchange '%s'", name))
	} else if strings.HasPrefix(name, topology.ReservedPrefix) {
		return errReservedEnd
	}
	return Unsupported(fmt.Sprintf("there is no exchange '%s'; if it is internal, rabbitmqctl has left it out, so export through the HTTP API", name))
}
