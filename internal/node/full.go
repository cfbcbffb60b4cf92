package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/store"
)

// reserveFile holds the space that each start needs to write the catalog anew.
const reserveFile = "reserve"

var errStoppedFull = errors.New("the disk is full, so the last acks are not recorded; nothing confirmed is lost")

// catalogRoom is enough for a new catalog file, which has room for twice what the old one holds.
func (d *dataDirectory) catalogRoom() int64 {
	room := int64(1 << 20)
	if info, err := os.Stat(d.Path(consensus.LogFile)); err == nil {
		room += 2 * info.Size()
	}
	return room
}

// withReserve gives up the reserve while the node's own files are written, and takes back as much of it as it can.
func (d *dataDirectory) withReserve(write func() error) error {
	err := d.Remove(reserveFile)
	had := err == nil
	if !had && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	free, err := d.Free()
	// A new one must leave room for the catalog's next snapshot.
	if err != nil || free == 0 || !had && free < 2*d.catalogRoom() {
		return err
	}
	file, err := d.Create(reserveFile)
	if err == nil {
		err = errors.Join(disk.Reserve(file, min(d.catalogRoom(), free)), file.Close())
	}
	if disk.Full(err) {
		return nil
	}
	return err
}

// explainFull says how much room a start needs, if it failed for lack of that.
func (p *process) explainFull(err error) error {
	if !disk.Full(err) {
		return err
	}
	needed := store.DefaultSizes.JournalFile + 3<<20
	if p.directory != nil {
		needed = max(needed, store.DefaultSizes.JournalFile+p.directory.catalogRoom())
	}
	return fmt.Errorf("the disk of %s is full; free %d MiB there, and start the node again: %w", p.settings.DataDirectory, needed>>20+1, err)
}
