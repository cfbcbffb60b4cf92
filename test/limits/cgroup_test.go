//go:build faults && linux

package limits_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/warrenmq/warren/test/cgroup"
	"github.com/warrenmq/warren/test/harness"
)

const memoryCap = 512_000_000

// startCapped starts a node on its defaults in a cgroup of its own, where the kernel kills it past memoryCap.
func startCapped(t *testing.T, environment ...string) *harness.Node {
	t.Helper()
	group, err := cgroup.New(cgroup.Memory, "warren-")
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, group.Remove()) })
	harness.Check(t, group.LimitMemory(memoryCap))

	node := harness.NewNode(t, "n1")
	node.Wrapper, node.Environment = group.Wrapper(), environment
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
