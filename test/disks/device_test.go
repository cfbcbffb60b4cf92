//go:build faults

package disks_test

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/warrenmq/warren/test/harness"
)

// A device shows one node a directory through FUSE, and lets the test stall or fail its syncs and reads.
// The test itself must stay out of the mount, as it could end up waiting for itself.
type device struct {
	t *testing.T
	// backing is where the node's files really are.
	backing string
	onSync  atomic.Pointer[func(name string) syscall.Errno]
	// onRead may fail a read of some bytes of a file, and onStatfs change what the device says of its size.
	onRead   atomic.Pointer[func(name string, offset, end int64) syscall.Errno]
	onStatfs atomic.Pointer[func(*fuse.StatfsOut)]
}

// directoryName is what onSync is given for any directory.
const directoryName = "directory"

func newDevice(t *testing.T, node *harness.Node) *device {
	t.Helper()
	d := &device{t: t, backing: t.TempDir()}
	d.mend()
	root := &deviceNode{&fs.LoopbackNode{RootData: &fs.LoopbackRoot{Path: d.backing}}, d}
	node.DataDirectory = t.TempDir()
	options := &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true}}
	server, err := fuse.NewServer(deviceSystem{fs.NewNodeFS(root, options), d}, node.DataDirectory, &options.MountOptions)
	harness.Check(t, err)
	go server.Serve()
	harness.Check(t, server.WaitMount())
	path := node.DataDirectory
	t.Cleanup(func() { harness.Check(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
	return d
}

func (d *device) mend() { d.onSync.Store(new(func(string) syscall.Errno { return 0 })) }

// failOnce fails the next sync of a file that matches. Later ones succeed, as they do on Linux, with the data gone.
func (d *device) failOnce(pattern string, errno syscall.Errno) {
	var failed atomic.Bool
	d.onSync.Store(new(func(name string) syscall.Errno {
		if matches, _ := filepath.Match(pattern, name); matches && !failed.Swap(true) {
			return errno
		}
		return 0
	}))
}

// stall holds the syncs of the files that match, until resume.
func (d *device) stall(pattern string) (resume func()) {
	resumed := make(chan struct{})
	d.onSync.Store(new(func(name string) syscall.Errno {
		if matches, _ := filepath.Match(pattern, name); matches {
			<-resumed
		}
		return 0
	}))
	resume = sync.OnceFunc(func() { close(resumed) })
	d.t.Cleanup(resume)
	return resume
}

type deviceNode struct {
	*fs.LoopbackNode
	device *device
}

func (n *deviceNode) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &deviceNode{child.(*fs.LoopbackNode), n.device}
}

// Fsync passes nothing on: no power is cut here.
func (n *deviceNode) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	name, _ := n.Parent()
	return (*n.device.onSync.Load())(name)
}

// Open keeps the kernel from reading the backing file by itself.
func (n *deviceNode) Open(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	file, fuseFlags, errno := n.LoopbackNode.Open(ctx, flags)
	if errno != 0 || n.device.onRead.Load() == nil {
		return file, fuseFlags, errno
	}
	return deviceFile{file.(*fs.LoopbackFile), n}, fuseFlags | fuse.FOPEN_DIRECT_IO, 0
}

func (n *deviceNode) Statfs(ctx context.Context, out *fuse.StatfsOut) syscall.Errno {
	errno := n.LoopbackNode.Statfs(ctx, out)
	if change := n.device.onStatfs.Load(); change != nil {
		(*change)(out)
	}
	return errno
}

type deviceFile struct {
	*fs.LoopbackFile
	node *deviceNode
}

func (f deviceFile) PassthroughFd() (int, bool) { return 0, false }

func (f deviceFile) Read(ctx context.Context, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	name, _ := f.node.Parent()
	if errno := (*f.node.device.onRead.Load())(name, offset, offset+int64(len(into))); errno != 0 {
		return nil, errno
	}
	return f.LoopbackFile.Read(ctx, into, offset)
}

type deviceSystem struct {
	fuse.RawFileSystem
	device *device
}

func (s deviceSystem) FsyncDir(<-chan struct{}, *fuse.FsyncIn) fuse.Status {
	return fuse.Status((*s.device.onSync.Load())(directoryName))
}
