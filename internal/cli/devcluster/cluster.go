// Package devcluster runs a cluster of real 'warren serve' processes on
// loopback, under the orders of whoever types at it.
package devcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize/english"
)

const startTimeout = time.Minute

// A cluster belongs to the goroutine that calls Run. Those that read the input
// and watch the processes only send to it.
type cluster struct {
	options   Options
	output    io.Writer
	directory *directory
	guard     *guard
	nodes     []*node
	events    chan event
}

// Run starts a cluster and obeys the commands on input, until one says quit or
// the context ends. No process outlives it.
func Run(ctx context.Context, options Options, input io.Reader, output io.Writer) (err error) {
	ctx, cancel := untilAbandoned(ctx)
	defer cancel()
	if err := options.check(options.Nodes); err != nil {
		return err
	}

	path, temporary := options.Directory, ""
	if path == "" {
		if temporary, err = os.MkdirTemp("", "warren-dev-"); err != nil {
			return fmt.Errorf("cannot make a temporary directory: %w; pass --data-dir", err)
		}
		defer func() { err = errors.Join(err, os.RemoveAll(temporary)) }()
		path = temporary
	}
	c := &cluster{options: options, output: output, events: make(chan event)}
	if c.directory, err = openDirectory(path, options.ClusterBase); err != nil {
		return err
	}
	if c.guard, err = startGuard(options.Executable, temporary); err != nil {
		return fmt.Errorf("cannot start a process: %w", err)
	}
	defer c.stop()

	if err := c.form(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	c.welcome()
	c.converse(ctx, input)
	c.say("Stopping.")
	return nil
}

// form starts the first nodes, and waits until all are ready or the context ends.
func (c *cluster) form(ctx context.Context) error {
	count := max(c.options.Nodes, c.directory.record.Nodes)
	if err := c.options.check(count); err != nil {
		return err
	}
	if count > c.options.Nodes {
		c.say("The cluster in %s has %s, and all of them start.", c.directory.path, english.Plural(count, "node", ""))
	}
	c.say("Starting %s.", english.Plural(count, "node", ""))
	for range count {
		c.appendNode()
	}
	for _, n := range c.nodes {
		if err := c.launch(ctx, n, count); err != nil {
			return err
		}
	}
	for timeout := time.After(startTimeout); len(c.namesIn(starting)) > 0; {
		select {
		case e := <-c.events:
			if err := c.apply(e); err != nil {
				return err
			}
		case <-timeout:
			remedy := "see the logs in " + c.directory.path
			if c.options.Directory == "" {
				remedy = "run again with --data-dir to keep the logs"
			}
			return fmt.Errorf("%s did not become ready within %s; %s", strings.Join(c.namesIn(starting), ", "), startTimeout, remedy)
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (c *cluster) stop() {
	slow := halt(syscall.SIGTERM, c.nodes...)
	halt(syscall.SIGKILL, slow...)
	c.guard.dismiss()
}

func (c *cluster) namesIn(state nodeState) []string {
	var names []string
	for _, n := range c.nodes {
		if n.state == state {
			names = append(names, n.name)
		}
	}
	return names
}

// say prints a line. The cluster is of use even if nobody can read it.
func (c *cluster) say(format string, arguments ...any) {
	_, _ = fmt.Fprintf(c.output, format+"\n", arguments...)
}
