package store

import (
	"errors"

	"github.com/warrenmq/warren/internal/storage/disk"
)

// The reserve is space that is set aside for a disk that fills in spite of the watermark. It then becomes a journal
// file, so that deliveries and acks go on and the node can start. Publishes wait until there is a new one.
const reserveName = "reserve"

// roomForReserve leaves something for the catalog.
func (s *Store) roomForReserve(free int64) bool { return free >= s.options.Reserve+s.options.Reserve/4 }

// findReserve belongs to recovery. It makes the reserve if there is none yet.
func (s *Store) findReserve() error {
	files, size := s.journal.files, s.options.Reserve
	if size == 0 || withFile(files.directory.Open, reserveName, func(file disk.File) error { return disk.Reserve(file, size) }) == nil {
		return nil
	}
	free, err := files.directory.Free()
	if files.reserveSpent.Store(true); err != nil || !s.roomForReserve(free) {
		return err
	}
	return files.makeReserve(size)
}

func (s *Store) renewReserve() {
	if files, size := s.journal.files, s.options.Reserve; files.reserveSpent.Load() && s.roomForReserve(s.diskFree) {
		s.journal.runForMain(func() error { return files.makeReserve(size) }, s.maintenance.Schedule)
	}
}

// needsSpare keeps the spare on a full disk, where another program would take its space, unless that makes room for a reserve.
func (s *Store) needsSpare() bool {
	return s.journal.files.reserveSpent.Load() && !s.roomForReserve(s.diskFree+s.options.JournalFile)
}

// makeReserve leaves nothing behind if the room has gone.
func (f *journalFiles) makeReserve(size int64) error {
	err := withFile(f.directory.Create, reserveName, func(file disk.File) error { return disk.Reserve(file, size) })
	if f.reserveSpent.Store(err != nil); disk.Passing(err) {
		return ignoreMissing(f.directory.Remove(reserveName))
	}
	return err
}

// openOrSpend begins the next file, out of the reserve if it must.
func (f *journalFiles) openOrSpend(header fileHeader) error {
	err := f.open(header)
	if !disk.Full(err) || f.header.Number == header.Number {
		return err
	}
	if renameErr := f.directory.Rename(reserveName, spareName); renameErr != nil {
		return errors.Join(err, ignoreMissing(renameErr))
	}
	f.hasSpare.Store(true)
	f.reserveSpent.Store(true)
	return f.open(header)
}

// overwrite writes to the current file. With copy-on-write even that needs new space, which the reserve then gives.
func (f *journalFiles) overwrite(data []byte, offset int64) error {
	_, err := f.current.WriteAt(data, offset)
	if disk.Full(err) && offset+int64(len(data)) <= f.header.Size && f.directory.Remove(reserveName) == nil {
		f.reserveSpent.Store(true)
	}
	return err
}
