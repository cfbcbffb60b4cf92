//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/test/cgroup"
)

// bench is a Warren binary and a directory for its clusters.
type bench struct {
	source, warren, directory string
	firstPort                 int
	workspace                 string
}

// within prepares the bench for use, and removes its files afterwards.
func (b *bench) within(ctx context.Context, use func() error) (err error) {
	if b.firstPort < 1024 || b.firstPort > rig.LastFirstPort {
		return fmt.Errorf("--first-port must be between 1024 and %d", rig.LastFirstPort)
	}
	if b.workspace, err = rig.MakeWorkspace(b.directory); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.workspace)) }()
	if b.warren, err = rig.PrepareWarren(ctx, b.warren, b.source, b.workspace); err != nil {
		return err
	}
	return use()
}

// A node may run for capQuota in each capPeriod, which is the kernel's default period.
const (
	capPeriod = 100 * time.Millisecond
	capQuota  = capPeriod / 10
)

// withCluster runs use on a fresh cluster, whose nodes get caps if capped is set.
func (b *bench) withCluster(ctx context.Context, size int, capped bool, use func(*rig.Cluster) error) (err error) {
	c := &rig.Cluster{NextPort: b.firstPort}
	if c.Directory, err = os.MkdirTemp(b.workspace, "cluster-"); err != nil {
		return err
	}
	var groups []*cgroup.Group
	var disks []string
	defer func() {
		for _, group := range groups {
			_ = group.LimitCPU(0, capPeriod) // only so that the node stops sooner
		}
		c.Stop()
		for _, group := range groups {
			err = errors.Join(err, group.Remove())
		}
		for _, disk := range disks {
			err = errors.Join(err, unmountDisk(disk))
		}
		err = errors.Join(err, os.RemoveAll(c.Directory))
	}()

	var adapt func(int, *exec.Cmd)
	if capped {
		for index := range size {
			group, err := cgroup.New(cgroup.CPU, "warren-scale-")
			if err != nil {
				return err
			}
			groups = append(groups, group)
			disk := filepath.Join(c.Directory, rig.NodeName(index))
			if err := mountDisk(disk); err != nil {
				return err
			}
			disks = append(disks, disk)
		}
		adapt = func(index int, command *exec.Cmd) {
			command.Args = append(command.Args, "--disk-free-limit", fmt.Sprint(diskFreeLimit))
			command.Args = append(groups[index].Wrapper(), command.Args...)
			command.Path = command.Args[0]
		}
	}
	if err := c.LaunchWarren(ctx, b.warren, size, adapt); err != nil {
		return err
	}
	// Not before now: starting is not measured, and would take ten times as long.
	for _, group := range groups {
		if err := group.LimitCPU(capQuota, capPeriod); err != nil {
			return err
		}
	}
	err = use(c)
	return cmp.Or(c.Exited(), err)
}

func dial(ctx context.Context, n *rig.Node) (*client.Connection, error) {
	return client.Dial(ctx, n.URL(), client.Options{Name: "bench/scale"})
}

// together runs the tasks at once. The first error is returned, and ends the others' context.
func together(ctx context.Context, tasks int, task func(ctx context.Context, index int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var group sync.WaitGroup
	for index := range tasks {
		group.Go(func() {
			if err := task(ctx, index); err != nil {
				fail(err)
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func verdict(target string, met bool) string {
	if met {
		return target + " met"
	}
	return target + " missed"
}
