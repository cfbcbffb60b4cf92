package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
)

// Survivor is what a stopped node knows of its cluster. Of several, the one with the highest Term, and then Index, knows the most.
type Survivor struct {
	Name   string   `json:"name"`
	Term   uint64   `json:"term"`
	Index  uint64   `json:"index"`
	Queues int      `json:"queues"`
	Others []string `json:"other_nodes"`
}

// Recover makes the stopped node of a data directory the only voter of its cluster, unless it is only to look.
func Recover(path string, dryRun bool) (survivor Survivor, err error) {
	if _, err := os.Stat(filepath.Join(path, identityFile)); err != nil {
		return survivor, fmt.Errorf("%s is not a node's data directory: %w", path, err)
	}
	directory, err := openDataDirectory(path, "")
	if err != nil {
		return survivor, err
	}
	defer func() { err = errors.Join(err, directory.Close()) }()
	if directory.Cluster == 0 {
		return survivor, fmt.Errorf("node '%s' never joined a cluster", directory.Name)
	} else if err := directory.checkCatalog(); err != nil {
		return survivor, err
	}
	disk, err := consensus.OpenBolt(directory.Path(catalogFile))
	if err != nil {
		return survivor, err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	state, term, err := consensus.Replay(disk)
	if err != nil {
		return survivor, err
	}
	if self := state.Member(directory.Node); self == nil || self.Health == catalog.Removed {
		return survivor, fmt.Errorf("node '%s' is no member of its cluster any more; recover another", directory.Name)
	}
	survivor = Survivor{Name: directory.Name, Term: term, Index: uint64(state.Index()), Queues: len(state.Queues()), Others: []string{}}
	for _, member := range state.Members() {
		if member.ID != directory.Node && member.Health != catalog.Removed {
			survivor.Others = append(survivor.Others, member.Name)
		}
	}
	if dryRun {
		return survivor, nil
	}
	return survivor, consensus.Recover(disk, directory.Node)
}
