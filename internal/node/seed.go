package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/node/config"
)

// importPause is how long an import at the start waits before it tries the cluster again.
const importPause = time.Second

type definitionsFile struct {
	path string
	*definitions.File
}

// readDefinitions reads a file, or those of a directory that end in .json.
func readDefinitions(path string) (files []definitionsFile, err error) {
	if path == "" {
		return nil, nil
	}
	paths := []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		paths = definitions.Each(entries, func(entry os.DirEntry) string { return filepath.Join(path, entry.Name()) })
		if paths = slices.DeleteFunc(paths, func(path string) bool { return !isDefinitions(filepath.Base(path)) }); len(paths) == 0 {
			return nil, fmt.Errorf("the definitions directory %s has no .json file", path)
		}
	}
	for _, path := range paths {
		file, err := readDefinitionsFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot import %s: %w", path, err)
		}
		files = append(files, definitionsFile{path, file})
	}
	return files, nil
}

// isDefinitions passes over the files that macOS and Emacs leave beside others.
func isDefinitions(name string) bool {
	return filepath.Ext(name) == ".json" && !strings.HasPrefix(name, "._") && !strings.HasPrefix(name, ".#")
}

func readDefinitionsFile(path string) (*definitions.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, definitions.MaxFileSize+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	} else if len(data) > definitions.MaxFileSize {
		return nil, fmt.Errorf("it is larger than %d bytes", definitions.MaxFileSize)
	}
	return definitions.Parse(data)
}

// importDefinitions waits for the cluster as long as it takes, but not for a better file.
func (p *process) importDefinitions(ctx context.Context) error {
	for len(p.definitions) > 0 {
		err := p.importFiles(ctx)
		if _, refused := errors.AsType[definitions.Refusal](err); refused {
			return err
		} else if err == nil {
			p.definitions = nil
			break
		}
		p.log.Warn("waiting to import definitions", "reason", err.Error())
		select {
		case <-time.After(importPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// importFiles leaves out those that the cluster has imported, since that would undo what operators have changed since.
func (p *process) importFiles(ctx context.Context) error {
	files := definitions.Each(p.definitions, func(file definitionsFile) *definitions.File { return file.File })
	present, err := definitions.Copy(p.operator)
	if err != nil {
		return err
	}
	unchanged := make([]bool, len(files))
	options := p.importOptions()
	if p.settings.SkipUnchangedDefinitions {
		unchanged, options.Seen = definitions.Unchanged(present, p.directory.Node, files), present
	}
	for i, file := range p.definitions {
		// A later file beats an earlier one, even when it is not imported again.
		var later []*definitions.File
		for j := i + 1; j < len(files); j++ {
			if unchanged[j] {
				later = append(later, files[j])
			}
		}
		if unchanged[i] {
			err = p.restoreVanished(ctx, file, present)
		} else if err = p.importFile(ctx, file.path, file.Without(later...), options); errors.Is(err, definitions.ErrOvertaken) {
			p.log.Info("another node has just imported these definitions", "file", file.path)
			continue
		} else {
			options.Seen = nil // the later files must follow this one, whoever else has imported them
		}
		if err != nil {
			return err
		}
	}
	_, err = p.operator.Propose(ctx, definitions.Started(present, p.directory.Node, files)...)
	return err
}

func (p *process) importOptions() definitions.Options {
	return definitions.Options{Defaults: p.core.Broker.Defaults, Hashing: p.hashing(), SkipUnsupported: p.settings.SkipUnsupported, AtStart: true}
}

func (p *process) importFile(ctx context.Context, path string, file *definitions.File, options definitions.Options) error {
	done, err := definitions.Import(ctx, p.operator, file, options)
	if err != nil {
		return fmt.Errorf("cannot import %s: %w", path, err)
	}
	definitions.Log(p.log.With("file", path), done)
	return nil
}

// restoreVanished does not stop the node, since the cluster may have moved on from what the file relies on.
func (p *process) restoreVanished(ctx context.Context, file definitionsFile, present *catalog.Catalog) error {
	p.log.Info("the cluster has imported these definitions before, so they are not imported again", "file", file.path)
	vanished := file.Vanished(present)
	if vanished == nil {
		return nil
	}
	options := p.importOptions()
	options.SkipUnsupported = true
	err := p.importFile(ctx, file.path, vanished, options)
	if _, refused := errors.AsType[definitions.Refusal](err); refused {
		p.log.Warn("the transient queues of the definitions cannot be declared again", "reason", err.Error())
		return nil
	}
	return err
}

func (p *process) hashing() auth.Algorithm { return auth.Algorithms[p.settings.PasswordHashing] }

// checkClusterName only warns. If each start set the name, nodes with different files would take turns at it.
func (p *process) checkClusterName() {
	_ = p.reporter.Read(func(c *catalog.Catalog) { // a node that is stopping needs no warning
		if wanted := p.settings.ClusterName; wanted != "" && wanted != c.ClusterName() {
			p.log.Warn("--cluster-name names only a new cluster; rename this one with 'warren ctl set_cluster_name'", "setting", wanted, "name", c.ClusterName())
		}
	})
}

// seed returns a new cluster's first state.
func (p *process) seed() (*catalog.Snapshot, error) {
	return seed(&p.settings, p.definitions, p.directory.Cluster.String(), catalog.Member{ID: p.directory.Node, Name: p.directory.Name})
}

func seed(s *config.Node, files []definitionsFile, id string, founder catalog.Member) (*catalog.Snapshot, error) {
	commands := []catalog.Command{
		{SetParameter: catalog.TextParameter(catalog.ClusterIDParameter, "warren-cluster-id-"+id)},
		{SetParameter: catalog.TextParameter(catalog.ClusterNameParameter, cmp.Or(s.ClusterName, "warren-"+id))},
	}
	// RabbitMQ makes no default user beside definitions, so a set-up from there may not expect a guest that anyone can reach.
	exposed := s.DefaultPassword == auth.Guest && !slices.Contains(s.LoopbackUsers, s.DefaultUser)
	if !exposed || !slices.ContainsFunc(files, func(file definitionsFile) bool { return file.HasUsers() }) {
		user, userErr := definitions.ReadUser(&schema.User{Name: s.DefaultUser, Password: s.DefaultPassword, Tags: s.DefaultUserTags}, auth.Algorithms[s.PasswordHashing])
		allowed := &s.DefaultPermissions
		permission, err := definitions.ReadPermission(&schema.Permission{
			User: s.DefaultUser, Vhost: s.DefaultVhost, Configure: &allowed.Configure, Write: &allowed.Write, Read: &allowed.Read,
		})
		if err := cmp.Or(s.CheckFirstUser(), userErr, err); err != nil {
			return nil, fmt.Errorf("cannot make the default user: %w", err)
		}
		commands = append(commands, catalog.Command{PutUser: user}, catalog.Command{Permit: permission})
	}
	return catalog.Found(founder, s.DefaultVhost, commands...), nil
}
