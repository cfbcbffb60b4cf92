package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/internal/cluster/consensus"
)

var errNoCatalog = errors.New("nothing is left of the catalog")

// catalogGone tells a catalog that damage has taken whole from one that has yet to arrive.
func catalogGone(stored consensus.Record) bool { return stored.Partial && stored.Snapshot == nil }

// readCatalog writes nothing. A node in no cluster drops what an interrupted founding left.
func (p *process) readCatalog() (stored consensus.Record, err error) {
	if p.catalogDisk = consensus.NewFiles(p.directory); p.directory.Cluster == 0 {
		return stored, nil
	}
	if stored, err = p.catalogDisk.Load(); err != nil || !stored.Partial || p.settings.Cluster != "" {
		return stored, err
	}
	refusal := func(reason error) error { return errors.Join(append(p.catalogDisk.Damage, reason)...) }
	switch {
	case p.directory.Clustered:
		err = refusal(fmt.Errorf("part of the catalog may be missing, and this node has run with a cluster port; start it with --cluster to catch up with the others; %s", p.recoveryAdvice(stored)))
	case catalogGone(stored):
		err = unusable(refusal(fmt.Errorf("%w, and there is no other node to ask", errNoCatalog)))
	}
	return stored, err
}

func (p *process) recoveryAdvice(stored consensus.Record) string {
	if catalogGone(stored) {
		return "if they cannot elect a leader, run `warren cluster recover` on one of them; if there are none, restore the data directory"
	}
	return "if no other node is left, run `warren cluster recover` while this one is stopped"
}

// mend rewrites the node's own files from what is intact of them. Where both copies of the catalog are damaged, only a
// node that can never have had a peer goes on without the rest: what is lost may be the very entries that list the others.
func (p *process) mend(stored consensus.Record) error {
	d := p.directory
	for _, err := range slices.Concat(d.damage, p.catalogDisk.Damage) {
		p.log.Error("a file is damaged, and is written anew from what is intact of it and its mirror", "error", err)
	}
	if first := p.settings.Cluster != "" && !d.Clustered; first || len(d.damage) > 0 {
		d.Clustered = d.Clustered || first
		if err := d.save(); err != nil {
			return err
		}
	}
	p.cleanups = append(p.cleanups, func() { _ = p.catalogDisk.Close() })
	if err := p.catalogDisk.Open(d.Cluster != 0); err != nil || !stored.Partial {
		return err
	}
	if d.Clustered {
		p.log.Warn("part of the catalog may be missing; this node has no vote until it has caught up with the others; " + p.recoveryAdvice(stored))
		return nil
	}
	p.log.Error("the catalog's last changes are lost; messages of queues that were declared in them are set aside")
	return consensus.Recover(p.catalogDisk, d.Node)
}
