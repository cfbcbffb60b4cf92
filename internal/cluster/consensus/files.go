package consensus

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// The catalog is kept twice, so that damage to one file costs nothing. Each write to the mirror follows the log's sync, and is not waited for.
const (
	LogFile    = "catalog.log"
	MirrorFile = "catalog.mirror"
	// NewFile becomes one of them once it is whole.
	NewFile = "catalog.new"
)

// minRoom is what a file has for batches beside its first. Its space is taken ahead, so a full disk stops no append.
const minRoom = 1 << 20

// pageSize is the unit in which a device fails to read.
const pageSize = 4 << 10

// usualBatch is room for a round of small commands.
const usualBatch = 16 << 10

// Files is a Disk of two files that are only appended to, with one sync for each Save. A snapshot, or the end of the room, replaces them.
type Files struct {
	directory   disk.Directory
	log, mirror disk.File
	header      fileHeader
	end         int64
	// sequence numbers the last batch, across files.
	sequence uint64
	// tail is the stored state without its snapshot, so that the next snapshot need not read the files.
	tail Record
	// Damage is what the last Load found wrong, whether or not it cost anything.
	Damage []error
}

// NewFiles reads and writes nothing yet.
func NewFiles(directory disk.Directory) *Files { return &Files{directory: directory} }

// Open replaces the files with fresh ones, which syncs what they had and mends either from the other.
// If they must exist, their absence is damage.
func (f *Files) Open(mustExist bool) error {
	var state Record
	if mustExist {
		var err error
		if state, err = f.Load(); err != nil {
			return err
		}
	}
	return f.rewrite(state)
}

// Close closes the files.
func (f *Files) Close() error {
	if f.log == nil {
		return nil
	}
	return errors.Join(f.log.Close(), f.mirror.Close())
}

// Load implements Disk. It changes no file.
func (f *Files) Load() (Record, error) {
	var best reading
	var contents [][]byte
	certain := false
	f.Damage = nil
	for _, name := range []string{LogFile, MirrorFile} {
		data, unread := f.read(name)
		if errors.Is(unread, fs.ErrNotExist) {
			unread = nil
		} else if unread != nil && !disk.Unreadable(unread) {
			return Record{}, unread
		}
		r, err := readFile(data, unread)
		if err != nil {
			return Record{}, fmt.Errorf("%s: %w", f.directory.Path(name), err)
		}
		if r.damage != nil {
			f.Damage = append(f.Damage, fmt.Errorf("%s is damaged: %w", f.directory.Path(name), r.damage))
		}
		if r.sequence > best.sequence || best.header == nil {
			best, certain = r, false
		}
		certain, contents = certain || r.complete && r.sequence == best.sequence, append(contents, data)
	}
	if len(f.Damage) > 0 && best.header != nil {
		// Each file may have what the other lacks, and the log may show that the mirror is behind.
		joint := reading{header: best.header}
		sealed := joint.readBatches(contents...)
		best, certain = joint, joint.damage == nil && (sealed || certain && joint.sequence == best.sequence)
	}
	best.state.Partial = best.state.Partial || !certain
	f.sequence = max(f.sequence, best.sequence)
	f.remember(best.state)
	return best.state, nil
}

func (f *Files) remember(state Record) {
	f.tail = Record{HardState: state.HardState, Entries: slices.Clone(state.Entries), Partial: state.Partial}
}

// read leaves zeros for the pages that the device cannot read, and returns the rest beside its error.
func (f *Files) read(name string) ([]byte, error) {
	file, err := f.directory.Open(name)
	if err != nil {
		return nil, err
	}
	size, err := file.Size()
	data := make([]byte, size)
	if err == nil && size > 0 {
		_, err = file.ReadAt(data, 0)
	}
	for offset := int64(0); offset < size && disk.Unreadable(err); offset += pageSize {
		page := data[offset:min(offset+pageSize, size)]
		if _, err := file.ReadAt(page, offset); err != nil {
			clear(page)
		}
	}
	return data, errors.Join(err, file.Close())
}

