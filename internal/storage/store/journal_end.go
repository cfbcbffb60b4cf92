package store

import (
	"errors"

	"github.com/warrenmq/warren/internal/storage/disk"
)

// The end file says how far the journal has been synced, so that a journal which has lost its last batches does not pass
// for one that a crash cut short. It is written after each sync, and left to the system to flush: it is exact after a
// crash of the process, and may be behind after a power cut. It is never ahead.
const endName = "end"

type journalEnd struct {
	file   uint64
	offset int64
}

const journalEndSize = 20

// readJournalEnd returns zero if the file does not tell.
func readJournalEnd(options *Options) journalEnd {
	data := make([]byte, journalEndSize)
	err := withFile(options.Directory.Open, endName, func(file disk.File) error {
		_, err := file.ReadAt(data, 0)
		return err
	})
	if err != nil || order.Uint32(data[16:]) != checksum(data[:16], options.Salt) {
		return journalEnd{}
	}
	return journalEnd{order.Uint64(data), int64(order.Uint64(data[8:]))}
}

// openEnd replaces what an earlier run has said. On a full disk the journal goes on without the file.
func (f *journalFiles) openEnd() (err error) {
	if f.end, err = f.directory.Open(endName); err != nil {
		f.end, err = f.directory.Create(endName)
	}
	if err != nil {
		if f.end = nil; disk.Full(err) {
			return nil
		}
		return err
	}
	return errors.Join(f.noteEnd(), disk.Synced(f.end))
}

func (f *journalFiles) noteEnd() error {
	if f.end == nil {
		return nil
	}
	data := order.AppendUint64(order.AppendUint64(f.endData[:0], f.header.Number), uint64(f.synced))
	if _, err := f.end.WriteAt(order.AppendUint32(data, checksum(data, f.header.Salt)), 0); !disk.Full(err) {
		return err
	}
	return nil
}
