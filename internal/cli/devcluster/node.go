package devcluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// stopPatience is how long a node gets to obey a signal.
const stopPatience = 10 * time.Second

type nodeState string

const (
	starting nodeState = "starting"
	running  nodeState = "running"
	stopped  nodeState = "stopped"
)

// A node is one place in the cluster, which outlives its processes.
type node struct {
	number         int
	name           string
	amqpAddress    string
	httpAddress    string
	clusterAddress string

	state   nodeState
	process *process // nil while stopped
}

func (n *node) amqpURL() string { return "amqp://guest:guest@" + n.amqpAddress + "/" }
func (n *node) httpURL() string { return "http://guest:guest@" + n.httpAddress }

// An event says that a process has become ready, or else that it has ended.
type event struct {
	node    *node
	process *process
	ready   bool
}

func (c *cluster) appendNode() *node {
	number := len(c.nodes) + 1
	address := func(base int) string { return fmt.Sprint("127.0.0.1:", base+number) }
	n := &node{
		number:         number,
		name:           fmt.Sprint("n", number),
		amqpAddress:    address(c.options.AMQPBase),
		httpAddress:    address(c.options.HTTPBase),
		clusterAddress: address(c.options.ClusterBase),
		state:          stopped,
	}
	c.nodes = append(c.nodes, n)
	return n
}

func (c *cluster) logPath(n *node) string {
	return filepath.Join(c.directory.path, n.name+".log")
}

// launch starts a process for n, whose fate arrives as events. It counts as
// ready once it sees the expected number of nodes running.
func (c *cluster) launch(ctx context.Context, n *node, expected int) error {
	command := exec.Command(c.options.Executable, "serve", "--name", n.name,
		"--data-dir", filepath.Join(c.directory.path, n.name),
		"--amqp", n.amqpAddress, "--http", n.httpAddress, "--cluster", n.clusterAddress)
	if len(c.nodes) > 1 {
		var addresses []string
		for _, member := range c.nodes {
			addresses = append(addresses, member.clusterAddress)
		}
		command.Args = append(command.Args, "--join", strings.Join(addresses, ","))
	}
	command.Env = nodeEnvironment(c.directory.record.Secret)
	c.guard.adopt(command)
	p, err := startProcess(command, c.logPath(n))
	if err != nil {
		return fmt.Errorf("%s could not start: %w", n.name, err)
	}
	n.state, n.process = starting, p

	send := func(e event) {
		select {
		case c.events <- e:
		case <-ctx.Done():
		}
	}
	go func() {
		if awaitSettled(ctx, n, p, expected) {
			send(event{n, p, true})
		}
		<-p.exited
		send(event{n, p, false})
	}()
	return nil
}

// apply records an event, and returns as an error an end that nobody asked for.
func (c *cluster) apply(e event) error {
	n := e.node
	if e.ready {
		n.state = running
		return c.directory.noteMember(n.number, c.options.ClusterBase)
	}
	was := n.state
	n.state, n.process = stopped, nil
	switch cause := e.process.cause; {
	case was == running:
		return fmt.Errorf("%s died: %s", n.name, cause)
	case strings.Contains(cause, "in use") && strings.Contains(cause, "127.0.0.1:"):
		// The node's own remedy names flags that dev does not have.
		return fmt.Errorf("%s could not start: %s (dev moves its ports with --amqp-base, --http-base and --cluster-base)", n.name, cause)
	default:
		return fmt.Errorf("%s could not start: %s", n.name, cause)
	}
}

// halt signals those of the nodes that have a process, waits for them
// together, and returns the ones that are still there.
func halt(signal syscall.Signal, nodes ...*node) (remaining []*node) {
	for _, n := range nodes {
		if n.process != nil {
			_ = n.process.command.Process.Signal(signal) // It may have ended already.
		}
	}
	patience, cancel := context.WithTimeout(context.Background(), stopPatience)
	defer cancel()
	for _, n := range nodes {
		if n.process == nil {
			continue
		}
		select {
		case <-n.process.exited:
			n.state, n.process = stopped, nil
		case <-patience.Done():
			remaining = append(remaining, n)
		}
	}
	return remaining
}
