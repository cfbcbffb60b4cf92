package definitions

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/management"
	"github.com/warrenmq/warren/internal/topology"
)

// A plan is the commands that a file comes to. Each has been tried on a copy of the catalog.
type plan struct {
	Options
	trial    *catalog.Catalog
	commands []catalog.Command
	// bindings wait for their queues' ids, and limits for the queues that they might refuse.
	bindings []plannedBinding
	limits   []catalog.Command
	// emptied policies had only keys that Warren lacks.
	emptied []*catalog.Policy

	// subject names the element at hand.
	subject                   string
	faults, unsupported, kept []string
}

// A section reads the elements of one list.
type section struct {
	key         string
	clusterWide bool
	read        func(*plan, []byte) error
}

func reading[T any](use func(*plan, *T) error) func(*plan, []byte) error {
	var empty T
	return readingOver(empty, use)
}

func readingOver[T any](defaults T, use func(*plan, *T) error) func(*plan, []byte) error {
	return func(p *plan, data []byte) error {
		document := defaults
		if err := Read(data, &document); err != nil {
			return err
		}
		return use(p, &document)
	}
}

// sections are in the order in which they depend on each other.
var sections = []section{
	{"vhosts", true, reading((*plan).vhost)},
	{"users", true, reading((*plan).user)},
	{"permissions", true, reading((*plan).permission)},
	{"topic_permissions", true, reading((*plan).topicPermission)},
	{"global_parameters", true, reading((*plan).globalParameter)},
	{"parameters", false, reading((*plan).parameter)},
	{"policies", false, reading(func(p *plan, d *management.Policy) error { return p.policy(d, false) })},
	{"exchanges", false, readingOver(management.Exchange{Durable: true}, (*plan).exchange)},
	{"queues", false, readingOver(management.QueueDefinition{Durable: true}, (*plan).queue)},
	{"bindings", false, reading((*plan).binding)},
}

func (p *plan) read(file *File) {
	for _, key := range file.keys {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.key == key && (!s.clusterWide || p.Vhost == "") }) {
			p.subject = fmt.Sprintf("the list %q", key)
			p.note(file.lists[key][0], Unsupported("this import takes no such list"))
		}
	}
	for _, s := range sections {
		for _, e := range file.lists[s.key] {
			if p.subject = fmt.Sprintf("an element of %q", s.key); !s.clusterWide || p.Vhost == "" {
				p.note(e, s.read(p, e.json))
			}
		}
	}
	p.keepRanks()
	p.commands = append(p.commands, p.limits...)
}

func (p *plan) note(e element, err error) {
	list := &p.faults
	if _, lacking := errors.AsType[Unsupported](err); lacking {
		list = &p.unsupported
	} else if _, kept := errors.AsType[keptError](err); kept {
		list = &p.kept
	}
	if err != nil {
		*list = append(*list, fmt.Sprintf("line %d: %s: %v", e.line, p.subject, err))
	}
}

func (p *plan) try(command catalog.Command) (outcome catalog.Outcome) {
	p.trial.Apply(p.trial.Index(), &catalog.Batch{Commands: []catalog.Command{command}}, func(_ uint64, o catalog.Outcome) { outcome = o })
	p.trial.TakeChanges()
	p.commands = append(p.commands, command)
	return outcome
}

// enter names the element, and finds its vhost.
func (p *plan) enter(kind, name string, vhost *string) (*catalog.Vhost, error) {
	*vhost = cmp.Or(p.Vhost, *vhost)
	p.subject = fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, *vhost)
	if found := p.trial.Vhost(*vhost); found != nil {
		return found, nil
	} else if *vhost == "" {
		return nil, errors.New(`"vhost" is missing; one vhost's definitions go to /api/definitions/VHOST`)
	}
	return nil, errors.New("neither the file nor the cluster has that vhost")
}

func (p *plan) limit(user, vhost string, fields management.Fields) error {
	limits, err := readLimits(user, vhost, fields)
	for _, limit := range limits {
		if p.limits = append(p.limits, catalog.Command{SetLimit: limit}); limit.Limit == catalog.MaxQueues {
			p.try(catalog.Command{SetLimit: &catalog.SetLimit{Vhost: vhost, Limit: limit.Limit}})
		}
	}
	return err
}

func (p *plan) vhost(d *management.Vhost) error {
	p.subject = fmt.Sprintf("vhost '%s'", d.Name)
	record, err := ReadVhost(d)
	if record == nil {
		return err
	}
	if old := p.trial.Vhost(d.Name); old != nil && old.Protected {
		record.Protected = true
	}
	p.try(catalog.Command{PutVhost: record})
	return cmp.Or(p.limit("", d.Name, d.Limits), err)
}

