// Package cgroup caps the memory or the CPU time of a process, for the fault tests and the benchmarks.
// It needs Linux and root, and takes a controller from cgroup v1 or v2, whichever has it.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Controller is what a group caps.
type Controller string

// The controllers.
const Memory, CPU Controller = "memory", "cpu"

// A Group is a cgroup at the top of its hierarchy. Under v2, a group that has processes can have no children with a controller.
type Group struct {
	path    string
	unified bool
}

// New makes a group whose name begins with a prefix.
func New(controller Controller, prefix string) (*Group, error) {
	mounts, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return nil, err
	}
	g, err := hierarchy(string(mounts), controller)
	if err != nil {
		return nil, err
	}
	if g.unified {
		if err := g.set("cgroup.subtree_control", "+"+string(controller)); err != nil {
			return nil, fmt.Errorf("cannot turn on the %s controller, which needs root and, in a container, the host's cgroup namespace: %w", controller, err)
		}
	}
	if g.path, err = os.MkdirTemp(g.path, prefix); err != nil {
		return nil, fmt.Errorf("cannot make a cgroup, which needs root: %w", err)
	}
	return g, nil
}

// hierarchy finds the top group that has a controller. One that v1 has is not available to v2.
func hierarchy(mounts string, controller Controller) (unified *Group, err error) {
	for line := range strings.Lines(mounts) {
		switch fields := strings.Fields(line); {
		case len(fields) < 4:
		case fields[2] == "cgroup" && slices.Contains(strings.Split(fields[3], ","), string(controller)):
			return &Group{path: fields[1]}, nil
		case fields[2] == "cgroup2":
			unified = &Group{path: fields[1], unified: true}
		}
	}
	if unified == nil {
		return nil, fmt.Errorf("no cgroup with the %s controller is mounted", controller)
	}
	return unified, nil
}

// Wrapper goes before a command, and has it start inside the group. Go looks up its cgroup only once.
func (g *Group) Wrapper() []string {
	return []string{"/bin/sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(g.path, "cgroup.procs")}
}

// LimitMemory has the kernel kill the group's processes past some bytes, and swap none out.
func (g *Group) LimitMemory(bytes int64) error {
	if !g.unified {
		return errors.Join(g.set("memory.limit_in_bytes", bytes), g.set("memory.swappiness", 0))
	}
	if err := g.set("memory.swap.max", 0); err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel may lack swap
		return err
	}
	return g.set("memory.max", bytes)
}

// LimitCPU sets the time that the group may run in each period. Zero lifts the cap.
func (g *Group) LimitCPU(quota, period time.Duration) error {
	switch {
	case g.unified && quota == 0:
		return g.set("cpu.max", "max")
	case g.unified:
		return g.set("cpu.max", fmt.Sprint(quota.Microseconds(), period.Microseconds()))
	case quota == 0:
		return g.set("cpu.cfs_quota_us", -1)
	default:
		return errors.Join(g.set("cpu.cfs_period_us", period.Microseconds()), g.set("cpu.cfs_quota_us", quota.Microseconds()))
	}
}

func (g *Group) set(name string, value any) error {
	file, err := os.OpenFile(filepath.Join(g.path, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(file, value)
	return errors.Join(err, file.Close())
}

// Remove removes a group that has no process left.
func (g *Group) Remove() error { return os.Remove(g.path) }
