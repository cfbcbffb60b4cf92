package disk

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

// sectorSize is the unit in which a crash keeps or loses unsynced writes. It is
// far below a real sector, so that small tests meet torn writes.
const sectorSize = 64

// Memory is a Directory for tests. It knows what has been synced, and so what
// a power cut could leave.
type Memory struct {
	// BeforeChange, if set, is called ahead of every write, sync and change of
	// a name. Its error fails the operation.
	BeforeChange func(operation, name string) error
	// BeforeRead, if set, is called ahead of every read. Its error fails the read.
	BeforeRead func(name string, offset, end int64) error
	// Capacity is the size of the disk, for Free.
	Capacity int64

	lock    sync.Mutex
	files   map[string]*memoryFile
	synced  map[string]*memoryFile
	changes []nameChange
}

type nameChange struct {
	from, to string
	file     *memoryFile
}

func (c nameChange) apply(files map[string]*memoryFile) {
	if files[c.from] == c.file {
		delete(files, c.from)
	}
	if c.to != "" {
		files[c.to] = c.file
	}
}

// NewMemory makes an empty directory.
func NewMemory() *Memory {
	return &Memory{Capacity: 1 << 40, files: map[string]*memoryFile{}, synced: map[string]*memoryFile{}}
}

// PowerCut returns a directory that a power cut might leave: all that was
// synced, and a random choice of the other sectors and changes of names.
func (m *Memory) PowerCut(random *rand.Rand) *Memory {
	m.lock.Lock()
	defer m.lock.Unlock()
	share := []float64{0, 0.5, 0.9, 1}[random.IntN(4)]
	survives := func() bool { return random.Float64() < share }
	files := maps.Clone(m.synced)
	for _, change := range m.changes {
		if survives() {
			change.apply(files)
		}
	}
	after := NewMemory()
	after.Capacity = m.Capacity
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, size := files[name], len(files[name].synced)
		if survives() {
			size = len(file.data)
		}
		data := make([]byte, size)
		copy(data, file.synced)
		for at := 0; at < min(size, len(file.data)); at += sectorSize {
			if survives() {
				copy(data[at:], file.data[at:min(at+sectorSize, len(file.data))])
			}
		}
		after.files[name] = &memoryFile{directory: after, name: name, data: data, synced: slices.Clone(data)}
	}
	after.synced = maps.Clone(after.files)
	return after
}

// change runs an operation under the lock, unless BeforeChange refuses it.
func (m *Memory) change(operation, name string, run func() error) error {
	if m.BeforeChange != nil {
		if err := m.BeforeChange(operation, name); err != nil {
			return err
		}
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	return run()
}

func (m *Memory) rename(change nameChange) error {
	if change.file == nil {
		return &fs.PathError{Op: "rename", Path: change.from, Err: fs.ErrNotExist}
	}
	change.file.name = change.to
	change.apply(m.files)
	m.changes = append(m.changes, change)
	return nil
}

func (m *Memory) Create(name string) (File, error) {
	file := &memoryFile{directory: m}
	return file, m.change("create", name, func() error { return m.rename(nameChange{to: name, file: file}) })
}

func (m *Memory) Rename(from, to string) error {
	return m.change("rename", from, func() error { return m.rename(nameChange{from, to, m.files[from]}) })
}

func (m *Memory) Remove(name string) error {
	return m.change("remove", name, func() error { return m.rename(nameChange{name, "", m.files[name]}) })
}

func (m *Memory) Sync() error {
	return m.change("sync", ".", func() error {
		m.synced, m.changes = maps.Clone(m.files), nil
		return nil
	})
}

func (m *Memory) Open(name string) (File, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if file := m.files[name]; file != nil {
		return file, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (m *Memory) List() ([]string, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	return slices.Sorted(maps.Keys(m.files)), nil
}

// Keeps reports whether some bytes are sure to survive a power cut.
func (m *Memory) Keeps(data []byte) bool {
	m.lock.Lock()
	defer m.lock.Unlock()
	for _, file := range m.synced {
		if bytes.Contains(file.synced, data) {
			return true
		}
	}
	return false
}

// Used is the total size of the files.
func (m *Memory) Used() int64 {
	m.lock.Lock()
	defer m.lock.Unlock()
	var used int64
	for _, file := range m.files {
		used += int64(len(file.data))
	}
	return used
}

func (m *Memory) Free() (int64, error)    { return max(m.Capacity-m.Used(), 0), nil }
func (m *Memory) Path(name string) string { return name }

type memoryFile struct {
	directory    *Memory
	name         string
	data, synced []byte
}

func (f *memoryFile) ReadAt(into []byte, offset int64) (int, error) {
	if before := f.directory.BeforeRead; before != nil {
		if err := before(f.name, offset, offset+int64(len(into))); err != nil {
			return 0, err
		}
	}
	f.directory.lock.Lock()
	defer f.directory.lock.Unlock()
	n := copy(into, f.data[min(int(offset), len(f.data)):])
	if n < len(into) {
		return n, io.EOF
	}
	return n, nil
}

func (f *memoryFile) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.directory.change("write", f.name, func() error {
		f.resize(max(len(f.data), int(offset)+len(data)))
		n = copy(f.data[offset:], data)
		return nil
	})
	return n, err
}

func (f *memoryFile) resize(size int) {
	f.data = append(f.data[:min(size, len(f.data))], make([]byte, max(size-len(f.data), 0))...)
}

func (f *memoryFile) Resize(size int64) error {
	return f.directory.change("resize", f.name, func() error {
		f.resize(int(size))
		return nil
	})
}

func (f *memoryFile) Sync() error {
	return f.directory.change("sync", f.name, func() error {
		f.synced = append(f.synced[:0], f.data...)
		return nil
	})
}

func (f *memoryFile) Size() (int64, error) {
	f.directory.lock.Lock()
	defer f.directory.lock.Unlock()
	return int64(len(f.data)), nil
}

func (f *memoryFile) Close() error { return nil }
