//go:build linux

// Package rig runs clusters of real broker processes for the benchmarks.
package rig

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	StartTimeout = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
	probeTimeout = 5 * time.Second

	portsSearched = 400
	LastFirstPort = 65535 - portsSearched
)

// Cluster is the processes of one run.
type Cluster struct {
	Directory string
	NextPort  int
	Nodes     []*Node
	// Certificate, if set before the launch, gives each node a TLS port.
	Certificate *Certificate
	// Streams, if set before the launch, gives each node a port for the stream protocol.
	Streams bool
	// processes are the nodes and whatever else they need.
	processes []*Process
}

// Node is a broker process and its ports.
type Node struct {
	*Process
	AMQP, AMQPS, HTTP, Peer, Stream int
}

// URL is where the node takes AMQP connections.
func (n *Node) URL() *url.URL { return &url.URL{Scheme: "amqp", Host: Loopback(n.AMQP)} }

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Reserve finds a free port for each target, so that no load goes to a server
// that was already running.
func (c *Cluster) Reserve(targets ...*int) error {
	for first := c.NextPort; len(targets) > 0; c.NextPort++ {
		if c.NextPort-first == portsSearched {
			return fmt.Errorf("too few ports are free between %d and %d; choose another --first-port", first, c.NextPort)
		}
		if listener, err := net.Listen("tcp", Loopback(c.NextPort)); err == nil {
			if err := listener.Close(); err != nil {
				return err
			}
			*targets[0], targets = c.NextPort, targets[1:]
		}
	}
	return nil
}

// Plan gives the cluster its nodes, with ports but no processes yet.
func (c *Cluster) Plan(size int) error {
	for range size {
		planned := &Node{}
		if err := c.Reserve(&planned.AMQP, &planned.AMQPS, &planned.HTTP, &planned.Peer, &planned.Stream); err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, planned)
	}
	return nil
}

// NodeName counts from n1.
func NodeName(index int) string { return "n" + strconv.Itoa(index+1) }

// Start runs a process that ends with the cluster.
func (c *Cluster) Start(name string, command *exec.Cmd, stopSignal syscall.Signal) (*Process, error) {
	command.Dir = c.Directory
	started, err := startProcess(name, filepath.Join(c.Directory, name+".log"), command, stopSignal)
	if err == nil {
		c.processes = append(c.processes, started)
	}
	return started, err
}

// Restart runs the command of a node that has been stopped again, with any further flags.
func (c *Cluster) Restart(node *Node, flags ...string) (err error) {
	old := node.command
	node.Process, err = c.Start(node.Name, &exec.Cmd{Path: old.Path, Args: slices.Concat(old.Args, flags), Env: old.Env}, syscall.SIGKILL)
	return err
}

// Stop ends all the processes, and waits for them.
func (c *Cluster) Stop() {
	var stopping sync.WaitGroup
	for _, running := range c.processes {
		stopping.Go(running.Stop)
	}
	stopping.Wait()
}

// Exited describes the first process that has ended of its own accord.
func (c *Cluster) Exited() error {
	for _, running := range c.processes {
		if err := running.Exited(); err != nil && !running.struck {
			return err
		}
	}
	return nil
}

// Await polls until ready succeeds, and gives up early if a process ends.
func (c *Cluster) Await(ctx context.Context, limit time.Duration, ready func() error) error {
	for deadline := time.Now().Add(limit); ; {
		notYet := ready()
		if err := c.Exited(); err != nil || notYet == nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up after %v: %w", limit, notYet)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// AwaitPort waits until the port takes connections.
func (c *Cluster) AwaitPort(ctx context.Context, port int) error {
	return c.Await(ctx, StartTimeout, func() error {
		dialer := net.Dialer{Timeout: probeTimeout}
		connection, err := dialer.DialContext(ctx, "tcp", Loopback(port))
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// AwaitMembers waits until every node serves and sees all the others, with the votes handed out.
func (c *Cluster) AwaitMembers(ctx context.Context) error {
	for _, asked := range c.Nodes {
		if err := c.AwaitPort(ctx, asked.AMQP); err != nil {
			return err
		}
		if err := c.Await(ctx, StartTimeout, func() error { return asked.seesMembers(ctx, len(c.Nodes)) }); err != nil {
			return err
		}
	}
	return nil
}
