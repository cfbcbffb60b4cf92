//go:build faults

package disks_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

const anyPage = -1

func TestUnreadableIdentityOrCatalogIsMendedFromItsTwin(t *testing.T) {
	t.Parallel()
	for name, pages := range map[string]map[string]int64{
		"the originals":      {"node.json": anyPage, "catalog.log": anyPage},
		"the mirrors":        {"node.mirror": anyPage, "catalog.mirror": anyPage},
		"a page of each one": {"catalog.log": 1, "catalog.mirror": 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, disk, channel := startOnDevice(t)
			const queues = 40 // enough for the catalog to take five pages
			for i := range queues {
				channel.Declare(client.Queue{Name: fmt.Sprint("queue-", i), Durable: true})
			}
			channel.Send("", fmt.Sprint("queue-", queues-1), "kept")
			node.Kill()

			// A file that has been written anew is on other sectors.
			old := map[string]uint64{}
			for file := range pages {
				old[file] = inode(disk, file)
			}
			disk.onRead.Store(new(func(file string, offset, end int64) syscall.Errno {
				if page, bad := pages[file]; bad && inode(disk, file) == old[file] && (page == anyPage || offset < (page+1)<<12 && end > page<<12) {
					return syscall.EIO
				}
				return 0
			}))
			expectCheck(t, node, 1, "…is damaged…input/output error…")
			node.Start()
			for file := range pages {
				node.AwaitLog("level=ERROR", file+" is damaged", "input/output error")
			}
			harness.Equal(t, "word of a loss", strings.Contains(node.Log(), "are lost"), false)
			client.Open(t, node.URL()).ExpectContents(fmt.Sprint("queue-", queues-1), "kept")
			node.Stop()
			expectCheck(t, node, 0, "…intact…")
		})
	}
}

func inode(disk *device, file string) uint64 {
	var stat syscall.Stat_t
	if err := syscall.Stat(filepath.Join(disk.backing, file), &stat); err != nil {
		disk.t.Error(err)
	}
	return stat.Ino
}

// On virtiofs, a block for transfers is 256 of those that are counted.
func TestFreeSpaceIsCountedInFragments(t *testing.T) {
	t.Parallel()
	const free = 100 << 20
	node := harness.NewNode(t, "n1")
	newDevice(t, node).onStatfs.Store(new(func(out *fuse.StatfsOut) { out.Bsize, out.Frsize, out.Bavail = 1<<20, 4<<10, free/(4<<10) }))
	node.Start()
	node.AwaitSamples("/metrics", harness.Samples{"rabbitmq_disk_space_available_bytes": free, "rabbitmq_alarms_free_disk_space_watermark": 1})
}
