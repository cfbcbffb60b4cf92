// Package definitions turns the catalog's records into RabbitMQ's documents and
// back: one at a time for the HTTP API, and as a whole file for export and import.
package definitions

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// The components of the parameters that Warren has.
const (
	OperatorPolicies = "operator_policy"
	VhostLimits      = "vhost-limits"
)

// Each converts a list, and never returns nil.
func Each[From, To any](records []From, convert func(From) To) []To {
	converted := make([]To, len(records))
	for i, record := range records {
		converted[i] = convert(record)
	}
	return converted
}

// Limits describes a user's or a vhost's limits.
func Limits(limits catalog.Limits) schema.Fields {
	fields := schema.Fields{}
	for limit, value := range limits {
		fields[string(limit)] = value
	}
	return fields
}

// User describes a user.
func User(user *catalog.User) schema.User {
	return schema.User{
		Name: user.Name, Hash: base64.StdEncoding.EncodeToString(user.Password.Hash), Algorithm: string(cmp.Or(user.Password.Algorithm, auth.SHA256)),
		Tags: Each(user.Tags, func(tag catalog.Tag) string { return string(tag) }), Limits: Limits(user.Limits),
	}
}

// Vhost describes a vhost, without its limits.
func Vhost(record *catalog.VhostRecord) schema.Vhost {
	metadata := schema.VhostMetadata{
		Description: record.Description, Tags: append(schema.Tags{}, record.Tags...),
		DefaultQueueType: string(record.DefaultQueueType), Protected: schema.Flag(record.Protected),
	}
	return schema.Vhost{Name: record.Name, VhostMetadata: metadata, Metadata: metadata}
}

// Permission describes a permission.
func Permission(p *catalog.Permission) schema.Permission {
	return schema.Permission{User: p.User, Vhost: p.Vhost, Configure: new(p.Configure.String()), Write: new(p.Write.String()), Read: new(p.Read.String())}
}

// TopicPermission describes a topic permission.
func TopicPermission(p *catalog.TopicPermission) schema.TopicPermission {
	return schema.TopicPermission{User: p.User, Vhost: p.Vhost, Exchange: &p.Exchange, Write: &p.Write, Read: &p.Read}
}

// Policy describes a policy.
func Policy(p *catalog.Policy) schema.Policy {
	return schema.Policy{
		Vhost: p.Vhost, Name: p.Name, Pattern: new(p.Pattern.String()), ApplyTo: string(p.ApplyTo),
		Definition: p.Definition.Map(), Priority: schema.Number(p.Priority),
	}
}

// Parameters gives a vhost's limits and operator policies as parameters.
func Parameters(vhost *catalog.Vhost) (all []schema.Parameter) {
	add := func(component, name string, value any) {
		encoded, _ := json.Marshal(value) // it came from JSON
		all = append(all, schema.Parameter{Vhost: vhost.Name, Component: component, Name: name, Value: encoded})
	}
	if len(vhost.Limits) > 0 {
		add(VhostLimits, "limits", vhost.Limits)
	}
	for _, policy := range Each(vhost.Policies(true), Policy) {
		name := policy.Name
		policy.Vhost, policy.Name = "", ""
		add(OperatorPolicies, name, policy)
	}
	return all
}

// Arguments are a queue's, with its type, as RabbitMQ gives them.
func Arguments(queue *catalog.Queue) map[string]any {
	arguments := describeTable(queue.Arguments)
	arguments[catalog.ArgumentType] = string(queue.Type())
	return arguments
}

// Exchange describes an exchange.
func Exchange(e *catalog.Exchange) schema.Exchange {
	return schema.Exchange{
		Name: e.Name, Vhost: e.Vhost, Type: string(e.Type), Durable: schema.Flag(e.Durable),
		AutoDelete: schema.Flag(e.AutoDelete), Internal: schema.Flag(e.Internal), Arguments: describeTable(e.Arguments),
	}
}

// Binding describes a binding. The queue is nil for one to an exchange.
func Binding(b *catalog.Binding, queue *catalog.Queue) schema.Binding {
	binding := schema.Binding{Source: b.Source, Vhost: b.Vhost, Destination: b.Exchange, DestinationType: "exchange", Key: b.Key, Arguments: describeTable(b.Arguments)}
	if queue != nil {
		binding.Destination, binding.DestinationType = queue.Name, "queue"
	}
	return binding
}

// Export describes the whole cluster or, if one is named, a vhost that exists. It leaves out what
// belongs to a connection, and what a broker makes by itself.
func Export(c *catalog.Catalog, only string) *schema.Definitions {
	d := &schema.Definitions{
		RabbitVersion: version.RabbitMQ, RabbitMQVersion: version.RabbitMQ, ProductName: "Warren", ProductVersion: version.Warren,
		Parameters: []schema.Parameter{}, Policies: []schema.Policy{}, Queues: []schema.QueueDefinition{},
		Exchanges: []schema.Exchange{}, Bindings: []schema.Binding{},
	}
	if only != "" {
		d.Format, d.Vhost = "single_virtual_host", only
		exportVhost(d, c, c.Vhost(only), "")
		return d
	}
	d.Format, d.Cluster, d.Users, d.GlobalParameters = "cluster", c.ClusterName(), Each(c.Users(), User), GlobalParameters(c)
	d.Vhosts, d.Permissions, d.TopicPermissions = []schema.Vhost{}, []schema.Permission{}, []schema.TopicPermission{}
	for _, vhost := range c.Vhosts() {
		d.Vhosts, d.Permissions = append(d.Vhosts, Vhost(vhost.VhostRecord)), append(d.Permissions, Each(vhost.Permissions(), Permission)...)
		d.TopicPermissions = append(d.TopicPermissions, Each(vhost.TopicPermissions(), TopicPermission)...)
		exportVhost(d, c, vhost, vhost.Name)
	}
	return d
}

// exportVhost labels each item with a name, which is empty where a file has only one vhost.
func exportVhost(d *schema.Definitions, c *catalog.Catalog, vhost *catalog.Vhost, label string) {
	for _, parameter := range Parameters(vhost) {
		parameter.Vhost = label
		d.Parameters = append(d.Parameters, parameter)
	}
	for _, policy := range Each(vhost.Policies(false), Policy) {
		policy.Vhost = label
		d.Policies = append(d.Policies, policy)
	}
	exported := func(queue *catalog.Queue) bool { return queue == nil || !queue.IsExclusive() && !queue.Internal() }
	for _, queue := range slices.SortedFunc(slices.Values(vhost.Queues()), func(a, b *catalog.Queue) int { return cmp.Compare(a.Name, b.Name) }) {
		if exported(queue) {
			d.Queues = append(d.Queues, schema.QueueDefinition{
				Name: queue.Name, Vhost: label, Durable: schema.Flag(queue.Durable), AutoDelete: schema.Flag(queue.AutoDelete), Arguments: Arguments(queue),
				Exact: exactArguments(queue.Arguments.Without(catalog.ArgumentType), false),
			})
		}
	}
	for _, record := range vhost.Exchanges() {
		exchange := Exchange(record)
		if exchange.Vhost, exchange.Exact = label, exactArguments(record.Arguments, false); !strings.HasPrefix(exchange.Name, topology.ReservedPrefix) {
			d.Exchanges = append(d.Exchanges, exchange)
		}
		for _, record := range vhost.BindingsFrom(exchange.Name) {
			if binding := Binding(record, c.Queue(record.Queue)); exported(c.Queue(record.Queue)) {
				binding.Vhost, binding.Exact = label, exactArguments(record.Arguments, true)
				d.Bindings = append(d.Bindings, binding)
			}
		}
	}
}
