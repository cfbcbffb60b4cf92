package devcluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const recordName = "dev.json"

// A directory holds a data directory and a log for each node, and the record.
type directory struct {
	path   string
	record record
}

// record is what a later run needs to bring the same cluster back.
type record struct {
	Secret string `json:"secret"`
	// Nodes is the highest number that has joined, and ClusterBase is where
	// the members look for each other. Both are zero until one has.
	Nodes       int `json:"nodes"`
	ClusterBase int `json:"cluster_base"`
}

func openDirectory(path string, clusterBase int) (*directory, error) {
	d := &directory{path: path}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("%w; choose another --data-dir", err)
	}
	file := filepath.Join(path, recordName)
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		// WARREN_DATA_DIR may well name the directory of a real node.
		if entries, _ := os.ReadDir(path); slices.ContainsFunc(entries, isForeign) {
			return nil, fmt.Errorf("%s holds files that 'warren dev' did not make; set --data-dir or WARREN_DATA_DIR to an empty or new directory", path)
		}
		d.record.Secret = rand.Text() + rand.Text()
		return d, d.save()
	}
	if err == nil {
		err = json.Unmarshal(content, &d.record)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; choose another --data-dir", file, err)
	}
	if d.record.Nodes > 0 && d.record.ClusterBase != clusterBase {
		return nil, fmt.Errorf("the nodes in %s know each other by other ports; pass --cluster-base %d, or choose another --data-dir",
			path, d.record.ClusterBase)
	}
	return d, nil
}

func isForeign(entry fs.DirEntry) bool {
	return entry.Name() != "lost+found" && entry.Name() != recordName+".new"
}

// noteMember makes later runs start this node, since a majority may need it.
func (d *directory) noteMember(number, clusterBase int) error {
	if number <= d.record.Nodes {
		return nil
	}
	d.record.Nodes, d.record.ClusterBase = number, clusterBase
	return d.save()
}

func (d *directory) save() error {
	file := filepath.Join(d.path, recordName)
	content, err := json.Marshal(d.record)
	if err == nil {
		err = os.WriteFile(file+".new", content, 0o600)
	}
	if err == nil {
		err = os.Rename(file+".new", file)
	}
	if err != nil {
		return fmt.Errorf("%w; choose a --data-dir that can be written", err)
	}
	return nil
}
