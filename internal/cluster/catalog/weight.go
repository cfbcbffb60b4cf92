package catalog

// A Load is the weight of some commands. A proposer sends no more at once than a node can apply without holding up its clients.
type Load struct{ weight int }

// maxWeight is about the number of records that take 10 ms to change.
const maxWeight = 4096

// declareWeight is that of a new record.
const declareWeight = 12

// Add reports whether a command still fits. The first always does, whatever its weight.
func (l *Load) Add(c *Catalog, command *Command) bool {
	weight := c.weight(command)
	if l.weight > 0 && weight > 0 && l.weight+weight > maxWeight {
		return false
	}
	l.weight += weight
	return true
}

// weight estimates the records that a command changes, or the like in other work.
// It is 0 for those that keep queues running, which all go at once.
func (c *Catalog) weight(command *Command) int {
	const bindWeight, policiesPerWeight, bytesPerWeight = 4, 32, 32
	declaring := func(vhost string, arguments []byte) int {
		weight := declareWeight + len(arguments)/bytesPerWeight
		if v := c.vhosts[vhost]; v != nil {
			weight += len(v.policies) / policiesPerWeight
		}
		return weight
	}
	switch {
	case command.DeclareQueue != nil:
		return declaring(command.DeclareQueue.Vhost, command.DeclareQueue.Arguments) * max(command.DeclareQueue.Partitions, 1)
	case command.DeclareExchange != nil:
		return declaring(command.DeclareExchange.Vhost, command.DeclareExchange.Arguments)
	case command.Bind != nil:
		return bindWeight + len(command.Bind.Arguments)/bytesPerWeight
	case command.Unbind != nil:
		return bindWeight + len(command.Unbind.Arguments)/bytesPerWeight
	case command.DeleteQueue != nil && c.queues[command.DeleteQueue.Queue] != nil:
		queue := c.queues[command.DeleteQueue.Queue]
		return 2*len(c.Parts(queue)) + len(c.vhosts[queue.Vhost].to[destination{queue: queue.ID}])
	case command.DeleteExchange != nil && c.vhosts[command.DeleteExchange.Vhost] != nil:
		v, name := c.vhosts[command.DeleteExchange.Vhost], command.DeleteExchange.Name
		return 1 + len(v.from[name]) + len(v.to[destination{exchange: name}])
	case command.Release != nil:
		return 3 * len(c.exclusive[*command.Release])
	case command.PutPolicy != nil:
		return c.vhosts[command.PutPolicy.Vhost].policyWeight(command.Gradual)
	case command.DeletePolicy != nil:
		return c.vhosts[command.DeletePolicy.Vhost].policyWeight(command.Gradual)
	case command.Rematch != nil:
		return maxWeight
	case command.DeleteVhost != "":
		return c.vhosts[command.DeleteVhost].size()
	default:
		return 0
	}
}

func (v *Vhost) size() int {
	if v == nil {
		return 0
	}
	return len(v.queues) + len(v.exchanges) + len(v.policies)/8
}

func (v *Vhost) policyWeight(gradual bool) int {
	if v != nil && gradual {
		return v.size() - len(v.queues)
	}
	return v.size()
}

// matchWeight is that of trying all policies on one queue, and changing it.
func (v *Vhost) matchWeight() int { return 1 + len(v.policies)/8 }