// Save implements Disk.
func (f *Files) Save(changes []Record) error {
	if slices.ContainsFunc(changes, func(change Record) bool { return change.Snapshot != nil }) {
		state := f.tail
		state.Entries = slices.Clone(state.Entries)
		return f.replace(state, changes)
	}
	body := buffer.Get(usualBatch)
	defer buffer.Put(body)
	for i := range changes {
		body = changes[i].append(body)
	}
	if f.end+batchSize(body)+alignment > f.header.Size {
		state, err := f.Load()
		if err == nil && len(f.Damage) == 2 && state.Partial {
			err = errors.Join(f.Damage...)
		}
		if err != nil {
			return err
		}
		return f.replace(state, changes)
	}
	batch := f.header.appendBatch(buffer.Get(int(batchSize(body))+alignment), body, f.end)
	defer buffer.Put(batch)
	if _, err := f.log.WriteAt(batch, f.end); err != nil {
		return err
	}
	if err := disk.Synced(f.log); err != nil {
		return err
	}
	start := f.end
	f.end, f.sequence = f.end+int64(len(batch)), f.sequence+1
	for _, change := range changes {
		f.tail.apply(change)
	}
	sealed := f.header.appendBatch(batch, nil, f.end)
	_, logErr := f.log.WriteAt(sealed[len(batch):], f.end)
	_, mirrorErr := f.mirror.WriteAt(sealed, start)
	return errors.Join(logErr, mirrorErr)
}

func (f *Files) replace(state Record, changes []Record) error {
	for _, change := range changes {
		state.apply(change)
	}
	return f.rewrite(state)
}

func (f *Files) rewrite(state Record) error {
	body := state.pieces()
	end := alignment + batchSize(body...)
	// The next snapshot is due when the log is as long as this one. The rest is for what comes while that is encoded.
	header := fileHeader{Magic: fileMagic, Version: formatVersion, Salt: rand.Uint64(), Sequence: f.sequence, Size: 2*end + end/2&^(alignment-1) + minRoom}
	content := append([][]byte{header.appendBatchHeader(header.encode(), alignment, body...)}, body...)
	padding := end
	for _, piece := range content {
		padding -= int64(len(piece))
	}
	content = append(content, make([]byte, padding), header.appendBatch(nil, nil, end))
	// Syncing space that has never been written costs a second trip to the device.
	log, err := f.install(LogFile, append(content, make([]byte, minRoom)), header.Size)
	if err != nil {
		return err
	}
	f.sequence++
	mirror, err := f.install(MirrorFile, content, header.Size)
	if err == nil {
		err = errors.Join(disk.Synced(f.directory), f.Close())
	}
	if err != nil {
		f.header.Size = 0 // the open files have lost their names, so the next Save must replace them too
		return errors.Join(err, log.Close())
	}
	f.log, f.mirror, f.header, f.end = log, mirror, header, end
	f.remember(state)
	return nil
}

func (f *Files) install(name string, content [][]byte, size int64) (disk.File, error) {
	file, err := f.directory.Create(NewFile)
	if err != nil {
		return nil, err
	}
	err = file.Resize(size)
	if err == nil {
		err = writeInSteps(file, content)
	}
	if err == nil {
		err = f.directory.Rename(NewFile, name)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), f.directory.Remove(NewFile))
	}
	return file, nil
}

// writeInSteps syncs as it goes. The journal shares the device, and its syncs would wait behind one long flush.
func writeInSteps(file disk.File, content [][]byte) error {
	const step = 2 << 20
	var written, synced int64
	for _, piece := range content {
		for part := range slices.Chunk(piece, step) {
			if written-synced >= step {
				if err := disk.Synced(file); err != nil {
					return err
				}
				synced = written
			}
			if _, err := file.WriteAt(part, written); err != nil {
				return err
			}
			written += int64(len(part))
		}
	}
	return disk.Synced(file)
}
