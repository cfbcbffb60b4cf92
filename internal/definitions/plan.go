package definitions

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/auth"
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

	// leavesToStart says that the same file would do more at a start, so it must not count as imported.
	leavesToStart bool
	// oldLimits are the vhosts' from before the import.
	oldLimits map[string]catalog.Limits

	// subject names the element at hand, which is of list.
	subject, list                       string
	faults, unsupported, kept, replaced []string
	counts                              []management.ImportCount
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
	if p.Vhost != "" {
		file = p.forOneVhost(file)
	}
	p.oldLimits = map[string]catalog.Limits{}
	for _, vhost := range p.trial.Vhosts() {
		p.oldLimits[vhost.Name] = vhost.Limits
	}
	for _, key := range file.keys {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.key == key && (!s.clusterWide || p.Vhost == "") }) {
			p.subject = fmt.Sprintf("the list %q", key)
			p.note(file.lists[key][0], Unsupported("this import takes no such list"))
		}
	}
	for _, s := range sections {
		p.list = s.key
		for _, e := range file.lists[s.key] {
			if p.subject = fmt.Sprintf("an element of %q", s.key); !s.clusterWide || p.Vhost == "" {
				p.note(e, s.read(p, e.json))
			}
		}
	}
	p.keepRanks()
	p.commands = append(p.commands, p.limits...)
}

// passedOver is an item that an import lists and leaves out, without being told to.
type passedOver string

func (o passedOver) Error() string { return string(o) }

func (p *plan) note(e element, err error) {
	list := &p.faults
	if _, lacking := errors.AsType[Unsupported](err); lacking {
		list = &p.unsupported
	} else if _, passed := errors.AsType[passedOver](err); passed {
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
	if old := p.trial.Vhost(d.Name); old == nil {
		p.count(false)
	} else {
		record.Protected = record.Protected || old.Protected
		p.count(true, append(limitChanges(p.oldLimits[d.Name], d.Limits), change("description", old.Description, record.Description), change("tags", old.Tags, record.Tags),
			change("default queue type", old.DefaultQueueType, record.DefaultQueueType), change("protection", old.Protected, record.Protected))...)
	}
	p.try(p.trial.Conditional(catalog.Command{PutVhost: record}))
	return cmp.Or(p.limit("", d.Name, d.Limits), err)
}

func (p *plan) user(d *management.User) error {
	p.subject = fmt.Sprintf("user '%s'", d.Name)
	old := p.trial.User(d.Name)
	// A new hash of the same password would end the user's logins.
	if old != nil && d.Password != "" && d.Hash == "" && (old.Password.Algorithm == p.Hashing || d.Password == auth.Guest) && old.Password.Matches(d.Password) {
		stored := User(old)
		d.Password, d.Hash, d.Algorithm = "", stored.Hash, stored.Algorithm
	}
	user, err := ReadUser(d, p.Hashing)
	switch {
	case err != nil:
		return err
	case old == nil:
		p.count(false)
	case old.Is(catalog.Protected) && !p.AtStart && !old.Equal(user):
		p.leavesToStart = true
		return passedOver("it has the tag protected, and is kept; only --definitions can change it")
	default:
		p.count(true, append(limitChanges(old.Limits, d.Limits), secretChange("the password", old.SamePassword(user)), change("tags", old.Tags, user.Tags))...)
	}
	p.try(catalog.Command{PutUser: user})
	return p.limit(d.Name, "", d.Limits)
}

func (p *plan) permit(command catalog.Command) error {
	if p.try(command) != catalog.Done {
		return errors.New("neither the file nor the cluster has that user")
	}
	return nil
}

func (p *plan) permission(d *management.Permission) error {
	vhost, vhostErr := p.enter("permission of user", d.User, &d.Vhost)
	now, err := ReadPermission(d)
	if err := cmp.Or(vhostErr, err); err != nil {
		return err
	} else if old := vhost.Permission(d.User); old == nil {
		p.count(false)
	} else {
		p.count(true, change("configure", old.Configure.String(), *d.Configure), change("write", old.Write.String(), *d.Write), change("read", old.Read.String(), *d.Read))
	}
	return p.permit(catalog.Command{Permit: now})
}

func (p *plan) topicPermission(d *management.TopicPermission) error {
	vhost, vhostErr := p.enter("topic permission of user", d.User, &d.Vhost)
	now, err := ReadTopicPermission(d)
	if err := cmp.Or(vhostErr, err); err != nil {
		return err
	} else if old := vhost.Topics(d.User)[now.Exchange]; old == nil {
		p.count(false)
	} else {
		p.count(true, change("write on '"+now.Exchange+"'", old.Write, now.Write), change("read on '"+now.Exchange+"'", old.Read, now.Read))
	}
	return p.permit(catalog.Command{PermitTopic: now})
}

// globalParameter leaves the cluster its own id and history.
func (p *plan) globalParameter(d *management.Parameter) error {
	p.subject = fmt.Sprintf("global parameter '%s'", d.Name)
	parameter, err := ReadGlobalParameter(d)
	if err == nil && d.Name != catalog.ClusterIDParameter && !IsHistory(d.Name) {
		old := p.trial.Parameter(d.Name)
		p.count(old != nil, secretChange("the value", old != nil && sameJSON(old.Value, d.Value)))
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
		old := p.oldLimits[d.Vhost]
		p.count(len(old) > 0, fieldChanges(Limits(old), asIntegers(fields))...)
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
		p.putPolicy(policy)
	}
	return cmp.Or(err, lacking)
}

func (p *plan) putPolicy(policy *catalog.Policy) {
	if old := p.trial.Vhost(policy.Vhost).Policy(policy.PolicyName); old == nil {
		p.count(false)
	} else {
		p.count(true, append(fieldChanges(old.Definition.Map(), policy.Definition.Map()), change("pattern", old.Pattern.String(), policy.Pattern.String()),
			change("apply-to", old.ApplyTo, policy.ApplyTo), change("priority", old.Priority, policy.Priority))...)
	}
	p.try(catalog.Command{PutPolicy: policy})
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
			p.list, p.subject = "policies", fmt.Sprintf("policy '%s' in vhost '%s'", emptied.Name, emptied.Vhost)
			p.putPolicy(emptied)
			p.kept = append(p.kept, fmt.Sprintf("policy '%s' in vhost '%s' stays, with only the idle key %s, so that no policy of lower priority takes its place", emptied.Name, emptied.Vhost, idleKey))
		}
	}
}
