package broker

import (
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// QueueDetails are what the catalog says of a queue.
type QueueDetails struct {
	Durable, AutoDelete, Exclusive bool
	// Type is "classic", "quorum" or "stream".
	Type      string
	Arguments field.Table
	// Owner and Copies are names of nodes.
	Owner  string
	Copies []string
}

// Details is for a queue that a request has just found. If it has gone since, they are zero.
func (c *Client) Details(queue string) (details QueueDetails) {
	record := c.rights.vhost.Queue(queue)
	if record == nil {
		return details
	}
	details = QueueDetails{record.Durable, record.AutoDelete, record.IsExclusive(), string(record.Type()), record.Arguments, c.shard.Catalog.Name(record.Owner), nil}
	for _, node := range record.Copies {
		details.Copies = append(details.Copies, c.shard.Catalog.Name(node))
	}
	return details
}

// ListBindings returns the arguments of each binding that is like this one but for those. It needs some right on the destination.
type ListBindings Bind

func (r ListBindings) attempt(c *call, answer func([]field.Table) error) error {
	vhost, onDestination := c.rights.vhost, c.rights.onQueue
	var queue ident.Queue
	var exchange string
	if r.ToExchange {
		exchange, onDestination = r.Destination, c.rights.onExchange
	} else if record := vhost.Queue(r.Destination); record != nil {
		queue = record.ID
	}
	if err := anyRight(onDestination, r.Destination); err != nil {
		return err
	}
	var bindings []*catalog.Binding
	if queue != 0 || exchange != "" {
		bindings = vhost.BindingsTo(queue, exchange)
	}
	const stepsPerBinding = 10
	c.shard.Router.Charge(stepsPerBinding * len(bindings))
	var found []field.Table
	for _, binding := range bindings {
		if binding.Source == r.Source && binding.Key == r.Key {
			found = append(found, binding.Arguments)
		}
	}
	return answer(found)
}
