package node

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/warrenmq/warren/internal/disk"
	"github.com/warrenmq/warren/internal/ident"
)

// What a data directory holds.
const (
	identityFile      = "node.json"
	newIdentityFile   = "node.json.new"
	catalogFile       = "catalog.db"
	messagesDirectory = "messages"

	directoryFormat = 1
)

// identity says whose a data directory is. Cluster is 0 until the node has founded or joined one.
type identity struct {
	Format  int           `json:"format"`
	Name    string        `json:"name"`
	Node    ident.Node    `json:"node,string"`
	Cluster ident.Cluster `json:"cluster,string"`
	Salt    uint64        `json:"salt,string"`
	Witness bool          `json:"witness,omitempty"`
}

// dataDirectory is a locked data directory.
type dataDirectory struct {
	*disk.System
	identity
}

// randomID is never 0, nor one of the ids at the top that Raft reserves.
func randomID() uint64 {
	var bytes [8]byte
	_, _ = rand.Read(bytes[:]) // it never fails
	return binary.LittleEndian.Uint64(bytes[:])>>1 + 1
}

func openDataDirectory(path, name string) (*dataDirectory, error) {
	system, err := disk.OpenSystem(path)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w; choose another --data-dir", err)
	}
	d := &dataDirectory{System: system}
	if err = system.Lock(); errors.Is(err, disk.ErrLocked) {
		err = fmt.Errorf("the data directory %s is in use by another process; stop that one, or choose another --data-dir", path)
	} else if err == nil {
		err = d.identify(path, name)
	}
	if err != nil {
		return nil, errors.Join(err, system.Close())
	}
	return d, nil
}

func (d *dataDirectory) identify(path, name string) error {
	names, err := d.List()
	if err != nil {
		return fmt.Errorf("cannot use the data directory: %w; choose another --data-dir", err)
	}
	if !slices.Contains(names, identityFile) {
		if slices.ContainsFunc(names, func(name string) bool { return name != "lost+found" && name != newIdentityFile }) {
			return fmt.Errorf("%s is not empty and has no %s, so it is not Warren's; choose an empty --data-dir", path, identityFile)
		}
		host, _ := os.Hostname() // without one, the last choice serves
		d.identity = identity{Format: directoryFormat, Name: cmp.Or(name, host, "warren"), Node: ident.Node(randomID()), Salt: randomID()}
		return d.save()
	}
	data, err := os.ReadFile(d.Path(identityFile))
	if err == nil {
		err = json.Unmarshal(data, &d.identity)
	}
	switch {
	case d.Format > directoryFormat:
		return fmt.Errorf("%s has format version %d, and this Warren reads version %d; run a newer Warren", path, d.Format, directoryFormat)
	case err != nil || d.Format == 0 || d.Node == 0 || d.Name == "":
		return fmt.Errorf("cannot read %s: %w; restore it, or choose another --data-dir", d.Path(identityFile), cmp.Or(err, errors.New("a field is missing")))
	case name != "" && name != d.Name && d.Cluster == 0:
		d.Name = name
		return d.save()
	case name != "" && name != d.Name:
		return fmt.Errorf("the data directory %s belongs to node '%s', not '%s'; use --name %s, or choose another --data-dir", path, d.Name, name, d.Name)
	}
	return nil
}

// save replaces the identity file in one step.
func (d *dataDirectory) save() error {
	data, err := json.MarshalIndent(d.identity, "", "  ")
	if err != nil {
		return err
	}
	file, err := d.Create(newIdentityFile)
	if err != nil {
		return fmt.Errorf("cannot write to the data directory: %w; correct its permissions, or choose another --data-dir", err)
	}
	_, err = file.WriteAt(append(data, '\n'), 0)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return errors.Join(d.Rename(newIdentityFile, identityFile), d.Sync())
}

// checkWitness keeps a member to the part that it joined in.
func (d *dataDirectory) checkWitness(witness bool) error {
	switch {
	case d.Cluster == 0 || d.Witness == witness:
		d.Witness = witness
		return nil
	case witness:
		return fmt.Errorf("node '%s' holds queues, and cannot become a witness; leave out --witness, or choose an empty --data-dir", d.Name)
	default:
		return fmt.Errorf("node '%s' is a witness; add --witness, or choose an empty --data-dir", d.Name)
	}
}

// checkCatalog refuses a member whose Raft state is gone, since it might vote
// twice. A node in no cluster drops what an interrupted founding left.
func (d *dataDirectory) checkCatalog() error {
	if d.Cluster == 0 {
		if err := d.Remove(catalogFile); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	info, err := os.Stat(d.Path(catalogFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return fmt.Errorf("%s is missing or empty", d.Path(catalogFile))
	}
	return err
}
