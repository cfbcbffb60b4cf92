package node

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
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
	directory, err := openMember(path)
	if err != nil {
		return survivor, err
	}
	disk := consensus.NewFiles(directory)
	defer func() { err = errors.Join(err, disk.Close(), directory.Close()) }()
	if stored, err := disk.Load(); err == nil && catalogGone(stored) {
		return survivor, errors.Join(append(disk.Damage, fmt.Errorf("%w; recover another node, or restore the data directory", errNoCatalog))...)
	}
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
	// Damaged files take no change until they have been written anew.
	if err := disk.Open(true); err != nil {
		return survivor, err
	}
	return survivor, consensus.Recover(disk, directory.Node)
}
