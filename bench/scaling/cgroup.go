//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A node may run for capQuota in each capPeriod, which is the kernel's default period.
const (
	capPeriod = 100 * time.Millisecond
	capQuota  = capPeriod / 10
)

// cgroup caps the CPU time of one node.
type cgroup struct{ path string }

func newCgroup(name string) (*cgroup, error) {
	mounts, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return nil, err
	}
	root, err := cpuController(string(mounts))
	if err != nil {
		return nil, err
	}
	group := &cgroup{filepath.Join(root, name)}
	if err := os.Mkdir(group.path, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make a cgroup, which needs root: %w", err)
	}
	return group, nil
}

func cpuController(mounts string) (string, error) {
	for line := range strings.Lines(mounts) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[2] == "cgroup" && slices.Contains(strings.Split(fields[3], ","), "cpu") {
			return fields[1], nil
		}
	}
	return "", errors.New("capping the nodes needs the cpu controller of cgroup v1, which is not mounted; cgroup v2 is not supported")
}

// adopt makes the command start inside the group, since Go looks up its cgroup only once.
func (g *cgroup) adopt(command *exec.Cmd) {
	command.Path = "/bin/sh"
	command.Args = append([]string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(g.path, "cgroup.procs")}, command.Args...)
}

// limit sets the time that the group may run in each period. Zero lifts the cap.
func (g *cgroup) limit(quota time.Duration) error {
	microseconds := quota.Microseconds()
	if quota == 0 {
		microseconds = -1
	}
	return errors.Join(g.set("cpu.cfs_period_us", capPeriod.Microseconds()), g.set("cpu.cfs_quota_us", microseconds))
}

func (g *cgroup) set(file string, value int64) error {
	return os.WriteFile(filepath.Join(g.path, file), fmt.Append(nil, value), 0)
}

func (g *cgroup) remove() error { return os.Remove(g.path) }