func (p *plan) user(d *management.User) error {
	p.subject = fmt.Sprintf("user '%s'", d.Name)
	user, err := ReadUser(d, p.Hashing)
	if err != nil {
		return err
	}
	p.try(catalog.Command{PutUser: user})
	return p.limit(d.Name, "", d.Limits)
}

func (p *plan) permit(command catalog.Command, err error) error {
	if err == nil && p.try(command) != catalog.Done {
		return errors.New("neither the file nor the cluster has that user")
	}
	return err
}

func (p *plan) permission(d *management.Permission) error {
	_, vhostErr := p.enter("permission of user", d.User, &d.Vhost)
	permission, err := ReadPermission(d)
	return p.permit(catalog.Command{Permit: permission}, cmp.Or(vhostErr, err))
}

func (p *plan) topicPermission(d *management.TopicPermission) error {
	_, vhostErr := p.enter("topic permission of user", d.User, &d.Vhost)
	permission, err := ReadTopicPermission(d)
	return p.permit(catalog.Command{PermitTopic: permission}, cmp.Or(vhostErr, err))
}

// globalParameter leaves the cluster its own id.
func (p *plan) globalParameter(d *management.Parameter) error {
	p.subject = fmt.Sprintf("global parameter '%s'", d.Name)
	parameter, err := ReadGlobalParameter(d)
	if err == nil && d.Name != catalog.ClusterIDParameter {
		p.try(catalog.Command{SetParameter: parameter})
	}
	return err
}

func (p *plan) parameter(d *management.Parameter) error {
	if _, err := p.enter(d.Component, d.Name, &d.Vhost); err != nil {
		return err
	}
	if d.Value == nil {
		return errors.New("'value' is missing")
	}
	switch d.Component {
	case VhostLimits:
		var fields management.Fields
		if err := Read(d.Value, &fields); err != nil {
			return err
		}
		for _, limit := range []catalog.Limit{catalog.MaxConnections, catalog.MaxQueues} {
			p.try(catalog.Command{SetLimit: &catalog.SetLimit{Vhost: d.Vhost, Limit: limit}})
		}
		return p.limit("", d.Vhost, fields)
	case OperatorPolicies:
		var policy management.Policy
		if err := Read(d.Value, &policy); err != nil {
			return err
		}
		policy.Vhost, policy.Name = d.Vhost, d.Name
		return p.policy(&policy, true)
	default:
		return Lacking(d.Component)
	}
}

// Lacking explains a component of parameters that Warren does not have.
func Lacking(component string) Unsupported {
	switch {
	case component == "shovel":
		return "Warren has no shovels"
	case strings.HasPrefix(component, "federation"):
		return "Warren has no federation"
	default:
		return Unsupported(fmt.Sprintf("Warren has no parameters of component '%s'", component))
	}
}

// policy keeps what is left of one without the keys that Warren lacks.
func (p *plan) policy(d *management.Policy, operator bool) (lacking error) {
	if _, err := p.enter("policy", d.Name, &d.Vhost); err != nil {
		return err
	}
	var reasons []string
	for _, key := range slices.Sorted(maps.Keys(d.Definition)) {
		if feature := topology.LackingKeys[key]; feature != "" {
			delete(d.Definition, key)
			reasons = append(reasons, fmt.Sprintf("key '%s': Warren has no %s", key, feature))
			lacking = Unsupported(strings.Join(reasons, ", "))
		}
	}
	emptied := lacking != nil && len(d.Definition) == 0
	if emptied {
		d.Definition[idleKey] = json.Number("2")
	}
	policy, err := ReadPolicy(d, operator)
	if err == nil && emptied {
		p.emptied = append(p.emptied, policy)
	} else if err == nil {
		p.try(catalog.Command{PutPolicy: policy})
	}
	return cmp.Or(err, lacking)
}

// idleKey changes nothing. It stands in a policy that must exist, since none may be empty.
const idleKey = "queue-version"

// keepRanks keeps each emptied policy that outranks another, whose TTL or limit would otherwise take over its queues.
func (p *plan) keepRanks() {
	for _, emptied := range p.emptied {
		if emptied.ApplyTo != catalog.ToStreams && emptied.ApplyTo != catalog.ToExchanges && slices.ContainsFunc(p.trial.Vhost(emptied.Vhost).Policies(emptied.Operator), func(other *catalog.Policy) bool {
			// Of the keys for exchanges, none loses a message.
			return other.Priority < emptied.Priority && other.Name != emptied.Name && other.ApplyTo != catalog.ToExchanges
		}) {
			p.try(catalog.Command{PutPolicy: emptied})
			p.kept = append(p.kept, fmt.Sprintf("policy '%s' in vhost '%s' stays, with only the idle key %s, so that no policy of lower priority takes its place", emptied.Name, emptied.Vhost, idleKey))
		}
	}
}
