//go:build linux

package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// PrepareWarren returns the path of the given binary, or builds one in the workspace.
func PrepareWarren(ctx context.Context, binary, source, workspace string) (string, error) {
	if binary != "" {
		found, err := exec.LookPath(binary)
		if err != nil {
			return "", fmt.Errorf("--warren: %w", err)
		}
		found, err = filepath.Abs(found)
		return found, err
	}
	Say("building Warren")
	binary = filepath.Join(workspace, "warren")
	if err := RunTool(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-C", source, "-o", binary, "./cmd/warren"); err != nil {
		return "", fmt.Errorf("cannot build Warren: %w", err)
	}
	return binary, nil
}

// RunTool runs a program to its end, with its output among the progress.
func RunTool(ctx context.Context, environment []string, program string, arguments ...string) error {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), environment...), os.Stderr, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = 5 * time.Second
	return command.Run()
}

// LaunchWarren starts the nodes of an empty cluster and waits until it serves.
// Adapt, if set, may change each node's command.
func (c *Cluster) LaunchWarren(ctx context.Context, binary string, size int, adapt func(index int, command *exec.Cmd)) error {
	if err := c.Plan(size); err != nil {
		return err
	}
	var peers []string
	for _, node := range c.Nodes {
		peers = append(peers, Loopback(node.Peer))
	}
	secret := rand.Text() + rand.Text()
	for index, node := range c.Nodes {
		name := NodeName(index)
		command := exec.Command(binary, "serve", "--name", name, "--data-dir", filepath.Join(c.Directory, name),
			"--amqp", Loopback(node.AMQP), "--http", Loopback(node.HTTP))
		if size > 1 {
			command.Args = append(command.Args, "--cluster", Loopback(node.Peer), "--join", strings.Join(peers, ","))
			command.Env = append(os.Environ(), "WARREN_CLUSTER_SECRET="+secret)
		}
		if c.Certificate != nil {
			command.Args = append(command.Args, "--amqps", Loopback(node.AMQPS), "--tls-cert", c.Certificate.File, "--tls-key", c.Certificate.KeyFile)
		}
		if c.Streams {
			command.Args = append(command.Args, "--stream", Loopback(node.Stream))
		}
		if adapt != nil {
			adapt(index, command)
		}
		var err error
		if node.Process, err = c.Start(name, command, syscall.SIGTERM); err != nil {
			return err
		}
	}
	return c.AwaitMembers(ctx)
}
