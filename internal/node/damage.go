package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/disk"
	"github.com/warrenmq/warren/internal/store"
)

// readCatalog writes nothing. A node in no cluster drops what an interrupted founding left.
func (p *process) readCatalog() (stored consensus.Record, err error) {
	if p.catalogDisk = consensus.NewFiles(p.directory); p.directory.Cluster == 0 {
		return stored, nil
	}
	if stored, err = p.catalogDisk.Load(); err == nil && stored.Partial && stored.Snapshot == nil && p.settings.Cluster == "" {
		err = unusable(errors.Join(append(p.catalogDisk.Damage, errors.New("nothing is left of the catalog, and there is no other node to ask"))...))
	}
	return stored, err
}

// mend rewrites the node's own files from what is intact of them. Where both copies of the
// catalog are damaged, a member gets the rest from the others, and a lone node goes on without it.
func (p *process) mend(stored consensus.Record) error {
	for _, err := range slices.Concat(p.directory.damage, p.catalogDisk.Damage) {
		p.log.Error("a file is damaged, and is written anew from what is intact of it and its mirror", "error", err)
	}
	if len(p.directory.damage) > 0 {
		if err := p.directory.save(); err != nil {
			return err
		}
	}
	p.cleanups = append(p.cleanups, func() { _ = p.catalogDisk.Close() })
	if err := p.catalogDisk.Open(p.directory.Cluster != 0); err != nil || !stored.Partial {
		return err
	}
	state, _, err := consensus.Replay(p.catalogDisk)
	if err != nil || slices.ContainsFunc(state.Members(), func(m *catalog.Member) bool { return m.ID != p.directory.Node && m.Health != catalog.Removed }) ||
		len(p.settings.Join) > 0 {
		p.log.Warn("part of the catalog may be missing; this node has no vote until it has caught up with the others")
		return nil
	}
	p.log.Error("the catalog's last changes are lost; messages of queues that were declared in them are set aside")
	return consensus.Recover(p.catalogDisk, p.directory.Node)
}

// openMember opens the data directory of a stopped node that has been in a cluster. It makes nothing.
func openMember(path string) (*dataDirectory, error) {
	_, first := os.Stat(filepath.Join(path, identityFile))
	if _, second := os.Stat(filepath.Join(path, spareIdentityFile)); first != nil && second != nil {
		return nil, fmt.Errorf("%s is not a node's data directory: %w", path, first)
	}
	directory, err := openDataDirectory(path, "")
	if err == nil && directory.Cluster == 0 {
		return nil, errors.Join(fmt.Errorf("node '%s' never joined a cluster", directory.Name), directory.Close())
	}
	return directory, err
}

// Checked is what a stopped node's files hold, and what is wrong with them.
type Checked struct {
	Name     string   `json:"name"`
	Queues   int      `json:"queues"`
	Messages int      `json:"messages"`
	Damage   []string `json:"damage"`
}

// Check verifies every file of a stopped node, and changes none.
func Check(path string) (checked Checked, err error) {
	directory, err := openMember(path)
	if err != nil {
		return checked, err
	}
	defer func() { err = errors.Join(err, directory.Close()) }()
	directory.ReadOnly = true
	files := consensus.NewFiles(directory)
	if _, err := files.Load(); err != nil {
		return checked, err
	}
	state, _, unreadable := consensus.Replay(files)
	checked = Checked{Name: directory.Name, Damage: []string{}}
	for _, err := range slices.Concat(directory.damage, files.Damage, []error{unreadable}) {
		if err != nil {
			checked.Damage = append(checked.Damage, err.Error())
		}
	}
	stored, err := checkMessages(directory.Path(messagesDirectory), directory.Salt)
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, os.ErrNotExist) {
		stored.Findings, err = append(stored.Findings, store.Finding{Err: err}), nil
	}
	checked.Queues, checked.Messages = stored.Queues, stored.Messages
	for _, finding := range stored.Findings {
		text := finding.Err.Error()
		if state != nil && state.Queue(finding.Queue) != nil {
			queue := state.Queue(finding.Queue)
			text += fmt.Sprintf("; it costs this copy of queue '%s' in vhost '%s' %d messages", queue.Name, queue.Vhost, finding.Messages)
		}
		checked.Damage = append(checked.Damage, text)
	}
	return checked, err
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
