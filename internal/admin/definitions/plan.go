package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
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
	counts                              []schema.ImportCount
}

// A section reads the elements of one list.
type section struct {
	key         string
	clusterWide bool
	read        func(*plan, []byte) error
}

// reading decodes each element over a copy of the defaults.
func reading[T any](defaults T, use func(*plan, *T) error) func(*plan, []byte) error {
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
	{"vhosts", true, reading(schema.Vhost{}, (*plan).vhost)},
	{"users", true, reading(schema.User{}, (*plan).user)},
	{"permissions", true, reading(schema.Permission{}, (*plan).permission)},
	{"topic_permissions", true, reading(schema.TopicPermission{}, (*plan).topicPermission)},
	{"global_parameters", true, reading(schema.Parameter{}, (*plan).globalParameter)},
	{"parameters", false, reading(schema.Parameter{}, (*plan).parameter)},
	{"policies", false, reading(schema.Policy{}, func(p *plan, d *schema.Policy) error { return p.policy(d, false) })},
	{"exchanges", false, reading(schema.Exchange{Durable: true}, (*plan).exchange)},
	{"queues", false, reading(schema.QueueDefinition{Durable: true}, (*plan).queue)},
	{"bindings", false, reading(schema.Binding{}, (*plan).binding)},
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
	tried := command
	tried.Gradual = true // nothing here asks which policy a queue has
	p.trial.Apply(p.trial.Index(), &catalog.Batch{Commands: []catalog.Command{tried}}, func(_ uint64, o catalog.Outcome) { outcome = o })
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
