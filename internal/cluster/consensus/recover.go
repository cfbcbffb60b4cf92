package consensus

import (
	"errors"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Replay returns the catalog as a stopped node last knew it, and the term of its last entry. Entries that were
// not known to be committed count too, since they may have been.
func Replay(disk Disk) (*catalog.Catalog, uint64, error) {
	stored, err := disk.Load()
	if err != nil {
		return nil, 0, err
	}
	c, term := catalog.New(), stored.Snapshot.GetMetadata().GetTerm()
	if len(stored.Snapshot.GetData()) == 0 {
		return nil, 0, errors.New("this node never received the catalog")
	}
	state, err := catalog.Decode[catalog.Snapshot](stored.Snapshot.GetData())
	if err != nil {
		return nil, 0, err
	}
	c.Restore(state)
	for _, entry := range stored.Entries {
		batch, err := decodeEntry(entry)
		if err != nil {
			return nil, 0, err
		}
		term = entry.GetTerm()
		c.Apply(catalog.Index(entry.GetIndex()), batch, func(uint64, catalog.Outcome) {})
	}
	return c, term, nil
}

// Recover makes a stopped node its cluster's only voter. Its term and its log are then
// so far ahead that any other survivor follows it, and takes its catalog whole.
func Recover(disk Disk, survivor ident.Node) error {
	c, term, err := Replay(disk)
	if err != nil {
		return err
	}
	return found(disk, survivor, c.Recover(survivor), term+catalog.RecoveryGap)
}
