package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/store"
)

func checkIsDataDirectory(path string) error {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(path, name))
		return err == nil
	}
	if _, err := os.Stat(filepath.Join(path, identityFile)); err != nil && !slices.ContainsFunc([]string{spareIdentityFile, consensus.LogFile, consensus.MirrorFile}, exists) {
		return fmt.Errorf("%s is not a node's data directory: %w", path, err)
	}
	return nil
}

// openMember opens the data directory of a stopped node that has been in a cluster. It makes nothing.
func openMember(path string) (*dataDirectory, error) {
	if err := checkIsDataDirectory(path); err != nil {
		return nil, err
	}
	directory, err := openDataDirectory(path, "")
	if err == nil && directory.Cluster == 0 {
		return nil, errors.Join(fmt.Errorf("node '%s' never joined a cluster", directory.Name), directory.Close())
	}
	return directory, err
}

// Outlook is what the next start does about damage.
type Outlook uint8

const (
	// Mends means that the node starts, and mends what it can.
	Mends Outlook = iota
	// NeedsPeers means that it serves only once other nodes have given it the catalog.
	NeedsPeers
	// Refuses means that it does not start.
	Refuses
)

// Checked is what a stopped node's files hold, and what is wrong with them.
type Checked struct {
	Name     string   `json:"name"`
	Queues   int      `json:"queues"`
	Messages int      `json:"messages"`
	Damage   []string `json:"damage"`
	Outlook  Outlook  `json:"-"`
}

func (c *Checked) note(outlook Outlook, faults ...error) {
	for _, fault := range faults {
		c.Damage = append(c.Damage, fault.Error())
	}
	c.Outlook = max(c.Outlook, outlook)
}

// Check verifies every file of a stopped node, and changes none.
func Check(path string) (checked Checked, err error) {
	directory, err := openMember(path)
	if err != nil {
		return checked, err
	}
	defer func() { err = errors.Join(err, directory.Close()) }()
	directory.ReadOnly = true
	checked = Checked{Name: directory.Name, Damage: []string{}}
	checked.note(Mends, directory.damage...)
	state, err := checked.readCatalog(directory)
	if err != nil {
		return checked, err
	}
	stored, err := checkMessages(directory.Path(messagesDirectory), directory.Salt)
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, os.ErrNotExist) {
		checked.note(Refuses, err)
		return checked, nil
	}
	checked.Queues, checked.Messages = stored.Queues, stored.Messages
	for _, finding := range stored.Findings {
		if queue := state.Queue(finding.Queue); queue != nil {
			finding.Err = fmt.Errorf("%w; it costs this copy of queue '%s' in vhost '%s' %d messages", finding.Err, queue.Name, queue.Vhost, finding.Messages)
		}
		checked.note(Mends, finding.Err)
	}
	return checked, err
}

// readCatalog returns an empty catalog if none can be read.
func (c *Checked) readCatalog(directory *dataDirectory) (*catalog.Catalog, error) {
	files := consensus.NewFiles(directory)
	stored, err := files.Load()
	if err != nil {
		return nil, err
	}
	switch c.note(Mends, files.Damage...); {
	case stored.Partial && directory.Clustered:
		c.note(NeedsPeers, errors.New("part of the catalog may be missing"))
	case catalogGone(stored):
		c.note(Refuses, errNoCatalog)
	}
	if stored.Snapshot != nil {
		state, _, err := consensus.Replay(files)
		if err == nil {
			return state, nil
		}
		c.note(Refuses, err)
	}
	return catalog.New(), nil
}

func checkMessages(path string, salt uint64) (store.Checked, error) {
	if _, err := os.Stat(path); err != nil {
		return store.Checked{}, err
	}
	messages, err := disk.OpenSystem(path)
	if err != nil {
		return store.Checked{}, err
	}
	messages.ReadOnly = true
	checked, err := store.Check(messages, salt)
	return checked, errors.Join(err, messages.Close())
}
