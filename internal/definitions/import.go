package definitions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/auth"
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/topology"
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
}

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

// Import checks a whole file, and then adds it to what there is. It returns what it left out.
// After an error other than a Refusal some of the file may be in, and importing it again completes it.
func Import(ctx context.Context, cluster Cluster, file *File, options Options) (skipped []string, err error) {
	p := &plan{Options: options}
	if p.trial, err = Copy(cluster); err != nil {
		return nil, err
	}
	p.read(file)
	switch {
	case len(p.faults) > 0:
		return nil, Refusal("nothing was imported: " + list(p.faults))
	case len(p.unsupported) > 0 && !options.SkipUnsupported:
		return nil, Refusal("nothing was imported, since Warren cannot honour these items (--skip-unsupported, or ?skip_unsupported=true, leaves them out): " + list(p.unsupported))
	}
	if err := propose(ctx, cluster, p.commands); err != nil {
		return nil, err
	}
	var binds []catalog.Command
	err = cluster.Read(func(c *catalog.Catalog) {
		for _, binding := range p.bindings {
			if vhost := c.Vhost(binding.Vhost); vhost != nil && vhost.Queue(binding.queue) != nil {
				binding.Queue = vhost.Queue(binding.queue).ID
			}
			binds = append(binds, catalog.Command{Bind: binding.Binding})
		}
	})
	if err == nil {
		err = propose(ctx, cluster, binds)
	}
	return slices.Concat(p.unsupported, p.kept), err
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
