//go:build faults && linux

package limits_test

import (
	"errors"
	"os/exec"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/cgroup"
	"github.com/warrenmq/warren/test/harness"
)

// The scaling benchmark rests on this cap. A busy machine only makes the share smaller.
func TestAProcessKeepsToItsShareOfACore(t *testing.T) {
	t.Parallel()
	group, err := cgroup.New(cgroup.CPU, "warren-")
	harness.Check(t, err)
	defer func() { harness.Check(t, errors.Join(group.LimitCPU(0, 0), group.Remove())) }()
	harness.Check(t, group.LimitCPU(10*time.Millisecond, 100*time.Millisecond))
	wrapper := group.Wrapper()
	busy, began := exec.Command(wrapper[0], append(wrapper[1:], "/bin/sh", "-c", "ulimit -t 1; while :; do :; done")...), time.Now()
	_ = busy.Run() // the kernel ends it after a second of CPU time
	if used := busy.ProcessState.UserTime() + busy.ProcessState.SystemTime(); used < time.Second/2 || used > time.Since(began)/5 {
		t.Errorf("it ran for %v of %v", used, time.Since(began))
	}
}
