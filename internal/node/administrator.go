package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// Whoever can write to a data directory can leave a user there, which the node then makes an administrator. That goes through
// Raft like any change, so it works the same on a lone node and in a cluster, and needs no restart.
const (
	administratorFile = "administrator.json"
	// administratorInterval is how often a running node looks for that file.
	administratorInterval = 2 * time.Second
	administratorPatience = 30 * time.Second
)

// RecoverAdministrator leaves a user for the node of a data directory. If that node is running, it waits until the user is made.
func RecoverAdministrator(ctx context.Context, path string, user *catalog.User) (made bool, err error) {
	if err := checkIsDataDirectory(path); err != nil {
		return false, err
	}
	directory, err := disk.OpenSystem(path)
	if err != nil {
		return false, err
	}
	running := errors.Is(directory.Lock(), disk.ErrLocked)
	if err := errors.Join(leaveAdministrator(directory, user), directory.Close()); err != nil {
		return false, fmt.Errorf("cannot write to the data directory: %w; run this as the node's own user, or as root", err)
	}
	for deadline := time.After(administratorPatience); running; {
		if _, err := os.Stat(filepath.Join(path, administratorFile)); errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
		select {
		case <-time.After(administratorInterval / 20):
			continue
		case <-deadline:
		case <-ctx.Done():
		}
		return false, fmt.Errorf("the node has not made the change yet, and will once it serves and reaches a majority of the voters; to call it off, delete %s",
			filepath.Join(path, administratorFile))
	}
	return false, nil
}

func leaveAdministrator(directory *disk.System, user *catalog.User) error {
	const unfinished = administratorFile + ".new"
	info, err := os.Stat(directory.Path("."))
	if err != nil {
		return err
	}
	// The node's user may have put a link there, which root must not follow.
	if err := directory.Remove(unfinished); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(directory.Path(unfinished), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if owner := info.Sys().(*syscall.Stat_t); os.Geteuid() == 0 {
		err = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	if err := errors.Join(err, json.NewEncoder(file).Encode(user), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, directory.Remove(unfinished))
	}
	return errors.Join(directory.Rename(unfinished, administratorFile), directory.Sync())
}

// watchForAdministrator looks once before it returns, and then for as long as the node runs.
func (p *process) watchForAdministrator(ctx context.Context) {
	var complaint string
	look := func(ctx context.Context) {
		if err := p.makeAdministrator(ctx); err != nil && ctx.Err() == nil && err.Error() != complaint {
			complaint = err.Error()
			p.log.Error("cannot recover an administrator; trying again", "error", err)
		}
	}
	look(ctx)
	onEach(ctx, p, time.Tick(administratorInterval), look)
}

func (p *process) makeAdministrator(ctx context.Context) error {
	path := p.directory.Path(administratorFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var left catalog.User
	if json.Unmarshal(data, &left) != nil || left.Name == "" || len(left.Password.Hash) == 0 || left.Password.Validate() != nil {
		return fmt.Errorf("%s is damaged; delete it, or run 'warren admin recover' again", path)
	}
	user := &catalog.User{Name: left.Name, Password: left.Password}
	if err := p.reporter.Read(func(c *catalog.Catalog) {
		if known := c.User(user.Name); known != nil {
			user.Tags = slices.Clone(known.Tags)
		}
	}); err != nil {
		return err
	}
	if !user.Is(catalog.Administrator) {
		user.Tags = append(user.Tags, catalog.Administrator)
	}
	if _, err := p.operator.Propose(ctx, catalog.Command{PutUser: user}); err != nil {
		return err
	}
	p.log.Warn("a user has been given a new password and the administrator tag, through the data directory", "user", user.Name)
	// A request that has come meanwhile is left for the next look.
	if now, err := os.ReadFile(path); err != nil || !slices.Equal(now, data) {
		return nil //nolint:nilerr // that look meets the same error
	}
	return errors.Join(p.directory.Remove(administratorFile), p.directory.Sync())
}
