//go:build faults && linux

package limits_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

const memoryCap = 512_000_000

// startCapped starts a node on its defaults in a cgroup of its own, where the kernel kills it past memoryCap.
func startCapped(t *testing.T) *harness.Node {
	t.Helper()
	own := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindStringSubmatch(read(t, "/proc/self/cgroup"))
	if own == nil {
		t.Fatal("capping a node needs the memory controller of cgroup v1")
	}
	group, err := os.MkdirTemp(filepath.Join("/sys/fs/cgroup/memory", own[1]), "warren-")
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, os.Remove(group)) })
	harness.Check(t, os.WriteFile(filepath.Join(group, "memory.limit_in_bytes"), fmt.Append(nil, memoryCap), 0))
	harness.Check(t, os.WriteFile(filepath.Join(group, "memory.swappiness"), []byte("0"), 0))

	node := harness.NewNode(t, "n1")
	node.Wrapper = []string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(group, "cgroup.procs")}
	node.Start()
	t.Cleanup(func() {
		if node.Running() {
			t.Log(regexp.MustCompile(`VmHWM:.*`).FindString(read(t, fmt.Sprintf("/proc/%d/status", node.Pid()))))
		}
	})
	return node
}

func read(t *testing.T, path string) string {
	t.Helper()
	contents, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(contents)
}

func TestBudgetComesFromTheCgroup(t *testing.T) {
	node := startCapped(t)
	harness.Equal(t, "memory limit", node.Scrape("/metrics")["rabbitmq_resident_memory_limit_bytes"], 0.6*memoryCap)
}
