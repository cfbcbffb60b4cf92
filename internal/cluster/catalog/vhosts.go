package catalog

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// DefaultVhost is the vhost that a cluster starts with, unless it is told otherwise.
const DefaultVhost = "/"

// Predeclared are the exchanges that every vhost starts with, beside the default one.
var Predeclared = map[string]ExchangeType{"amq.direct": Direct, "amq.fanout": Fanout, "amq.topic": Topic, "amq.headers": Headers, "amq.match": Headers}

// VhostRecord is a vhost's own settings.
type VhostRecord struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	// DefaultQueueType is empty for that of the node which a queue is declared through.
	DefaultQueueType QueueType `json:"default_queue_type,omitempty"`
	// Protected vhosts cannot be deleted.
	Protected bool   `json:"protected,omitempty"`
	Limits    Limits `json:"limits,omitempty"`
	// Created tells a vhost from an earlier one of the same name.
	Created Index `json:"created,omitempty"`
	// Sweep is nil while every queue has the policies that match it.
	Sweep *Sweep `json:"sweep,omitempty"`
}

// Vhost is a namespace of exchanges and queues. Unlike its records, it changes with the catalog.
type Vhost struct {
	*VhostRecord
	exchanges   map[string]*Exchange
	queues      map[string]*Queue
	from        map[string]bindingsFrom
	to          map[destination]bindingsTo
	permissions map[string]*Permission
	topics      map[string]map[string]*TopicPermission
	// policies are in the order in which they are tried.
	policies []*Policy
	// declared counts the queues that are not Internal.
	declared int
	// unswept has the ids that the sweep has yet to reach, in order, or is nil until its next step.
	unswept []ident.Queue
}

func newVhost(record *VhostRecord) *Vhost {
	return &Vhost{
		VhostRecord: record, exchanges: map[string]*Exchange{}, queues: map[string]*Queue{}, from: map[string]bindingsFrom{},
		to: map[destination]bindingsTo{}, permissions: map[string]*Permission{}, topics: map[string]map[string]*TopicPermission{},
	}
}

// Vhost returns a vhost, or nil. It is valid until the catalog changes.
func (c *Catalog) Vhost(name string) *Vhost { return c.vhosts[name] }

// Vhosts lists the vhosts by name.
func (c *Catalog) Vhosts() []*Vhost { return byKey(c.vhosts) }

// Exchange returns an exchange, or nil.
func (v *Vhost) Exchange(name string) *Exchange { return v.exchanges[name] }

// Exchanges lists the exchanges by name, without the default one.
func (v *Vhost) Exchanges() []*Exchange { return byKey(v.exchanges) }

// ExchangeCount leaves out the default one.
func (v *Vhost) ExchangeCount() int { return len(v.exchanges) }

// Queue returns a queue, or nil.
func (v *Vhost) Queue(name string) *Queue { return v.queues[name] }

// Queues lists the queues in no order, without those behind direct reply-to.
func (v *Vhost) Queues() []*Queue {
	return slices.DeleteFunc(slices.Collect(maps.Values(v.queues)), (*Queue).IsReply)
}

// Policy returns a policy, or nil.
func (v *Vhost) Policy(name PolicyName) *Policy {
	if i := slices.IndexFunc(v.policies, func(p *Policy) bool { return p.PolicyName == name }); i >= 0 {
		return v.policies[i]
	}
	return nil
}

// Declared is the number of queues that count towards MaxQueues.
func (v *Vhost) Declared() int { return v.declared }

// putVhost keeps the limits of a vhost that exists.
func (c *Catalog) putVhost(record VhostRecord) {
	if vhost := c.vhosts[record.Name]; vhost != nil {
		record.Created, record.Limits, record.Sweep = vhost.Created, vhost.Limits, vhost.Sweep
		vhost.VhostRecord = &record
		return
	}
	record.Created, record.Sweep, c.vhosts[record.Name] = c.index, nil, newVhost(&record)
	for name, kind := range Predeclared {
		c.declareExchange(Exchange{Vhost: record.Name, Name: name, Type: kind, Durable: true})
	}
}

func (c *Catalog) deleteVhost(name string) Outcome {
	vhost := c.vhosts[name]
	if vhost == nil {
		return Done
	}
	if vhost.Protected {
		return InUse
	}
	for _, exchange := range vhost.Exchanges() {
		c.deleteExchange(&DeleteExchange{Vhost: name, Name: exchange.Name})
	}
	for _, queue := range byKey(vhost.queues) {
		c.removeQueue(queue, true)
	}
	delete(c.vhosts, name)
	delete(c.sweeping, vhost)
	c.changes.Access = true
	return Done
}

// Parameter is a global parameter. A command without a Value deletes it.
type Parameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value,omitempty"`
}

// The parameters that a cluster starts with.
const (
	ClusterNameParameter = "cluster_name"
	ClusterIDParameter   = "internal_cluster_id"
)

// TextParameter makes a parameter whose value is a string.
func TextParameter(name, text string) *Parameter {
	value, _ := json.Marshal(text) // any string can be written
	return &Parameter{name, value}
}

// Parameter returns a global parameter, or nil.
func (c *Catalog) Parameter(name string) *Parameter { return c.parameters[name] }

// Parameters lists the global parameters by name.
func (c *Catalog) Parameters() []*Parameter { return byKey(c.parameters) }

// ClusterName is the name that the cluster was given, or else its id.
func (c *Catalog) ClusterName() (name string) {
	for _, key := range []string{ClusterNameParameter, ClusterIDParameter} {
		if parameter := c.parameters[key]; parameter != nil && json.Unmarshal(parameter.Value, &name) == nil {
			break
		}
	}
	return name
}

func (c *Catalog) setParameter(parameter *Parameter) {
	if c.parameters[parameter.Name] = parameter; parameter.Value == nil {
		delete(c.parameters, parameter.Name)
	}
}
