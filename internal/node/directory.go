package node

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"os"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// What a data directory holds.
const (
	identityFile    = "node.json"
	newIdentityFile = "node.json.new"
	// spareIdentityFile stands in if the other is damaged.
	spareIdentityFile = "node.mirror"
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
	// Clustered says that the node has run with a cluster port, so it may have peers that a damaged catalog does not list.
	Clustered bool `json:"clustered,omitempty"`
	// Former has the members' addresses from before the cluster was restored at new ones.
	Former peer.Former `json:"former_addresses,omitempty"`
	// Checksum is the CRC-32C of the JSON of the other fields.
	Checksum uint32 `json:"checksum,omitempty"`
}

func (i identity) sum() uint32 {
	i.Checksum = 0
	data, _ := json.Marshal(i) // it holds nothing that JSON cannot
	return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
}

func (i identity) encode() []byte {
	i.Checksum = i.sum()
	data, _ := json.MarshalIndent(i, "", "  ") // it holds nothing that JSON cannot
	return append(data, '\n')
}

// newer tells a later format from a flipped bit in this one's version, by the checksum.
func (i identity) newer() bool {
	known := i
	known.Format = directoryFormat
	return i.Format > directoryFormat && (bits.OnesCount(uint(i.Format^directoryFormat)) > 1 || i.Checksum != known.sum())
}

// readIdentity takes the first file that is intact, and also returns what is wrong with either.
func (d *dataDirectory) readIdentity() (damage []error, err error) {
	for _, name := range []string{identityFile, spareIdentityFile} {
		var read identity
		data, err := os.ReadFile(d.Path(name))
		if err == nil {
			err = json.Unmarshal(data, &read)
		}
		switch {
		case read.newer():
			return nil, fmt.Errorf("%s has format version %d, and this Warren reads version %d; run a newer Warren", d.Path(name), read.Format, directoryFormat)
		case err != nil || !bytes.Equal(data, read.encode()): // JSON alone would forgive some flipped bits
			damage = append(damage, fmt.Errorf("%s is damaged: %w", d.Path(name), cmp.Or(err, errors.New("it fails its checksum"))))
		case d.Node == 0:
			d.identity = read
		case !bytes.Equal(data, d.encode()):
			damage = append(damage, fmt.Errorf("%s is damaged: it differs from %s", d.Path(name), identityFile))
		}
	}
	if d.Node == 0 {
		return damage, fmt.Errorf("%w, and %w; restore either, or choose another --data-dir", damage[0], damage[1])
	}
	return damage, nil
}

// dataDirectory is a locked data directory.
type dataDirectory struct {
	*disk.System
	identity
	// damage is what was wrong with one of the identity files.
	damage []error
}

// randomID is never 0, nor one of the ids at the top that Raft reserves.
func randomID() uint64 {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	return binary.LittleEndian.Uint64(random[:])>>1 + 1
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
	if !slices.Contains(names, identityFile) && !slices.Contains(names, spareIdentityFile) {
		if slices.Contains(names, consensus.LogFile) || slices.Contains(names, consensus.MirrorFile) {
			return unusable(fmt.Errorf("%s has a node's catalog, but both %s and %s are missing", path, identityFile, spareIdentityFile))
		}
		if slices.ContainsFunc(names, func(name string) bool { return name != "lost+found" && name != newIdentityFile }) {
			return fmt.Errorf("%s is not empty and has no %s, so it is not Warren's; choose an empty --data-dir", path, identityFile)
		}
		host, _ := os.Hostname() // without one, the last choice serves
		d.identity = identity{Format: directoryFormat, Name: cmp.Or(name, host, "warren"), Node: ident.Node(randomID()), Salt: randomID()}
		return d.save()
	}
	switch d.damage, err = d.readIdentity(); {
	case err != nil:
		return err
	case name != "" && name != d.Name && d.Cluster == 0:
		d.Name = name
		return d.save()
	case name != "" && name != d.Name:
		return fmt.Errorf("the data directory %s belongs to node '%s', not '%s'; use --name %s, or choose another --data-dir", path, d.Name, name, d.Name)
	}
	return nil
}

// save replaces each identity file in one step.
func (d *dataDirectory) save() error {
	for _, name := range []string{identityFile, spareIdentityFile} {
		file, err := d.Create(newIdentityFile)
		if err != nil {
			return fmt.Errorf("cannot write to the data directory: %w; correct its permissions, or choose another --data-dir", err)
		}
		_, err = file.WriteAt(d.encode(), 0)
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		if err := d.Rename(newIdentityFile, name); err != nil {
			return err
		}
	}
	return d.Sync()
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
