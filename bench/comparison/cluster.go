//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
	probeTimeout = 5 * time.Second

	portsSearched = 400
	lastFirstPort = 65535 - portsSearched
)

// cluster is the processes of one run.
type cluster struct {
	directory string
	nextPort  int
	nodes     []*node
	// processes are the nodes and whatever else they need.
	processes []*process
}

// node is a broker process and its ports.
type node struct {
	*process
	amqp, http, peer int
}

func (n *node) url() *url.URL { return &url.URL{Scheme: "amqp", Host: loopback(n.amqp)} }

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// reserve finds a free port for each target, so that no load goes to a server
// that was already running.
func (c *cluster) reserve(targets ...*int) error {
	for first := c.nextPort; len(targets) > 0; c.nextPort++ {
		if c.nextPort-first == portsSearched {
			return fmt.Errorf("too few ports are free between %d and %d; choose another --first-port", first, c.nextPort)
		}
		if listener, err := net.Listen("tcp", loopback(c.nextPort)); err == nil {
			if err := listener.Close(); err != nil {
				return err
			}
			*targets[0], targets = c.nextPort, targets[1:]
		}
	}
	return nil
}

// plan gives the cluster its nodes, with ports but no processes yet.
func (c *cluster) plan(size int) error {
	for range size {
		planned := &node{}
		if err := c.reserve(&planned.amqp, &planned.http, &planned.peer); err != nil {
			return err
		}
		c.nodes = append(c.nodes, planned)
	}
	return nil
}

func nodeName(index int) string { return "n" + strconv.Itoa(index+1) }

func (c *cluster) start(name string, command *exec.Cmd, stopSignal syscall.Signal) (*process, error) {
	command.Dir = c.directory
	started, err := startProcess(name, filepath.Join(c.directory, name+".log"), command, stopSignal)
	if err == nil {
		c.processes = append(c.processes, started)
	}
	return started, err
}

func (c *cluster) stop() {
	var stopping sync.WaitGroup
	for _, running := range c.processes {
		stopping.Go(running.stop)
	}
	stopping.Wait()
}

// exited describes the first process that has ended of its own accord.
func (c *cluster) exited() error {
	for _, running := range c.processes {
		if err := running.exited(); err != nil && !running.struck {
			return err
		}
	}
	return nil
}

// await polls until ready succeeds, and gives up early if a process ends.
func (c *cluster) await(ctx context.Context, limit time.Duration, ready func() error) error {
	for deadline := time.Now().Add(limit); ; {
		notYet := ready()
		if err := c.exited(); err != nil || notYet == nil {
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

func (c *cluster) awaitPort(ctx context.Context, port int) error {
	return c.await(ctx, startTimeout, func() error {
		dialer := net.Dialer{Timeout: probeTimeout}
		connection, err := dialer.DialContext(ctx, "tcp", loopback(port))
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// awaitMembers waits until every node serves and sees all the others as full members.
func (c *cluster) awaitMembers(ctx context.Context) error {
	for _, asked := range c.nodes {
		if err := c.awaitPort(ctx, asked.amqp); err != nil {
			return err
		}
		if err := c.await(ctx, startTimeout, func() error { return asked.seesMembers(ctx, len(c.nodes)) }); err != nil {
			return err
		}
	}
	return nil
}
