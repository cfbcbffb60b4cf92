//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// warren is the path of a Warren binary.
type warren string

func prepareWarren(ctx context.Context, binary, source, workspace string) (warren, error) {
	if binary != "" {
		found, err := exec.LookPath(binary)
		if err != nil {
			return "", fmt.Errorf("--warren: %w", err)
		}
		found, err = filepath.Abs(found)
		return warren(found), err
	}
	say("building Warren")
	binary = filepath.Join(workspace, "warren")
	if err := runTool(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-C", source, "-o", binary, "./cmd/warren"); err != nil {
		return "", fmt.Errorf("cannot build Warren: %w", err)
	}
	return warren(binary), nil
}

// runTool runs a program to its end, with its output among the progress.
func runTool(ctx context.Context, environment []string, program string, arguments ...string) error {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), environment...), os.Stderr, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = 5 * time.Second
	return command.Run()
}

func (warren) name() string { return "Warren" }

func (warren) queueType(row) string { return "" }

func (warren) replication() replication { return replication{copies: 2, evensOut: true} }

func (warren) leader(ctx context.Context, c *cluster) (*node, error) {
	members, err := c.nodes[0].members(ctx)
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		for _, candidate := range c.nodes {
			if member.Role == "leader" && member.Name == candidate.name {
				return candidate, nil
			}
		}
	}
	return nil, errors.New("the cluster has no leader")
}

func (binary warren) launch(ctx context.Context, c *cluster, size int) error {
	if err := c.plan(size); err != nil {
		return err
	}
	var peers []string
	for _, node := range c.nodes {
		peers = append(peers, loopback(node.peer))
	}
	secret := rand.Text() + rand.Text()
	for index, node := range c.nodes {
		name := nodeName(index)
		command := exec.Command(string(binary), "serve", "--name", name, "--data-dir", filepath.Join(c.directory, name),
			"--amqp", loopback(node.amqp), "--http", loopback(node.http))
		if size > 1 {
			command.Args = append(command.Args, "--cluster", loopback(node.peer), "--join", strings.Join(peers, ","))
			command.Env = append(os.Environ(), "WARREN_CLUSTER_SECRET="+secret)
		}
		var err error
		if node.process, err = c.start(name, command, syscall.SIGTERM); err != nil {
			return err
		}
	}
	return c.awaitMembers(ctx)
}
