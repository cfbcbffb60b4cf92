package definitions

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// maxListed bounds the faults that one refusal names.
const maxListed = 100

// Cluster is a node's way to the catalog, from outside its loop.
type Cluster interface {
	Read(func(*catalog.Catalog)) error
	Propose(context.Context, ...catalog.Command) ([]catalog.Outcome, error)
}

// Options say how to import.
type Options struct {
	Defaults topology.Defaults
	Hashing  auth.Algorithm
	// Vhost, unless empty, is where everything goes.
	Vhost           string
	SkipUnsupported bool
	// AtStart files come from whoever runs the node. They may change a protected user, and leave no administrator.
	AtStart bool
	// Seen, unless nil, is the catalog by which the file was judged to be new.
	Seen *catalog.Catalog
}

// ErrOvertaken says that the cluster has imported a file since Options.Seen, so that this import has changed nothing.
var ErrOvertaken = errors.New("the file has been imported meanwhile")

// Refusal is a file that has changed nothing.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Copy returns a catalog that the caller may keep and change.
func Copy(cluster Cluster) (*catalog.Catalog, error) {
	var snapshot *catalog.Snapshot
	if err := cluster.Read(func(c *catalog.Catalog) { snapshot = c.Snapshot() }); err != nil {
		return nil, err
	}
	private := catalog.New()
	private.Restore(snapshot)
	return private, nil
}

// Import checks a whole file, and then adds it to what there is.
// After an error other than a Refusal some of the file may be in, and importing it again completes it.
func Import(ctx context.Context, cluster Cluster, file *File, options Options) (*schema.Imported, error) {
	trial, err := Copy(cluster)
	if err != nil {
		return nil, err
	}
	p := &plan{Options: options, trial: trial}
	administered := trial.HasAdministrator("")
	if p.read(file); administered && !trial.HasAdministrator("") && !options.AtStart {
		p.faults = append(p.faults, catalog.ErrLastAdministrator.Error())
	}
	switch {
	case len(p.faults) > 0:
		return nil, Refusal("nothing was imported: " + list(p.faults))
	case len(p.unsupported) > 0 && !options.SkipUnsupported:
		return nil, Refusal("nothing was imported, since Warren cannot honour these items (--skip-unsupported, or ?skip_unsupported=true, leaves them out): " + list(p.unsupported))
	}
	// Hashing the passwords can take so long that a node with the same file already serves, and operators have made changes.
	overtaken := false
	if err := cluster.Read(func(c *catalog.Catalog) {
		overtaken = options.Seen != nil && importedAt(c, file.digest) != importedAt(options.Seen, file.digest)
	}); err != nil {
		return nil, err
	} else if overtaken {
		return nil, ErrOvertaken
	}
	if err := propose(ctx, cluster, p.commands); err != nil {
		return nil, err
	}
	binds := make([]catalog.Command, 0, len(p.bindings)) // so that the iteration allocates nothing
	err = cluster.Read(func(c *catalog.Catalog) {
		for _, binding := range p.bindings {
			binding.Queue = 0 // that was its id in the trial
			if vhost := c.Vhost(binding.Vhost); vhost != nil && vhost.Queue(binding.queue) != nil {
				binding.Queue = vhost.Queue(binding.queue).ID
			}
			binds = append(binds, catalog.Command{Bind: binding.Binding})
		}
	})
	if err == nil {
		err = propose(ctx, cluster, binds)
	}
	// Last, so that an import which fails is not taken for done.
	if err == nil && options.Vhost == "" && file.digest != "" && !p.leavesToStart {
		err = propose(ctx, cluster, imported(trial, file))
	}
	if err != nil {
		return nil, err
	}
	return &schema.Imported{
		Counts: append([]schema.ImportCount{}, p.counts...), Replaced: append([]string{}, p.replaced...), Skipped: append(append([]string{}, p.unsupported...), p.kept...),
	}, nil
}

// propose lets a declare be outdated, which another client has made meanwhile.
func propose(ctx context.Context, cluster Cluster, commands []catalog.Command) error {
	outcomes, err := cluster.Propose(ctx, commands...)
	for i, outcome := range outcomes {
		switch declares := commands[i].DeclareQueue != nil || commands[i].DeclareExchange != nil; {
		case outcome == catalog.Done, outcome == catalog.Outdated && declares:
		case outcome == catalog.NoRoom:
			err = errors.New("no running node can hold queues")
		default:
			err = errors.New("something that the file needs was changed meanwhile")
		}
	}
	if err != nil {
		return fmt.Errorf("the import is incomplete, so repeat it: %w", err)
	}
	return nil
}

func list(items []string) string {
	if len(items) > maxListed {
		items = append(items[:maxListed:maxListed], fmt.Sprintf("and %d more", len(items)-maxListed))
	}
	return strings.Join(items, "\n")
}
